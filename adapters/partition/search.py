"""The questions that a partition answers, about the rows of one scope at one position of the log."""

from collections.abc import Callable
from functools import cached_property, partial
from types import GeneratorType
from typing import Any

import numpy as np

from longhold.adapters.partition.indexing import words
from longhold.adapters.partition.indexing.index import prefix, session_term
from longhold.adapters.partition.kernels.bitmaps import count_rows, to_bitmap, to_rows
from longhold.adapters.partition.partition import Partition
from longhold.adapters.partition.selection import Selection
from longhold.adapters.partition.steps import finish, in_batches, one_by_one, parts_of
from longhold.adapters.partition.vectors.nearest import EXACT, POOL, TOP, Margins, Wanted, nearest
from longhold.adapters.partition.vectors.scores import Top, best_first, cosines, empty_top, strength_parts
from longhold.domain.history.events import HEAD, Events
from longhold.domain.model.checks import check_dimensions
from longhold.domain.model.labels import decode_labels
from longhold.domain.model.strength import faded
from longhold.domain.query.queries import ANSWER_BYTES, Found, Scope, TextQuery
from longhold.domain.query.searches import Searches, Steps
from longhold.domain.query.terms import exactly
from longhold.domain.ragged import Array, Ragged
from longhold.domain.ranking.matching import NO_COSINE, Rows, Statistics
from longhold.domain.ranking.shortlist import COLUMNS, shortlist
from longhold.domain.ranking.text_recall import MAX_TERMS, named_periods, recall_text
from longhold.domain.ranking.turns import REACH

_EXACT_ROWS = 2048  # a namespace this small is searched exactly, since that costs little
_ROWS_A_STEP = 2048
_NAMESPACES_A_STEP = 16
_DESCRIBING = ("session_hash", "created_at", "length", "passages", "features", "subject", "fingerprint")


