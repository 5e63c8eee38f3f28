"""How well each memory matches a question by itself, in meaning and in keywords."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from longhold.domain.ragged import Array
from longhold.domain.traits import MONTH_TERMS, subject

POOL = 40  # rows that each kind of search brings, or k if that is more
MEANING = 0.4  # the rest is keywords
K1 = 1.0
B = 0.3

# A cosine counts half for each spread that it lies under the best. The spread is that of the nearest rows,
# which suits any model. Near equals stay near: it has a floor, which is higher when there are few rows.
NEAREST_SHARE = 0.2  # of the namespace, and a pool at most
LEAST_SPREAD = 0.05
LONE_SPREAD = 0.16

# Among few memories every word is rare, so sharing one says little unless the meaning is near too.
FEW_ROWS = 300
DOUBT = 4.0

_ASKS_WHEN = re.compile(r"^\W*when\b|\b(?:how long|(?:what|which) (?:year|month|day|date))\b", re.IGNORECASE)
_YEAR = re.compile(rb"(?:19|20)\d\d")


class Statistics(NamedTuple):
    """Of the namespaces that are searched, over all partitions."""

    rows: int
    total_length: int
    rows_with_term: Array  # for each term of the question


class Question(NamedTuple):
    weights: Array  # of its terms: their inverse document frequency
    rows: int
    mean_length: float
    subjects: Array  # its terms, as a memory's traits would hold them
    periods: Sequence[tuple[int, int]]
    date_terms: Array  # which of its terms spell out a period: a year, and any month
    asks_when: bool

    @classmethod
    def of(
        cls, text: str, terms: Sequence[bytes], periods: Sequence[tuple[int, int]], statistics: Statistics
    ) -> "Question":
        having = np.minimum(statistics.rows_with_term, statistics.rows)
        return cls(
            np.log((statistics.rows + 1) / (having + 0.5)),
            statistics.rows,
            max(statistics.total_length, 1) / max(statistics.rows, 1),
            np.array([subject(term) for term in terms], np.uint32),
            periods,
            _date_terms(terms if periods else ()),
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
    top = np.sort(rows.cosine)[-min(max(int(NEAREST_SHARE * question.rows), 2), POOL) :]
    spread = max(top[-1] - top[0], LEAST_SPREAD, LONE_SPREAD * (1 - question.rows / POOL))
    nearness, every_term = np.exp2((rows.cosine - top[-1]) / spread), question.weights.sum()
    if question.rows < FEW_ROWS and every_term:
        lacking = (rows.frequencies == 0) @ question.weights / every_term
        terms *= (nearness ** (DOUBT * (1 - question.rows / FEW_ROWS) * lacking))[:, None]
    # When even the best row has few of the question's words, they say less than the meaning does.
    return MEANING * nearness, terms * ((1 - MEANING) / max(best, every_term / (1 + K1)))


def _date_terms(terms: Sequence[bytes]) -> Array:
    years = np.array([_YEAR.fullmatch(term) is not None for term in terms], bool)
    return years | [term in MONTH_TERMS for term in terms] if years.any() else years
