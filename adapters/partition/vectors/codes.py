"""A partition's vectors as codes, which the scan reads in their place."""

from collections.abc import Mapping

import numpy as np

from longhold.adapters.partition.indexing.encoding import encode, erase, places_of
from longhold.adapters.partition.kernels.bitmaps import add_rows, to_rows, words_for
from longhold.adapters.partition.vectors.planes import Planes
from longhold.domain.columns import with_room
from longhold.domain.history.events import Events
from longhold.domain.ragged import Array

_TURNS = 3
_MIN_BITS = 128


class CodeList:
    def __init__(self, lines: Array) -> None:
        self._lines, self._size = lines, len(lines)
        self.planes = Planes(64 * (lines.shape[1] - 1))

    def __len__(self) -> int:
        return self._size

    @property
    def lines(self) -> Array:
        return self._lines[: self._size]

    def append(self, vectors: Array, which: Array, rows: Array, centre: Array, signs: Array) -> None:
        """`which` picks a vector for each new code, or is -1 for none."""
        end = self._size + len(which)
        self._lines = with_room(self._lines, end)
        encode(vectors, which, rows, centre, signs, self._lines[self._size : end])
        self._size = end

    def without(self, rows: Array) -> "CodeList":
        """`rows` is a bitmap."""
        lines = self.lines.copy()
        erase(lines, to_rows(places_of(lines, rows)))
        return CodeList(lines)


class Codes:
    """A code for each row's first passage, and one for each further passage."""

    def __init__(self, centre: Array, signs: Array, first: CodeList, further: CodeList) -> None:
        self.centre, self.signs = centre, signs
        self.first, self.further = first, further

    @classmethod
    def around(cls, centre: Array) -> "Codes":
        words = words_for(max(len(centre), _MIN_BITS))
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (_TURNS, 64 * words))
        return cls(centre, signs, *(CodeList(np.zeros((0, words + 1), np.uint64)) for _ in range(2)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Codes":
        signs = arrays["signs"].reshape(_TURNS, -1)
        lists = (
            CodeList(arrays[name].reshape(-1, signs.shape[1] // 64 + 1)) for name in ("first", "further")
        )
        return cls(arrays["centre"].copy(), signs.copy(), *lists)  # so an erasure lets go of the file

    def to_arrays(self) -> dict[str, Array]:
        lists = {"first": self.first.lines, "further": self.further.lines}
        return {"centre": self.centre, "signs": self.signs, **lists}

    def append(self, events: Events) -> None:
        vectors, passages = vectors_of(events, len(self.centre)), events.head["passages"]
        starts, rows = passages.cumsum() - passages, np.arange(len(self.first), len(self.first) + len(events))
        if len(vectors) > np.count_nonzero(passages):
            further = np.delete(np.arange(len(vectors)), starts[passages > 0])
            self.further.append(vectors, further, rows.repeat(passages)[further], self.centre, self.signs)
        self.first.append(vectors, np.where(passages, starts, -1), rows, self.centre, self.signs)

    def erase(self, rows: Array) -> None:
        add_rows(erased := np.zeros(words_for(len(self.first)), np.uint64), rows)
        self.first, self.further = self.first.without(erased), self.further.without(erased)


def vectors_of(events: Events, dimensions: int) -> Array:
    return np.frombuffer(events.vectors.trimmed().data, "<f4").reshape(-1, dimensions)
