"""The signals that raise or lower a memory's match. A score is multiplied by e ** (weight * signal)."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np

from longhold.domain.query.dates import DAY
from longhold.domain.query.queries import TextQuery
from longhold.domain.ragged import Array
from longhold.domain.ranking import features
from longhold.domain.ranking.matching import Rows
from longhold.domain.ranking.turns import best_of_session

DATE_SLACK = 7 * DAY  # things are told after they happen, so these days count half
MOST_PASSAGES = 16  # a text with more than these loses no more for its length

# A cue is 1 for a memory with all of these features, if the question has this intent.
_CUES = {
    "assistant_for_assistant": (features.BY_ASSISTANT, features.FOR_ASSISTANT),
    "assistant": (features.BY_ASSISTANT, features.ANY),
    "asks": (features.ASKS, features.ANY),
    "name": (features.TELLS_NAME, features.ANY),
    "time": (features.TELLS_TIME, features.FOR_TIME),
    "place": (features.TELLS_PLACE, features.FOR_PLACE),
    "number": (features.TELLS_NUMBER, features.FOR_NUMBER),
    "habit": (features.SPOKEN | features.TELLS_HABIT, features.FOR_PRESENT),
}
_NEEDED = np.array([needed for needed, _ in _CUES.values()], np.uint32)
SIGNALS = (
    *_CUES, "assistant_for_user", "speaker_named", "about_speaker", "length", "session", "period", "outdated",
    "restated",
)  # fmt: skip
_COLUMNS = {name: at for at, name in enumerate(SIGNALS)}


def signals(query: TextQuery, rows: Rows, match: Array) -> Array:
    """A column for each name in `SIGNALS`. If any row has a session, the rows are in turn."""
    found = np.zeros((len(match), len(SIGNALS)))
    found[:, : len(_CUES)] = (rows.features[:, None] & _NEEDED == _NEEDED) & _intended(query.intents)
    for name, values in chain(_of_turns(query, rows, match), _of_time(query, rows, match)):
        found[:, _COLUMNS[name]] = values
    return found


def _of_turns(query: TextQuery, rows: Rows, match: Array) -> Iterator[tuple[str, Array]]:
    if (is_spoken := rows.features & features.SPOKEN != 0).any():
        is_named = is_spoken & (rows.subject[:, None] == np.array([*map(crc32, query.terms)])).any(axis=1)
        yield "speaker_named", is_named
        if query.intents & features.FOR_USER or is_named.any():
            yield "about_speaker", is_spoken & (rows.features & features.ABOUT_SPEAKER != 0)
        if query.intents & features.FOR_USER:
            # A short reply may well tell "when is my flight?", but not "what did I say?".
            is_unlikely = (rows.passages > 1) | bool(query.intents & features.FOR_OWN_PAST)
            yield "assistant_for_user", is_unlikely & (rows.features & features.BY_ASSISTANT != 0)
    if (is_turn := rows.session != 0).any():
        yield "session", is_turn * (best_of_session(rows, match) / (match.max() or 1) - 1)
        if not query.intents & features.FOR_ASSISTANT:  # a long turn is mostly a reply, whoever is named
            yield "length", is_turn * np.log(np.clip(rows.passages, 1, MOST_PASSAGES))


def _of_time(query: TextQuery, rows: Rows, match: Array) -> Iterator[tuple[str, Array]]:
    if query.periods:
        yield "period", _outside(query, rows, match)
    if query.intents & features.FOR_NOW:
        yield "outdated", _best_later(np.lexsort((rows.number, rows.created_at)).argsort(), match, 1) ** 2
    elif query.intents & features.FOR_PRESENT and query.intents & features.FOR_ANSWER and not query.periods:
        is_fact = (rows.features & features.SPOKEN == 0) & (rows.passages <= 1)
        yield "restated", is_fact * _best_later(rows.created_at, match, DAY) ** 4  # only a near equal counts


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
    # "What must I take today?" is not about today's notes, if none comes near. Past dates are surer.
    timely = match[missed < 1].max() / (match.max() or 1)
    outside: Array = missed * (timely if query.intents & features.FOR_PRESENT else np.sqrt(timely))
    return outside


def _best_later(times: Array, match: Array, gap: int) -> Array:
    """For each row, the best match among those at least `gap` later, as a share of the best of all."""
    order = times.argsort()
    from_here_on = np.append(np.maximum.accumulate(match[order[::-1]])[::-1], 0)
    share: Array = from_here_on[times[order].searchsorted(times + gap)] / (match.max() or 1)
    return share
