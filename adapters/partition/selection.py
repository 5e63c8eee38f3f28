"""The rows of a partition that a scope selects, as bitmaps."""

from collections.abc import Sequence

import numpy as np

from longhold.adapters.partition.bitmaps import add_rows, to_bitmap, to_rows
from longhold.adapters.partition.index import prefix
from longhold.adapters.partition.partition import Partition
from longhold.adapters.partition.postings import contains, marked
from longhold.domain.filters import Between, Terms, matching
from longhold.domain.labels import name_hash
from longhold.domain.queries import Scope
from longhold.domain.ragged import Array
from longhold.domain.terms import STRING, Span, exactly, term_of

_TEXTS_AT_ONCE = 4096


class Selection:
    def __init__(self, partition: Partition, scope: Scope, at: int) -> None:
        self._partition = partition
        self._namespaces = namespaces = scope.namespaces or ()
        self.visible = partition.visible(scope, at)  # in the namespaces, whatever the filter says
        lone = partition.lone_namespace
        if scope.namespaces is not None and (lone is None or lone not in map(name_hash, namespaces)):
            self.visible = self._marked(
                [exactly(prefix(name, "namespace") + term_of(name)) for name in namespaces]
            )
        self.rows = self.visible if scope.where is None else self.visible & matching(scope.where, self)

    def none(self) -> Array:
        return np.zeros(len(self.visible), np.uint64)

    def between(self, condition: Between) -> Array:
        return to_bitmap(condition.test(self._partition.index.columns[condition.column]))

    def terms(self, condition: Terms) -> Array:
        if condition.field == "text":
            return self._by_text(condition)
        prefixes = [prefix(namespace, condition.field) for namespace in self._namespaces]
        spans = [(start + low, start + high) for start in prefixes for low, high in condition.spans]
        if not condition.needle:
            return self._marked(spans)
        found = self.none()
        for span in spans:
            for rows in self._partition.index.postings.containing(span, condition.needle):
                add_rows(found, rows)
        return found

    def _marked(self, spans: Sequence[Span]) -> Array:
        """Of the visible rows."""
        found: Array = marked(self._partition.index.postings.slices(spans), self.visible)
        return found

    def _by_text(self, condition: Terms) -> Array:
        """Whole texts are not indexed, so this reads them."""
        found, visible = self.none(), to_rows(self.visible)
        for start in range(0, len(visible), _TEXTS_AT_ONCE):
            rows = visible[start : start + _TEXTS_AT_ONCE]
            texts = self._partition.contents.texts(rows)
            if condition.needle:
                data, needle = (np.frombuffer(each, np.uint8) for each in (texts.data, condition.needle))
                add_rows(found, rows[contains(texts.offsets, data, 0, needle)])
            else:
                add_rows(found, rows[[condition.test(STRING + text) for text in texts.values()]])
        return found
