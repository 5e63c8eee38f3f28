"""Ranks candidates for a question in words: (meaning + keywords + context) * e ** (weighted signals).

The candidates are a pool of the best rows by each kind of search, and the turns around the pool's `seeds`.
Nothing else counts, so a ranking does not depend on which partition holds a row.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from longhold.domain.query.queries import TextQuery
from longhold.domain.ragged import Array
from longhold.domain.ranking import matching
from longhold.domain.ranking.echoes import echoes
from longhold.domain.ranking.matching import Rows, Statistics
from longhold.domain.ranking.news import news
from longhold.domain.ranking.signals import MOST_PASSAGES, SIGNALS, lateness, signals
from longhold.domain.ranking.turns import CONTEXT, context
from longhold.domain.ranking.weights import WEIGHTS

SEEDS = 16
LENGTH_LUCK = 0.15  # the best of n passages is better by chance, by about n to this power
REPEAT = 0.07  # the share of its score that a copy keeps, or an earlier asking of the question

_FACTORS = {
    "speaker": ("assistant_for_user", "assistant_for_assistant", "assistant", "speaker_named"),
    "date": ("period", "outdated", "restated"),
}
_FACTORS["fit"] = tuple(name for name in SIGNALS if not any(name in own for own in _FACTORS.values()))
PARTS = ("meaning", "keywords", "context", *_FACTORS, "repeat", "strength")


class Candidates(NamedTuple):
    """The rows that a question is ranked among."""

    statistics: Statistics
    rows: Rows  # each once
    follows: Array | None  # None without sessions; else the rows are in turn, as `in_turn` gives them


class Evidence(NamedTuple):
    """All that speaks for and against each candidate, before it is weighed."""

    meaning: Array
    keywords: Array
    news: Array
    context: Array  # a column for each of CONTEXT
    signals: Array  # a column for each of SIGNALS
    is_echo: Array


class Weights(NamedTuple):
    """The fitted weights, as arrays."""

    context: Array
    factors: Array  # a line for each signal, with its weight in the column of the part that it belongs to

    @classmethod
    def of(cls, named: Mapping[str, float]) -> Weights:
        factors = [[named.get(name, 0) * (name in own) for own in _FACTORS.values()] for name in SIGNALS]
        return cls(np.array([named.get(name, 0) for name in CONTEXT]), np.array(factors))


_FITTED = Weights.of(WEIGHTS)


def seeds(query: TextQuery, statistics: Statistics, pool: Rows) -> Array:
    """The places in the pool of its turns, by how much their neighbours are worth fetching."""
    places = np.flatnonzero(pool.session)
    if not len(places):
        return places
    meaning, terms = _match(query, statistics, pool, pool.cosine)
    scores = meaning + terms.sum(axis=1)
    if query.periods:
        scores *= 2 - lateness(query.periods, pool.created_at)
    return places[np.lexsort((-pool.number[places], -scores[places]))]


def evidence(query: TextQuery, candidates: Candidates) -> Evidence:
    statistics, rows, follows = candidates
    is_echo = echoes(query, rows)
    meaning, terms = _match(query, statistics, rows, _distinct_cosines(rows, ~is_echo))
    keywords = terms.sum(axis=1)
    match = (meaning + keywords) * ~is_echo
    around = np.zeros((len(match), len(CONTEXT)))
    if follows is not None:
        around = context(rows, follows, terms * ~is_echo[:, None], match)
    inherited = news(query, rows, match)
    return Evidence(meaning, keywords, inherited, around, signals(query, rows, match + inherited), is_echo)


def rank(query: TextQuery, candidates: Candidates, weights: Weights = _FITTED) -> tuple[Array, Array]:
    """The candidates' places, best first, and each one's `PARTS`. The best scores 1, plus its strength."""
    rows, found = candidates.rows, evidence(query, candidates)
    speaker, date, fit = np.exp(found.signals @ weights.factors).T
    # The score after each part, so that a part is the difference that it makes.
    after = {"meaning": found.meaning, "keywords": found.meaning + found.keywords}
    after["context"] = after["keywords"] + found.context @ weights.context
    after["speaker"] = after["context"] * speaker
    after["date"] = (after["speaker"] + found.news * speaker) * date
    after["fit"] = scores = after["date"] * fit
    if found.is_echo.any() and (best_answer := scores[~found.is_echo].max()):
        scores = np.where(found.is_echo, scores * REPEAT * best_answer / scores.max(), scores)
    best = scores.max() or 1
    order = np.lexsort((-rows.number, -(scores / best + rows.strength)))
    if len(copies := order[~first_copies(rows.fingerprint[order])]):
        scores = scores.copy()
        scores[copies] *= REPEAT
        order = np.lexsort((-rows.number, -(scores / best + rows.strength)))
    steps = np.array([np.zeros(len(scores)), *after.values(), scores, scores + best * rows.strength])
    return order, ((steps[1:] - steps[:-1]) / best).T[order]


def first_copies(fingerprints: Array) -> Array:
    """Which rows have a text that no earlier one has."""
    order = fingerprints.argsort(kind="stable")
    first = np.ones(len(order), bool)
    first[order[1:]] = fingerprints[order[1:]] != fingerprints[order[:-1]]
    return first


def _match(query: TextQuery, statistics: Statistics, rows: Rows, among: Array) -> tuple[Array, Array]:
    """Each row's score for meaning, and for each term."""
    luck = np.clip(rows.passages, 1, MOST_PASSAGES) ** LENGTH_LUCK
    terms = matching.keywords(statistics, rows, query.plain_words)
    return matching.meaning(rows.cosine, among) / luck, terms / luck[:, None]


def _distinct_cosines(rows: Rows, among: Array) -> Array:
    """One for each text, or a crowd of copies would make every other text look far off."""
    nearest_first = np.flatnonzero(among)[np.argsort(-rows.cosine[among])]
    return rows.cosine[nearest_first[first_copies(rows.fingerprint[nearest_first])]]
