"""The rounds of a text query over any number of partitions: pools, neighbouring turns, then the winners."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from longhold.domain import relevance
from longhold.domain.events import Events
from longhold.domain.filters import Between
from longhold.domain.matching import POOL, Question, Rows, Statistics, bm25
from longhold.domain.queries import Found, TextQuery
from longhold.domain.ragged import Array

PARTS = ("meaning", "keywords", "context", "fit", "date", "strength")
NO_COSINE = -2.0  # of a memory without a vector


class Candidates(NamedTuple):
    rows: Rows
    strength: Array  # what it adds to each one's score

    def take(self, places: Array) -> "Candidates":
        return Candidates(self.rows.take(places), self.strength[places])

    def joined(self, other: "Candidates") -> "Candidates":
        return Candidates(self.rows.joined(other.rows), np.concatenate((self.strength, other.strength)))


class Partitions(Protocol):
    """One snapshot of the partitions, narrowed to a scope."""

    def pools(self, query: TextQuery, size: int) -> Sequence[tuple[Statistics, Candidates]]: ...
    def turns_around(self, query: TextQuery, seeds: Rows) -> Sequence[Candidates]: ...
    def fetch(self, numbers: Array) -> Events: ...


def named_periods(query: TextQuery) -> Between:
    return Between("created_at", [(start, end + relevance.DATE_SLACK - 1) for start, end in query.periods])


def recall_text(partitions: Partitions, query: TextQuery, k: int, min_similarity: float | None) -> Found:
    size = max(k, POOL)
    statistics, pools = zip(*partitions.pools(query, size), strict=True)
    question = Question.of(
        query.text, query.terms, query.periods, Statistics._make(map(sum, zip(*statistics, strict=True)))
    )
    pool = reduce(Candidates.joined, pools)
    if not len(pool.strength):
        return Found([0], Events.empty(), PARTS, np.zeros((0, len(PARTS))))
    pool = everyone = pool.take(_best(pool, query, question, size))

    seeded, around = relevance.seeds(question, _with_cosines(pool.rows, pool.rows)), None
    if len(seeded):
        turns = reduce(Candidates.joined, partitions.turns_around(query, pool.rows.take(seeded)))
        everyone, around = pool.joined(turns), _with_cosines(turns.rows, pool.rows)
    places, scores, parts = relevance.rank(question, _with_cosines(pool.rows, pool.rows), seeded, around)

    parts["strength"], numbers = everyone.strength[places], everyone.rows.number[places]
    order = np.lexsort((-numbers, -(scores + parts["strength"])))
    if min_similarity is not None and everyone.rows.cosine is not None:
        order = order[everyone.rows.cosine[places[order]] >= min_similarity]
    order = order[:k]
    events = partitions.fetch(numbers[order])
    # One may have been forgotten and erased since the first round.
    left = ~events.head["forgotten"]
    return Found(
        [int(left.sum())], events.where(left), PARTS, np.array([parts[name] for name in PARTS]).T[order[left]]
    )


def _best(pool: Candidates, query: TextQuery, question: Question, size: int) -> Array:
    """The rows that one partition holding everything would have brought."""
    rows, later_first = pool.rows, -pool.rows.number
    keywords = bm25(question, rows.frequencies, rows.length).sum(axis=1) * (1 + pool.strength)
    leading = by_keywords = np.lexsort((later_first, -keywords))[: np.count_nonzero(keywords)]
    if rows.cosine is not None:
        leading = np.lexsort((later_first, -(rows.cosine + pool.strength)))[
            : np.count_nonzero(rows.cosine > NO_COSINE)
        ]
    chosen = np.zeros(len(keywords), bool)
    chosen[by_keywords[:size]] = chosen[leading[:size]] = True
    if query.periods:
        chosen[leading[named_periods(query).test(rows.created_at[leading])][:size]] = True
    return np.flatnonzero(chosen)


def _with_cosines(rows: Rows, pool: Rows) -> Rows:
    """A memory without a vector counts as the pool's least similar."""
    if rows.cosine is None or pool.cosine is None or rows.cosine.min(initial=0) > NO_COSINE:
        return rows
    least = pool.cosine[pool.cosine > NO_COSINE].min(initial=1)
    return rows._replace(cosine=np.where(rows.cosine > NO_COSINE, rows.cosine, least))
