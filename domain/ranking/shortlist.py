"""A ranking with what a caller needs to judge it: how each hit matches, and the question that it answers."""

from typing import NamedTuple

import numpy as np

from longhold.domain.history.events import Events
from longhold.domain.model.memory import Memory
from longhold.domain.query.queries import Found, Recalled, TextQuery
from longhold.domain.ranking import features
from longhold.domain.ranking.matching import POOL
from longhold.domain.ranking.relevance import first_copies, rank
from longhold.domain.ranking.signals import lateness
from longhold.domain.ranking.text_recall import Partitions, gather, within_limit

SHORT_REPLY = 12  # terms. A longer reply mostly makes sense without its question


class Match(NamedTuple):
    """A memory that a search found. A question that only comes with its reply scores 0."""

    memory: Memory
    number: float  # of its event
    score: float = 0
    coverage: float = 0  # its share of the query's terms, by their rarity
    rarest: float = 0  # the rarity of the rarest of the query's names and identifiers in it, from 0 to 1
    is_timely: float = 0  # whether it is from a period that the query names
    question: float = 0  # the number of the turn that it needs, or 0
    among: float = 0  # how many memories were searched


COLUMNS = Match._fields[1:]


def shortlist(partitions: Partitions, query: TextQuery, k: int) -> Found:
    """The best `k` distinct texts, then the questions that they need. The parts are `COLUMNS`."""
    query = within_limit(partitions, query)
    [candidates] = gather(partitions, [query], max(k, POOL), max(k // 2, 1))
    statistics, rows, follows = candidates
    if not len(rows.number):
        return Found([0], Events.empty(), COLUMNS, np.zeros((0, len(COLUMNS))))
    order, parts = rank(query, candidates)
    scores, questions = np.zeros(len(order)), np.zeros(len(order), np.int64)
    is_first = first_copies(rows.fingerprint[order])
    best = order[is_first][:k]
    scores[best] = parts[is_first][:k, :-1].sum(axis=1)  # but for strength, which is no sign of relevance
    if follows is not None:
        needs = follows & (rows.features[:-1] & features.ASKS != 0) & (rows.length[1:] <= SHORT_REPLY)
        needs &= rows.features[1:] & features.ONLY_ASKS == 0
        questions[1:] = rows.number[:-1] * needs
    asking = best[questions[best] > 0] - 1
    kept = np.concatenate((best, asking[~np.isin(asking, best)]))
    rarity, has = statistics.rarity, rows.frequencies[kept] > 0
    names = rarity * ~query.plain_words / np.log((statistics.rows + 1) / 1.5 + 0.01)
    columns = (
        rows.number[kept],
        scores[kept],
        has @ rarity / (rarity.sum() or 1),
        np.minimum((has * names).max(axis=1, initial=0), 1),
        lateness(query.periods, rows.created_at[kept]) == 0 if query.periods else np.zeros(len(kept)),
        questions[kept],
        np.full(len(kept), statistics.rows),
    )
    events = partitions.fetch(rows.number[kept])
    left = ~events.head["forgotten"]  # one may have been forgotten and erased since the first round
    return Found([int(left.sum())], events.where(left), COLUMNS, np.array(columns, float).T[left])


def to_matches(found: Recalled) -> list[Match]:
    """The parts are the first of `COLUMNS`."""
    return [Match(memory, *own) for memory, own in zip(found.memories, found.parts.tolist(), strict=True)]
