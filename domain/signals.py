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
FULL_TURN = 40  # terms; a shorter turn is more likely small talk
MOST_PASSAGES = 16  # a text with more than these loses no more for its length

# A cue is 1 for a memory with all of these traits, if the question has this intent.
_CUES = {
    "assistant_for_user": (traits.BY_ASSISTANT, traits.FOR_USER),
    "assistant_for_assistant": (traits.BY_ASSISTANT, traits.FOR_ASSISTANT),
    "assistant": (traits.BY_ASSISTANT, traits.ANY),
    "about_speaker": (traits.SPOKEN | traits.ABOUT_SPEAKER, traits.ANY),
    "asks": (traits.ASKS, traits.ANY),
    "name": (traits.TELLS_NAME, traits.ANY),
    "time": (traits.TELLS_TIME, traits.FOR_TIME),
    "place": (traits.TELLS_PLACE, traits.FOR_PLACE),
    "number": (traits.TELLS_NUMBER, traits.FOR_NUMBER),
    "habit": (traits.SPOKEN | traits.TELLS_HABIT, traits.FOR_PRESENT),
    "change": (traits.TELLS_CHANGE, traits.FOR_NOW),
}
_NEEDED = np.array([needed for needed, _ in _CUES.values()], np.uint32)
SIGNALS = (*_CUES, "speaker_named", "length", "small_talk", "session", "period", "outdated")


def signals(query: TextQuery, rows: Rows, match: Array) -> Array:
    """A column for each name in `SIGNALS`. If any row has a session, the rows are in turn."""
    found = np.zeros((len(match), len(SIGNALS)))
    found[:, : len(_CUES)] = (rows.traits[:, None] & _NEEDED == _NEEDED) & _intended(query.intents)
    named, length, small_talk, session, period, outdated = found.T[len(_CUES) :]
    is_spoken = rows.traits & traits.SPOKEN != 0
    named[:] = is_spoken & (rows.subject[:, None] == np.array([*map(crc32, query.terms)])).any(axis=1)
    length[:] = np.log(np.clip(rows.passages, 1, MOST_PASSAGES))
    if (is_turn := rows.session != 0).any():
        small_talk[:] = (is_turn & is_spoken) * -np.log(np.clip(rows.length / FULL_TURN, 0.1, 1))
        session[:] = is_turn * np.log(np.maximum(best_of_session(rows, match) / (match.max() or 1), 0.01))
    if query.periods:
        period[:] = _outside(query, rows, match)
    if query.intents & traits.FOR_NOW:
        outdated[:] = _outdated(rows, match)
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


def _outdated(rows: Rows, match: Array) -> Array:
    """How well the best newer row matches, beside the best of all."""
    newest_first = np.lexsort((-rows.number, -rows.created_at))
    newer = np.zeros(len(match))
    newer[newest_first[1:]] = np.maximum.accumulate(match[newest_first])[:-1]
    share: Array = newer / (match.max() or 1)
    return share
