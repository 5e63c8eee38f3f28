"""Ranks candidates for a question in words: (meaning + keywords + context) * e ** (weighted signals).

The candidates are a pool of the best rows by each kind of search, and the turns around the pool's `seeds`.
Nothing else counts, so a ranking does not depend on which partition holds a row.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from longhold.domain import matching, traits
from longhold.domain.matching import Rows, Statistics
from longhold.domain.queries import TextQuery
from longhold.domain.ragged import Array
from longhold.domain.signals import MOST_PASSAGES, SIGNALS, lateness, news, signals
from longhold.domain.turns import CONTEXT, context
from longhold.domain.weights import WEIGHTS

SEEDS = 16
LENGTH_LUCK = 0.15  # the best of n passages is better by chance, by about n to this power
REPEAT = 0.07  # the share of its score that a copy keeps, or an earlier asking of the question
ECHO_TERMS = 2  # an earlier asking may have this many telling terms that the question lacks

_FACTORS = {
    "speaker": ("assistant_for_user", "assistant_for_assistant", "assistant", "speaker_named"),
    "date": ("period", "outdated", "restated"),
}
_FACTORS["fit"] = tuple(name for name in SIGNALS if not any(name in own for own in _FACTORS.values()))
PARTS = ("meaning", "keywords", "context", *_FACTORS, "repeat", "strength")


class Candidates(NamedTuple):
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
    context: Array
    factors: Array  # a line for each signal, with its weight in the column of the part that it belongs to

    @classmethod
    def of(cls, named: Mapping[str, float]) -> "Weights":
        factors = [[named.get(name, 0) * (name in own) for own in _FACTORS.values()] for name in SIGNALS]
        return cls(np.array([named.get(name, 0) for name in CONTEXT]), np.array(factors))


_FITTED = Weights.of(WEIGHTS)


def seeds(query: TextQuery, statistics: Statistics, pool: Rows) -> Array:
    """The places in the pool of the rows whose neighbours are worth fetching. Empty without sessions."""
    places = np.flatnonzero(pool.session)
    if not len(places):
        return places
    meaning, terms = _match(statistics, pool, pool.cosine)
    scores = meaning + terms.sum(axis=1)
    if query.periods:
        scores *= 2 - lateness(query.periods, pool.created_at)
    return places[np.lexsort((-pool.number[places], -scores[places]))[:SEEDS]]


def evidence(query: TextQuery, candidates: Candidates) -> Evidence:
    statistics, rows, follows = candidates
    is_echo = _echoes(query, rows)
    meaning, terms = _match(statistics, rows, _distinct_cosines(rows, ~is_echo))
    keywords = terms.sum(axis=1)
    match = meaning + keywords
    around = np.zeros((len(match), len(CONTEXT)))
    if follows is not None:
        around = context(rows, follows, terms * ~is_echo[:, None], match)
    match = match * ~is_echo
    inherited = news(query, rows, match)
    return Evidence(meaning, keywords, inherited, around, signals(query, rows, match + inherited), is_echo)


def rank(query: TextQuery, candidates: Candidates, weights: Weights = _FITTED) -> tuple[Array, Array]:
    """The candidates' places, best first, and each one's `PARTS`. The best scores 1, plus its strength."""
    rows, found = candidates.rows, evidence(query, candidates)
    # A score after each part but the last, so that a part is the difference that it makes.
    steps = np.empty((len(rows.number), len(PARTS)))
    steps[:, 0], steps[:, 1] = found.meaning, found.meaning + found.keywords
    steps[:, 2] = steps[:, 1] + found.news + found.context @ weights.context
    steps[:, 3:-2] = steps[:, 2:3] * np.exp((found.signals @ weights.factors).cumsum(axis=1))
    scores = steps[:, -3].copy()
    if found.is_echo.any():
        scores[found.is_echo] *= REPEAT * (scores[~found.is_echo].max() / (scores.max() or 1) or 1)
    steps[:, -2] = scores
    steps /= scores.max() or 1
    steps[:, -1] = steps[:, -2] + rows.strength
    order = np.lexsort((-rows.number, -steps[:, -1]))
    if len(copies := order[~first_copies(rows.fingerprint[order])]):
        steps[copies, -2] *= REPEAT
        steps[:, -1] = steps[:, -2] + rows.strength
        order = np.lexsort((-rows.number, -steps[:, -1]))
    steps[:, 1:] -= steps[:, :-1].copy()
    return order, steps[order]


def first_copies(fingerprints: Array) -> Array:
    """Which rows have a text that no earlier one has."""
    order = fingerprints.argsort(kind="stable")
    first = np.ones(len(order), bool)
    first[order[1:]] = fingerprints[order[1:]] != fingerprints[order[:-1]]
    return first


def _match(statistics: Statistics, rows: Rows, among: Array) -> tuple[Array, Array]:
    """Each row's score for meaning, and for each term."""
    luck = np.clip(rows.passages, 1, MOST_PASSAGES) ** LENGTH_LUCK
    return matching.meaning(rows.cosine, among) / luck, matching.keywords(statistics, rows) / luck[:, None]


def _distinct_cosines(rows: Rows, among: Array) -> Array:
    """One for each text, or a crowd of copies would make every other text look far off."""
    nearest_first = np.flatnonzero(among)[np.argsort(-rows.cosine[among])]
    return rows.cosine[nearest_first[first_copies(rows.fingerprint[nearest_first])]]


def _echoes(query: TextQuery, rows: Rows) -> Array:
    """The rows that only ask, and have next to nothing that the question has not. Never all of them."""
    bare: Array = rows.traits & traits.ONLY_ASKS != 0
    if not query.intents & traits.FOR_ANSWER or not bare.any():
        return np.zeros(len(bare), bool)
    if 2 * bare.sum() > len(bare):  # a store of questions is searched for them, unless they are turns
        bare &= (rows.session != 0) | (rows.traits & traits.SPOKEN != 0)
    bare &= (rows.traits >> traits.TERMS_SHIFT) <= (rows.frequencies > 0).sum(axis=1) + ECHO_TERMS
    return bare & ~bare.all()
