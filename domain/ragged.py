"""A column of byte strings in Arrow's layout: one buffer, and offsets into it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = bytes | memoryview


class Ragged(NamedTuple):
    offsets: Array  # int64, one more than there are values; need not start at 0
    data: Bytes

    @classmethod
    def of(cls, values: Sequence[Bytes]) -> Ragged:
        return cls(np.array([0, *accumulate(map(len, values))], np.int64), b"".join(values))

    @classmethod
    def concat(cls, columns: Sequence[Ragged]) -> Ragged:
        trimmed = [column.trimmed() for column in columns]
        starts = accumulate((len(column.data) for column in trimmed), initial=0)
        ends = [column.offsets[1:] + start for column, start in zip(trimmed, starts, strict=False)]
        return cls(np.concatenate([np.zeros(1, np.int64), *ends]), b"".join(c.data for c in trimmed))

    def value(self, row: int) -> Bytes:
        return self.data[self.offsets[row] : self.offsets[row + 1]]

    def values(self) -> list[Bytes]:
        data = self.data
        return [data[start:end] for start, end in pairwise(self.offsets.tolist())]

    def slice(self, start: int, stop: int) -> Ragged:
        return Ragged(self.offsets[start : stop + 1], self.data)

    def take(self, rows: Array) -> Ragged:
        data = memoryview(self.data)
        spans = zip(self.offsets[rows].tolist(), self.offsets[rows + 1].tolist(), strict=True)
        return Ragged.of([data[start:end] for start, end in spans])

    def trimmed(self) -> Ragged:
        """The same values, without the bytes that a slice left out."""
        start, end = int(self.offsets[0]), int(self.offsets[-1])
        if end - start == len(self.data):
            return self
        return Ragged(self.offsets - start, memoryview(self.data)[start:end])
