"""Named arrays of one length that grow at the end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from longhold.domain.ragged import Array


def with_room(array: Array, length: int) -> Array:
    """The array, or a longer copy that goes on with zeros. Doubling keeps appends cheap."""
    if length <= len(array):
        return array
    grown = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


class Columns:
    def __init__(self, arrays: Mapping[str, Array], length: int | None = None) -> None:
        """Past `length`, the arrays are zeros that it may grow into."""
        self._arrays = dict(arrays)
        self._length = len(next(iter(arrays.values()))) if length is None else length

    @classmethod
    def zeros(cls, types: Mapping[str, Any], length: int = 0, room: int = 0) -> Columns:
        """Room that is not written to takes no memory."""
        columns = cls({name: np.zeros(max(length, room), type) for name, type in types.items()})
        columns._length = length
        return columns

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name][: self._length]

    def as_dict(self) -> dict[str, Array]:
        return {name: self[name] for name in self._arrays}

    def append(self, count: int, values: Mapping[str, Any]) -> None:
        """A column that is not given gets zeros."""
        start, end = self._length, self._length + count
        if end > len(next(iter(self._arrays.values()))):
            self._arrays = {name: with_room(array, end) for name, array in self._arrays.items()}
        for name, value in values.items():
            self._arrays[name][start:end] = value
        self._length = end
