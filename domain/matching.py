"""How well each memory matches a question by itself, in meaning and in keywords."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from longhold.domain.ragged import Array
from longhold.domain.traits import subject

POOL = 40  # rows that each kind of search brings, or k if that is more
MEANING = 0.4  # the rest is keywords
K1 = 1.0
B = 0.3

# A cosine counts half for each spread that it lies under the best. The spread is that of the pool, which
# suits any model. Near equals stay near: it has a floor, which is higher when there are few rows.
LEAST_SPREAD = 0.05
LONE_SPREAD = 0.25

_ASKS_WHEN = re.compile(r"^\W*when\b|\b(?:how long|(?:what|which) (?:year|month|day|date))\b", re.IGNORECASE)


class Statistics(NamedTuple):
    """Of the namespaces that are searched, over all partitions."""

    rows: int
    total_length: int
    rows_with_term: Array  # for each term of the question


class Question(NamedTuple):
    weights: Array  # of its terms: their inverse document frequency
    mean_length: float
    subjects: Array  # its terms, as a memory's traits would hold them
    periods: Sequence[tuple[int, int]]
    asks_when: bool

    @classmethod
    def of(
        cls, text: str, terms: Sequence[bytes], periods: Sequence[tuple[int, int]], statistics: Statistics
    ) -> "Question":
        having = np.minimum(statistics.rows_with_term, statistics.rows)
        return cls(
            np.log((statistics.rows + 1) / (having + 0.5)),
            max(statistics.total_length, 1) / max(statistics.rows, 1),
            np.array([subject(term) for term in terms], np.uint32),
            periods,
            _ASKS_WHEN.search(text) is not None,
        )


class Rows(NamedTuple):
    """Candidates, as columns."""

    number: Array  # of the event
    session: Array  # its hash; 0 for none
    created_at: Array
    length: Array  # in terms
    traits: Array
    frequencies: Array  # a row for each candidate, a column for each term of the question
    cosine: Array | None  # None when the question has no vector

    def take(self, places: Array) -> "Rows":
        return Rows._make(None if column is None else column[places] for column in self)

    def joined(self, other: "Rows") -> "Rows":
        pairs = zip(self, other, strict=True)
        return Rows._make(None if a is None or b is None else np.concatenate((a, b)) for a, b in pairs)


def bm25(question: Question, frequencies: Array, length: Array) -> Array:
    """What each term gives each row. A row's BM25 is their sum."""
    damping = K1 * (1 - B) + K1 * B / question.mean_length * length
    scores: Array = question.weights * frequencies / (frequencies + damping[:, None])
    return scores


def match(question: Question, rows: Rows) -> tuple[Array, Array]:
    """Each row's score for meaning, and for each term. Together they are at most 1. Needs a row."""
    terms = bm25(question, rows.frequencies, rows.length)
    best = terms.sum(axis=1).max() or 1.0
    if rows.cosine is None:
        return np.zeros(len(terms)), terms / best
    # When even the best row has few of the question's words, they say less than the meaning does.
    with_every_term = max(best, question.weights.sum() / (1 + K1))
    top = np.sort(rows.cosine)[-POOL:]
    spread = max(top[-1] - top[0], LEAST_SPREAD, LONE_SPREAD * (1 - len(top) / POOL))
    meaning = MEANING * np.exp2((rows.cosine - top[-1]) / spread)
    return meaning, terms * ((1 - MEANING) / (best * with_every_term) ** 0.5)