class Search(Searches):
    """One question, on a snapshot that later writes leave alone."""

    def __init__(self, partition: Partition, scope: Scope, at: int, room: int = ANSWER_BYTES) -> None:
        """`room` is how many bytes of events the answer may hold."""
        self._partition, self._scope, self._room = partition, scope, room
        self._index, self._contents = partition.snapshot()
        self._selection = Selection(partition, scope, at)

    def answer(self, method: str, arguments: tuple[Any, ...]) -> Steps[Any]:
        if method not in ("fetch", "page"):
            yield from self._selection.narrow()
        answer = getattr(self, method)(*arguments)
        return (yield from answer) if isinstance(answer, GeneratorType) else answer

    def count(self) -> int:
        return int(count_rows(self._selection.rows))

    def in_order(self, limit: int | None, newest_first: bool) -> Array:
        """(created_at, number) of each row, or of the first `limit`, in no order."""
        columns, selected = self._index.columns, self._selection.rows
        outline = self._partition.outline
        rows = (
            to_rows(selected)
            if limit is None
            else outline.first_in_time(columns, selected, limit, newest_first)
        )
        times = columns["created_at"][rows]
        if limit is not None and limit < len(rows):
            kept = _least(-times[::-1] if newest_first else times, limit)
            kept = len(rows) - 1 - kept if newest_first else kept
            rows, times = rows[kept], times[kept]
        return np.array([times, rows + self._partition.first])

    def keys(self) -> Steps[tuple[Array, Array]]:
        """Each row's key, and its event's number. They will be forgotten, so what chose them is reread."""
        rows, keys = to_rows(self._selection.rows), [np.zeros(0, "V16")]
        self._index.check(reread=len(rows) > 0)
        for some in parts_of(self._contents, rows):
            keys.append(self._contents.take(some).head["key"].copy())
            yield
        return np.concatenate(keys), rows + self._partition.first

    def namespaces(self) -> Steps[list[str]]:
        one_each = self._partition.outline.one_of_each_namespace(self._index.columns, self._selection.rows)
        names = []
        for some in parts_of(self._contents, one_each):
            yield
            names += [labels.namespace for labels in decode_labels(self._contents.take(some).labels.values())]
        return names

    def nearest(self, vectors: Array, k: int, min_similarity: float | None) -> Steps[Found]:
        def found(some: slice) -> Found:
            scores, rows = self._nearest(self._selection.rows, vectors[some], k, TOP, min_similarity)
            counts, rows, parts = best_first(scores, rows, self._strength)
            return Found(counts.tolist(), self._events(rows), ("meaning", "strength"), parts)

        return Found.concat((yield from in_batches(found, len(vectors))))

    def recall(self, queries: list[TextQuery], k: int, min_similarity: float | None) -> Steps[Found]:
        """All the rounds at once, when no other partition has a say."""
        found: list[Found] = []
        for query in queries:
            if found:
                yield
            found.append(recall_text(_AtOnce(self), [query], k, min_similarity))
        return Found.concat(found)

    def shortlist(self, query: TextQuery, k: int) -> Found:
        return shortlist(_AtOnce(self), query, k)

    def strongest(self, k: int) -> Found:
        """Each has its number and its strength, whatever that weighs in a score. Of equals, the later."""
        rows, columns = to_rows(self._selection.rows)[::-1], self._index.columns
        half_lives = self._partition.fading.half_lives[columns["tier"][rows]]
        age = self._scope.now - columns["fades_from"][rows]
        strengths = faded(columns["peak"][rows], age, half_lives, columns["reinforcements"][rows])
        kept = _least(-strengths, k) if k < len(rows) else np.arange(len(rows))
        parts = np.array([rows[kept] + self._partition.first, strengths[kept]]).T
        return Found([len(parts)], self._events(rows[kept]), COLUMNS[:2], parts)

    def statistics(self, queries: list[TextQuery]) -> Steps[list[Statistics]]:
        return one_by_one(map(self._statistics_of, queries))

    def pools(
        self, asked: list[tuple[TextQuery, Statistics | None]], size: int
    ) -> Steps[list[tuple[Statistics, Rows]]]:
        return one_by_one(self._pool(query, size, whole) for query, whole in asked)

    def turns_around(self, asked: list[tuple[TextQuery, Rows]]) -> Steps[list[Rows]]:
        return one_by_one(self._turns_around(query, seeds) for query, seeds in asked)

    def fetch(self, numbers: Array) -> Events:
        """Those of these events that are in this partition."""
        return self._events(numbers[self._places_of(numbers)] - self._partition.first)

    def page(self, numbers: Array) -> tuple[Array, Events]:
        """Of these events, the first in this partition that there is room for, and their places."""
        places = self._places_of(numbers)
        rows = numbers[places] - self._partition.first
        count = max(int(self._contents.sizes(rows).cumsum().searchsorted(self._room)), 1)
        return places[:count], self._contents.take(rows[:count])

    def _statistics_of(self, query: TextQuery) -> Steps[Statistics]:
        counts = []
        for at in range(0, max(len(query.terms), 1), MAX_TERMS):
            slices = yield from self._keyword_slices(query.terms[at : at + MAX_TERMS])
            counts.append(self._statistics(slices))
            yield
        return counts[0]._replace(rows_with_term=np.concatenate([each.rows_with_term for each in counts]))

    def _pool(self, query: TextQuery, size: int, whole: Statistics | None) -> Steps[tuple[Statistics, Rows]]:
        """The best rows by each kind of search. `whole` is of all partitions, if there are others."""
        slices, selected = (yield from self._keyword_slices(query.terms)), self._selection.rows
        statistics, columns = self._statistics(slices), self._index.columns
        weighing = (
            columns["length"],
            (whole or statistics).rarity,
            (whole or statistics).mean_length,
            self._strength,
        )

        def by_keywords(rows: Array) -> Any:
            # Twice as many, since this sums in single precision and may order near equals differently.
            return words.best_by_keywords(slices, rows, *weighing, 2 * size)

        def by_meaning(rows: Array) -> Any:
            assert query.vector is not None
            found = self._nearest(rows, query.vector[None], size, POOL)[1][0]
            return found[found >= 0]

        found = yield from self._distinct(by_keywords, selected, 2 * size)
        if query.vector is not None:
            short = selected
            if self._index.codes and len(self._index.codes.further):  # or long texts would fill the pool
                short = selected & to_bitmap(columns["passages"] <= 1)
                found |= yield from self._distinct(by_meaning, selected ^ short, size)
            found |= yield from self._distinct(by_meaning, short, size)
        if query.periods:
            timely = selected & self._selection.between(named_periods(query))
            search = by_keywords if query.vector is None else by_meaning
            found |= yield from self._distinct(search, timely, size)
        rows = np.fromiter(found, np.int64, len(found))
        pool = self._candidates(query, slices, rows[:_ROWS_A_STEP])
        for at in range(_ROWS_A_STEP, len(rows), _ROWS_A_STEP):
            yield
            pool = pool.joined(self._candidates(query, slices, rows[at : at + _ROWS_A_STEP]))
        return statistics, pool

    def _turns_around(self, query: TextQuery, seeds: Rows) -> Steps[Rows]:
        sessions = self._index.postings.slices(
            [exactly(session_term(each)) for each in seeds.session.tolist()]
        )
        places = seeds.created_at, seeds.number - self._partition.first
        rows = words.turns_around(
            sessions, self._selection.rows, self._index.columns["created_at"], *places, REACH
        )
        return self._candidates(query, (yield from self._keyword_slices(query.terms)), rows)

    def _places_of(self, numbers: Array) -> Array:
        first = self._partition.first
        return np.flatnonzero((numbers >= first) & (numbers < first + self._contents.size))

    def _events(self, rows: Array) -> Events:
        """Once the answer has no room left, they have only their numbers, and the caller asks for pages."""
        self._room -= int(self._contents.sizes(rows).sum())
        if self._room >= 0:
            return self._contents.take(rows)
        head, nothing = np.zeros(len(rows), HEAD), Ragged(np.zeros(len(rows) + 1, np.int64), b"")
        head["number"] = rows + self._partition.first
        return Events(head, nothing, nothing, nothing)

    @cached_property
    def _strength(self) -> tuple[Any, ...]:
        columns = self._index.columns
        by_row = columns["peak"], columns["fades_from"], columns["tier"], columns["reinforcements"]
        return *by_row, *self._partition.fading, self._scope.now

    def _nearest(
        self, selected: Array, vectors: Array, k: int, margins: Margins, min_similarity: float | None = None
    ) -> Top:
        partition, codes, k = self._partition, self._index.codes, max(min(k, self._contents.size), 1)
        floor = -1.5 if min_similarity is None else min_similarity
        if not codes:
            return empty_top(len(vectors), k, floor)
        check_dimensions(vectors.shape[1], len(codes.centre))
        margins = margins if count_rows(self._selection.visible) > _EXACT_ROWS else EXACT
        wanted = Wanted(selected, k, floor, self._strength, margins)
        by_scan = partial(nearest, self._contents.table, codes, wanted)
        if partition.graph and not self._scope.as_of:  # strength was greater then
            return partition.graph.nearest(vectors, wanted, by_scan)
        return by_scan(vectors).top

    def _keyword_slices(self, terms: list[bytes]) -> Steps[Array]:
        """A line for each term, and a column for each run of each namespace."""
        namespaces = self._selection.namespaces
        if len(namespaces) <= _NAMESPACES_A_STEP:
            return self._slices_in(namespaces, terms)
        columns = []
        for at in range(0, len(namespaces), _NAMESPACES_A_STEP):
            slices = self._slices_in(namespaces[at : at + _NAMESPACES_A_STEP], terms)
            columns.append(slices[:, slices[:, :, 2].any(axis=0)])  # most have no postings
            yield
        return np.ascontiguousarray(np.concatenate(columns, axis=1))

    def _slices_in(self, namespaces: tuple[str, ...], terms: list[bytes]) -> Array:
        prefixes = [prefix(namespace, "text") for namespace in namespaces]
        slices = self._index.postings.slices([exactly(start + term) for term in terms for start in prefixes])
        return slices.reshape(len(terms), len(prefixes) * slices.shape[1], 3)

    def _statistics(self, slices: Array) -> Statistics:
        visible, lengths = self._selection.visible, self._index.columns["length"]
        return Statistics(
            count_rows(visible), *words.statistics(slices, visible, lengths, self._index.total_length)
        )

    def _distinct(self, search: Callable[[Array], Array], selected: Array, size: int) -> Steps[set[int]]:
        """What a search for `size` rows finds. It goes on without copies, until it has as many texts."""
        fingerprints, found, texts = self._index.columns["fingerprint"], set(), set()
        while True:
            rows = search(selected)
            found.update(rows.tolist())
            texts.update(fingerprints[rows].tolist())
            yield
            if len(rows) < size or len(texts) >= size:
                return found
            selected = words.without_copies(selected, fingerprints, np.unique(fingerprints[rows]))

    def _candidates(self, query: TextQuery, slices: Array, rows: Array) -> Rows:
        similarities = np.full(len(rows), NO_COSINE, np.float32)
        if query.vector is not None and self._index.codes:
            similarities = cosines(self._contents.table, rows, query.vector)
        described = [self._index.columns[name][rows] for name in _DESCRIBING]
        matched = strength_parts(self._strength, rows), words.frequencies_of(slices, rows), similarities
        return Rows._make((rows + self._partition.first, *described, *matched))


class _AtOnce:
    """A search whose rounds do not pause."""

    are_several = False

    def __init__(self, search: Search) -> None:
        self._search, self.fetch = search, search.fetch

    def statistics(self, queries: list[TextQuery]) -> list[list[Statistics]]:
        return [finish(self._search.statistics(queries))]

    def pools(
        self, asked: list[tuple[TextQuery, Statistics | None]], size: int
    ) -> list[list[tuple[Statistics, Rows]]]:
        return [finish(self._search.pools(asked, size))]

    def turns_around(self, asked: list[tuple[TextQuery, Rows]]) -> list[list[Rows]]:
        return [finish(self._search.turns_around(asked))]


def _least(values: Array, count: int) -> Array:
    """Their places. Of equal values the earlier count."""
    cut = np.partition(values, count)[count]
    return np.concatenate([np.flatnonzero(values < cut), np.flatnonzero(values == cut)[:count]])[:count]
