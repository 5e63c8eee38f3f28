"""The rounds of text queries over any number of partitions: pools, neighbouring turns, then the winners."""

from collections.abc import Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from longhold.domain.history.events import Events
from longhold.domain.query.filters import Between
from longhold.domain.query.queries import Found, TextQuery
from longhold.domain.ragged import Array
from longhold.domain.ranking.matching import NO_COSINE, POOL, Rows, Statistics, bm25
from longhold.domain.ranking.relevance import PARTS, SEEDS, Candidates, first_copies, rank, seeds
from longhold.domain.ranking.signals import DATE_SLACK
from longhold.domain.ranking.turns import in_turn

MAX_TERMS = 64  # a longer query, such as a pasted text, is searched by its rarest terms


class Partitions(Protocol):
    """One snapshot of the partitions, narrowed to a scope. Each answers with a list, an item a query."""

    @property
    def are_several(self) -> bool: ...
    def statistics(self, queries: list[TextQuery]) -> Sequence[list[Statistics]]: ...
    def pools(
        self, asked: list[tuple[TextQuery, Statistics | None]], size: int
    ) -> Sequence[list[tuple[Statistics, Rows]]]: ...
    def turns_around(self, asked: list[tuple[TextQuery, Rows]]) -> Sequence[list[Rows]]: ...
    def fetch(self, numbers: Array) -> Events: ...


def named_periods(query: TextQuery) -> Between:
    return Between("created_at", [(start, end + DATE_SLACK - 1) for start, end in query.periods])


def recall_text(
    partitions: Partitions, queries: list[TextQuery], k: int, min_similarity: float | None
) -> Found:
    """The queries share each round."""
    queries = [within_limit(partitions, query) for query in queries]
    ranked = zip(queries, gather(partitions, queries, max(k, POOL)), strict=True)
    numbers, parts = zip(*(_winners(query, own, k, min_similarity) for query, own in ranked), strict=True)
    asked = np.arange(len(queries)).repeat(list(map(len, numbers)))
    events = partitions.fetch(np.concatenate(numbers)) if len(asked) else Events.empty()
    # One may have been forgotten and erased since the first round.
    left = ~events.head["forgotten"]
    counts = np.bincount(asked[left], minlength=len(queries)).tolist()
    return Found(counts, events.where(left), PARTS, np.concatenate(parts)[left])


def gather(
    partitions: Partitions, queries: list[TextQuery], size: int, most_seeds: int = SEEDS
) -> list[Candidates]:
    wholes: Sequence[Statistics | None] = [None] * len(queries)
    if partitions.are_several:  # a word that is rare in one partition may be common in the store
        wholes = list(map(_summed, zip(*partitions.statistics(queries), strict=True)))
    answers = zip(*partitions.pools(list(zip(queries, wholes, strict=True)), size), strict=True)
    found, seeded = [], {}
    for at, (query, own) in enumerate(zip(queries, answers, strict=True)):
        counts, pools = zip(*own, strict=True)
        statistics, pool = _summed(counts), reduce(Rows.joined, pools)
        pool = pool.take(_best(pool, query, statistics, size))
        found.append(Candidates(statistics, pool, None))
        if len(places := seeds(query, statistics, pool)[:most_seeds]):
            seeded[at] = places
    if seeded:
        around = partitions.turns_around([(queries[at], found[at].rows.take(seeded[at])) for at in seeded])
        for at, *turns in zip(seeded, *around, strict=True):
            statistics, pool, _ = found[at]
            rows = reduce(Rows.joined, turns, pool)
            places, follows = in_turn(rows, len(pool.number), seeded[at])
            found[at] = Candidates(statistics, rows.take(places), follows)
    return found


def _winners(
    query: TextQuery, candidates: Candidates, k: int, min_similarity: float | None
) -> tuple[Array, Array]:
    """Their events' numbers, and the parts of their scores."""
    if not len(candidates.rows.number):
        return candidates.rows.number, np.zeros((0, len(PARTS)))
    order, parts = rank(query, candidates)
    if min_similarity is not None and query.vector is not None:
        is_near = candidates.rows.cosine[order] >= min_similarity
        order, parts = order[is_near], parts[is_near]
    return candidates.rows.number[order[:k]], parts[:k]


def _summed(counts: Sequence[Statistics]) -> Statistics:
    return Statistics._make(map(sum, zip(*counts, strict=True)))


def within_limit(partitions: Partitions, query: TextQuery) -> TextQuery:
    """The query with at most `MAX_TERMS`: its rarest."""
    if len(query.terms) <= MAX_TERMS:
        return query
    having = _summed([own for [own] in partitions.statistics([query])]).rows_with_term
    rarest = np.sort(np.lexsort((having, having == 0))[:MAX_TERMS])
    return query._replace(terms=[query.terms[at] for at in rarest], plain_words=query.plain_words[rarest])


def _best(pool: Rows, query: TextQuery, statistics: Statistics, size: int) -> Array:
    """The rows that one partition holding everything would have brought."""
    keywords = bm25(statistics, pool).sum(axis=1) * (1 + pool.strength)
    leading = np.lexsort((-pool.number, -keywords))[: np.count_nonzero(keywords)]
    searches = [leading]
    if query.vector is not None:
        leading = np.lexsort((-pool.number, -(pool.cosine + pool.strength)))
        leading = leading[: np.count_nonzero(pool.cosine > NO_COSINE)]
        is_long = pool.passages[leading] > 1
        searches += leading[is_long], leading[~is_long]
    if query.periods:
        searches.append(leading[named_periods(query).test(pool.created_at[leading])])
    has_copies = len(set(pool.fingerprint.tolist())) < len(keywords)
    chosen = np.zeros(len(keywords), bool)
    for found in searches:
        chosen[found[:size]] = True
        if has_copies:
            chosen[found[first_copies(pool.fingerprint[found])][:size]] = True
    return np.flatnonzero(chosen)
