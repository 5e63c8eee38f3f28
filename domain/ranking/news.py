"""Lets a later memory take the place of the best match, where it gives a newer state of the same matter."""

from zlib import crc32

import numpy as np

from longhold.domain.query.queries import TextQuery
from longhold.domain.ragged import Array
from longhold.domain.ranking import features
from longhold.domain.ranking.matching import Rows

LEADERS = 5  # only the best few are looked at
LEAD = 1.1  # news gets this many times the match of the state that it replaces
# How far from the question it may be, in distances of the best match.
FARTHEST = 1.8
FARTHEST_UNRELATED = 1.2  # when nothing but its vector relates it


def news(query: TextQuery, rows: Rows, match: Array) -> Array:
    """What each row gains. For a question about the present, at most one does."""
    gains = np.zeros(len(match))
    if not query.intents & features.FOR_PRESENT or query.periods:
        return gains
    best, *others = np.lexsort((-rows.number, -match))[:LEADERS].tolist()
    order = {row: (rows.created_at[row], rows.number[row]) for row in (best, *others)}
    later = [row for row in others if order[row] > order[best] and match[row]]
    if updates := [row for row in later if _updates(query, rows, best, row)]:
        newest = max(updates, key=order.__getitem__)
        gains[newest] = LEAD * match[best] - match[newest]
    return gains


def _updates(query: TextQuery, rows: Rows, old: int, new: int) -> bool:
    distance = (1 - rows.cosine[new]) / max(1 - rows.cosine[old], 1e-6)
    if distance > FARTHEST or rows.passages[new] > 1:
        return False
    old_terms, new_terms = (
        {crc32(term) for term, count in zip(query.terms, rows.frequencies[row], strict=True) if count}
        for row in (old, new)
    )
    has_its_words = bool(old_terms - {rows.subject[old]}) and old_terms <= new_terms
    tells_change = bool(rows.features[new] & features.TELLS_CHANGE)
    if not query.intents & features.FOR_NOW:
        return has_its_words and tells_change and bool(query.intents & features.FOR_ANSWER)
    if matters := query.intents & features.MATTERS:
        is_of_another = rows.subject[old] in old_terms - new_terms
        is_related = bool(rows.features[new] & matters) and not is_of_another
    else:
        is_related = query.vector is not None and distance <= FARTHEST_UNRELATED
    return has_its_words or (tells_change and is_related)
