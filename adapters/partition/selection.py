"""The rows of a partition that a scope selects, as bitmaps."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice

import numpy as np

from longhold.adapters.partition.indexing.index import prefix
from longhold.adapters.partition.indexing.postings import contains, marked
from longhold.adapters.partition.kernels.bitmaps import add_rows, to_bitmap, to_rows
from longhold.adapters.partition.partition import Partition
from longhold.adapters.partition.steps import parts_of
from longhold.domain.model.labels import name_hash
from longhold.domain.query.filters import Between, Filter, Terms
from longhold.domain.query.queries import Packet, Scope
from longhold.domain.query.searches import Steps
from longhold.domain.query.terms import STRING, Span, exactly, term_of
from longhold.domain.ragged import Array, Ragged

_SPANS_A_STEP = 1024
_BOUNDS_A_STEP = 8


class Selection:
    """At first, the rows of every namespace that counted at event `at`. `narrow` applies the scope."""

    def __init__(self, partition: Partition, scope: Scope, at: int) -> None:
        self._index, self._contents = partition.snapshot()
        self._scope, self._lone = scope, partition.lone_namespace
        self.namespaces = scope.namespaces or ()
        self.visible = partition.visible(scope, at)  # in the namespaces, whatever the filter says
        self.rows = self.visible

    def narrow(self) -> Steps[None]:
        scope, lone = self._scope, self._lone
        if scope.namespaces is not None and (lone is None or lone not in map(name_hash, self.namespaces)):
            spans = (exactly(prefix(name, "namespace") + term_of(name)) for name in self.namespaces)
            self.rows = self.visible = yield from self._marked(spans, self.visible)
        if scope.where is not None:
            self.rows = yield from self._matching(scope.where, self.visible)

    def between(self, condition: Between) -> Array:
        return to_bitmap(condition.test(self._index.columns[condition.column]))

    def _matching(self, filter: Filter | Packet, among: Array) -> Steps[Array]:
        """Those of these rows that match."""
        if isinstance(filter, Packet):
            filter = filter.unpack()
        if isinstance(filter, Terms):
            by_terms = self._by_text if filter.field == "text" else self._by_postings
            return (yield from by_terms(filter, among))
        if isinstance(filter, Between):
            found = np.zeros_like(among)
            for at in range(0, len(filter.bounds), _BOUNDS_A_STEP):
                found |= self.between(filter._replace(bounds=filter.bounds[at : at + _BOUNDS_A_STEP]))
                yield
            return found & among
        left = among  # for $and, the rows that have matched every part; else those that have matched none
        for part in filter.parts:
            found = yield from self._matching(part, left)
            left = found if filter.operator == "$and" else left ^ found
            yield
        return among ^ left if filter.operator == "$or" else left

    def _by_postings(self, condition: Terms, among: Array) -> Steps[Array]:
        prefixes = (prefix(namespace, condition.field) for namespace in self.namespaces)
        spans = ((start + low, start + high) for start in prefixes for low, high in condition.spans)
        if not condition.needle:
            return (yield from self._marked(spans, among))
        found = np.zeros_like(among)
        for span in spans:
            for rows in self._index.postings.containing(span, condition.needle):
                add_rows(found, rows)
                yield
        return found & among

    def _marked(self, spans: Iterator[Span], among: Array) -> Steps[Array]:
        found: Array = marked(self._index.postings.slices([*islice(spans, _SPANS_A_STEP)]), among)
        while more := [*islice(spans, _SPANS_A_STEP)]:
            yield
            found |= marked(self._index.postings.slices(more), among)
        return found

    def _by_text(self, condition: Terms, among: Array) -> Steps[Array]:
        """Whole texts are not indexed, so this reads them."""
        found, test = np.zeros_like(among), _TextTest(condition)
        for rows in parts_of(self._contents, to_rows(among)):
            yield
            add_rows(found, rows[test(self._contents.texts(rows))])
        return found


class _TextTest:
    """As `Terms.test`, for many texts and in time that hardly grows with the number of spans."""

    def __init__(self, condition: Terms) -> None:
        spans = sorted(condition.spans)
        self._needle = np.frombuffer(condition.needle, np.uint8)
        self._lows = [low for low, _ in spans]
        self._reach = [b"", *accumulate((high for _, high in spans), max)]  # of the first so many spans

    def __call__(self, texts: Ragged) -> Array:
        if len(self._needle):
            found: Array = contains(texts.offsets, np.frombuffer(texts.data, np.uint8), 0, self._needle)
            return found
        terms = (STRING + text for text in texts.values())
        return np.array([term < self._reach[bisect_right(self._lows, term)] for term in terms])
