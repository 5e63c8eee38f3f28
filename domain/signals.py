"""The signals that raise or lower a memory's match. A score is multiplied by e ** (weight * signal)."""

from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from longhold.domain import traits
from longhold.domain.dates import DAY
from longhold.domain.matching import Rows
from longhold.domain.queries import TextQuery
from longhold.domain.ragged import Array
from longhold.domain.turns import best_of_session

DATE_SLACK = 7 * DAY  # things are told after they happen, so these days count half
LEADERS = 3
FARTHEST_NEWS = 1.8  # times the best match's distance from the question
MOST_PASSAGES = 16  # a text with more than these loses no more for its length

# A cue is 1 for a memory with all of these traits, if the question has this intent.
_CUES = {
    "assistant_for_user": (traits.BY_ASSISTANT, traits.FOR_USER),
    "assistant_for_assistant": (traits.BY_ASSISTANT, traits.FOR_ASSISTANT),
    "assistant": (traits.BY_ASSISTANT, traits.ANY),
    "asks": (traits.ASKS, traits.ANY),
    "name": (traits.TELLS_NAME, traits.ANY),
    "time": (traits.TELLS_TIME, traits.FOR_TIME),
    "place": (traits.TELLS_PLACE, traits.FOR_PLACE),
    "number": (traits.TELLS_NUMBER, traits.FOR_NUMBER),
    "habit": (traits.SPOKEN | traits.TELLS_HABIT, traits.FOR_PRESENT),
    "change": (traits.TELLS_CHANGE, traits.FOR_NOW),
}
_NEEDED = np.array([needed for needed, _ in _CUES.values()], np.uint32)
SIGNALS = (*_CUES, "speaker_named", "about_speaker", "length", "session", "period", "outdated", "restated")


def signals(query: TextQuery, rows: Rows, match: Array) -> Array:
    """A column for each name in `SIGNALS`. If any row has a session, the rows are in turn."""
    found = np.zeros((len(match), len(SIGNALS)))
    found[:, : len(_CUES)] = (rows.traits[:, None] & _NEEDED == _NEEDED) & _intended(query.intents)
    named, personal, length, session, period, outdated, restated = found.T[len(_CUES) :]
    is_spoken = rows.traits & traits.SPOKEN != 0
    named[:] = is_spoken & (rows.subject[:, None] == np.array([*map(crc32, query.terms)])).any(axis=1)
    is_asked_about = is_spoken if query.intents & traits.FOR_USER or named.any() else False
    personal[:] = is_asked_about & (rows.traits & traits.ABOUT_SPEAKER != 0)
    if (is_turn := rows.session != 0).any():
        if not query.intents & traits.FOR_ASSISTANT:  # a long turn is mostly a reply, whoever is named
            length[:] = is_turn * np.log(np.clip(rows.passages, 1, MOST_PASSAGES))
        session[:] = is_turn * np.log(np.maximum(best_of_session(rows, match) / (match.max() or 1), 0.01))
    if query.periods:
        period[:] = _outside(query, rows, match)
    if query.intents & traits.FOR_NOW:
        outdated[:] = _best_later(np.lexsort((rows.number, rows.created_at)).argsort(), match, 1) ** 2
    elif query.intents & traits.FOR_PRESENT and query.intents & traits.FOR_ANSWER and not query.periods:
        is_fact = ~is_spoken & (rows.passages <= 1)
        restated[:] = is_fact * _best_later(rows.created_at, match, DAY) ** 4  # only a near equal counts
    return found


@lru_cache(maxsize=512)
def _intended(intents: int) -> Array:
    return np.array([intents & intent != 0 for _, intent in _CUES.values()])


def lateness(periods: Sequence[tuple[int, int]], created_at: Array) -> Array:
    """0 within a period, a half in the days after one, and else 1."""
    starts, ends = np.array(periods).T
    times = created_at[:, None]
    late = 0.5 * (times >= ends) + 0.5 * (times >= ends + DATE_SLACK)
    least: Array = np.where(times < starts, 1, late).min(axis=1)
    return least


def _outside(query: TextQuery, rows: Rows, match: Array) -> Array:
    """How far each row is from the periods that the question names. The timeliest have 0."""
    missed = lateness(query.periods, rows.created_at)
    if spelled := [at for at, term in enumerate(query.terms) if term in query.date_terms]:
        missed[rows.frequencies[:, spelled].all(axis=1)] = 0  # its text names the period
    missed -= missed.min()
    # "What must I take today?" is not about today's notes, if none of them comes near.
    outside: Array = missed * match[missed < 1].max() / (match.max() or 1)
    return outside


def _best_later(times: Array, match: Array, gap: int) -> Array:
    """For each row, the best match among those at least `gap` later, as a share of the best of all."""
    order = times.argsort()
    from_here_on = np.append(np.maximum.accumulate(match[order[::-1]])[::-1], 0)
    share: Array = from_here_on[times[order].searchsorted(times + gap)] / (match.max() or 1)
    return share


def news(query: TextQuery, rows: Rows, match: Array) -> Array:
    """For a question about now: what a row lacks of the best match, if it tells of a change since that one.

    News seldom has the question's words, as the old state has. So it need only be among the leaders.
    """
    lacking = np.zeros(len(match))
    if query.intents & traits.FOR_NOW:
        best, *others = np.lexsort((-rows.number, -match))[:LEADERS]
        for row in others:
            is_later = (rows.created_at[row], rows.number[row]) > (rows.created_at[best], rows.number[best])
            is_near = 1 - rows.cosine[row] <= FARTHEST_NEWS * (1 - rows.cosine[best])
            if is_later and is_near and match[row] and rows.traits[row] & traits.TELLS_CHANGE:
                lacking[row] = match[best] - match[row]
                break
    return lacking
