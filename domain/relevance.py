"""Ranks memories for a question in words: their own match, their context, and what else fits.

It takes two rounds. The first brings a pool: the best rows by cosine, by BM25, and within the periods that
the question names. The second brings the turns around the pool's `seeds`. Nothing else counts, so a ranking
does not depend on which partition holds a row.
"""

from typing import NamedTuple

import numpy as np

from longhold.domain.dates import DAY
from longhold.domain.matching import Question, Rows, match
from longhold.domain.ragged import Array
from longhold.domain.traits import ASKS, SUBJECT, TELLS_TIME

SEEDS = 12
REACH = 2  # turns on each side of a seed

# Context closes a share of the gap to a better row, so a row that has it all stays ahead of its neighbours.
NEARBY = 0.5  # term by term, to the turns within reach
REPLY = 0.3  # to the turn before, if that asks something
SESSION = 0.3  # to the best row of the session
LATER = 0.5  # what a later turn counts, beside an earlier one

# Shares that a row loses. One that has every term of the question loses only the last.
OTHER_SUBJECT = 0.2
SMALL_TALK = 0.5  # at most: a turn loses less as it nears twice the mean length
TIMELESS = 0.2  # a turn that tells no time, when the question asks for one
OTHER_PERIOD = 0.6  # at most: less as the period's own best row is a poor match

DATE_SLACK = 7 * DAY  # things are told after they happen, so these days count half


class Ranking(NamedTuple):
    """Best first. Scores run from 0 to about 1, and each is the sum of its parts."""

    places: Array  # in the pool followed by the rows around
    scores: Array
    parts: dict[str, Array]


def seeds(question: Question, pool: Rows) -> Array:
    """The places in the pool of the rows whose neighbours are worth fetching. Empty without sessions."""
    places = np.flatnonzero(pool.session)
    if not len(places):
        return places
    meaning, terms = match(question, pool)
    own = meaning + terms.sum(axis=1)
    scores = own * _timeliness(question, pool, own)
    return places[np.lexsort((-pool.number[places], -scores[places]))[:SEEDS]]


def rank(question: Question, pool: Rows, seeded: Array, around: Rows | None = None) -> Ranking:
    """Scores the pool, which has no row twice, and the turns within reach of its seeds.

    `around` holds at least those turns, in any order. Its repeats and farther turns are ignored.
    """
    if not len(pool.number):
        return Ranking(np.zeros(0, np.intp), np.zeros(0), {})
    rows = pool if around is None else pool.joined(around)
    places, follows = _in_turn(rows, len(pool.number), seeded)
    rows = rows.take(places)

    meaning, terms = match(question, rows)
    keywords = terms.sum(axis=1)
    own = meaning + keywords
    in_context = _in_context(rows, follows, terms, own) if len(seeded) else own
    fitted = in_context * _fit(question, rows)
    scores = fitted * _timeliness(question, rows, own)

    order = np.lexsort((-rows.number, -scores))
    parts = {
        "meaning": meaning,
        "keywords": keywords,
        "context": in_context - own,
        "fit": fitted - in_context,
        "date": scores - fitted,
    }
    return Ranking(places[order], scores[order], {name: part[order] for name, part in parts.items()})


def _in_turn(rows: Rows, pooled: int, seeded: Array) -> tuple[Array, Array]:
    """The places of the rows that count, in the order of their sessions' turns.

    Also, for each but the first, whether it is known to be the very next turn after the one before it.
    """
    places = np.lexsort((rows.number, rows.created_at, rows.session))  # stable: the pool's copy is first
    numbers = rows.number[places]
    places = places[np.concatenate(([True], numbers[1:] != numbers[:-1]))]
    sessions = rows.session[places]

    is_seed = np.zeros(len(rows.number), bool)
    is_seed[seeded] = True
    centres = np.flatnonzero(is_seed[places])[:, None]
    windows = np.clip(centres + np.arange(-REACH, REACH + 1), 0, len(places) - 1)
    windows = np.where(sessions[windows] == sessions[centres], windows, centres)
    follows = np.zeros(len(places), bool)
    follows[windows[windows > windows.min(axis=1, keepdims=True)]] = True
    counts = places < pooled
    counts[windows] = True
    return places[counts], follows[counts][1:]


def _in_context(rows: Rows, follows: Array, terms: Array, own: Array) -> Array:
    stretch = np.concatenate(([0], np.cumsum(~follows)))
    nearby = terms.copy()
    for step in range(1, REACH + 1):
        together = (stretch[step:] == stretch[:-step])[:, None]
        np.maximum(nearby[step:], terms[:-step] * together, out=nearby[step:])
        np.maximum(nearby[:-step], terms[step:] * (together * LATER), out=nearby[:-step])
    scores: Array = own + NEARBY * (nearby - terms).sum(axis=1)

    asked = own[:-1] * (follows & (rows.traits[:-1] & ASKS != 0))
    scores[1:] += REPLY * np.maximum(asked - scores[1:], 0)

    opens = np.concatenate(([True], rows.session[1:] != rows.session[:-1])) | (rows.session == 0)
    best = np.maximum.reduceat(own, np.flatnonzero(opens))[np.cumsum(opens) - 1]
    scores += SESSION * np.maximum(best - scores, 0)
    return scores


def _fit(question: Question, rows: Rows) -> Array:
    """The share of its score that a row keeps for being the kind of text that holds an answer."""
    is_turn = rows.session != 0
    on_subject = ((rows.traits & np.uint32(SUBJECT))[:, None] == question.subjects).any(axis=1)
    fullness = np.sqrt(np.minimum(rows.length / (2 * question.mean_length), 1))
    kept = np.where(on_subject, 1, 1 - OTHER_SUBJECT) * (1 - SMALL_TALK * is_turn * (1 - fullness))
    if question.asks_when:
        kept *= 1 - TIMELESS * (is_turn & (rows.traits & TELLS_TIME == 0))
    return np.where(rows.frequencies.all(axis=1), 1, kept)


def _timeliness(question: Question, rows: Rows, own: Array) -> Array | float:
    """The share of its score that a row keeps for when it was made. The timeliest keep all."""
    if not question.periods:
        return 1.0
    starts, ends = np.array(question.periods).T
    times = rows.created_at[:, None]
    late = 0.5 * (times >= ends) + 0.5 * (times >= ends + DATE_SLACK)
    missed = np.where(times < starts, 1, late).min(axis=1)
    if question.date_terms.any():
        missed[rows.frequencies[:, question.date_terms].all(axis=1)] = 0  # its text names the period
    missed -= missed.min()
    # "What must I take today?" is not about today's notes, if none of them comes near.
    timely = (own[missed < 1].max() / (own.max() or 1)) ** 2
    kept: Array = 1 - OTHER_PERIOD * timely * missed
    return kept
