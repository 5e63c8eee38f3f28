"""A partition's vectors as codes, which the scan reads in their place."""

import mmap
from collections.abc import Mapping

import numpy as np

from longhold.adapters.partition.indexing import segments
from longhold.adapters.partition.indexing.encoding import encode, erase
from longhold.adapters.partition.kernels.bitmaps import words_for
from longhold.adapters.partition.vectors.planes import Planes
from longhold.domain.columns import with_room
from longhold.domain.history.events import Events
from longhold.domain.ragged import Array

LISTS = ("first", "further")
_TURNS = 3
_MIN_BITS = 128


class CodeList:
    def __init__(self, lines: Array, size: int = 0) -> None:
        self._lines, self._size = lines, size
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

    def of_rows(self, rows: slice) -> Array:
        start, end = self.lines[:, -1].searchsorted(np.array([rows.start, rows.stop], np.uint64) << 32)
        return self.lines[start:end]


class Codes:
    """A code for each row's first passage, and one for each further passage."""

    def __init__(self, centre: Array, signs: Array, first: CodeList, further: CodeList) -> None:
        self.centre, self.signs = centre, signs
        self.first, self.further = first, further

    @classmethod
    def around(cls, centre: Array) -> Codes:
        words = words_for(max(len(centre), _MIN_BITS))
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (_TURNS, 64 * words))
        return cls(centre, signs, *(CodeList(np.zeros((0, words + 1), np.uint64)) for _ in range(2)))

    def to_arrays(self, rows: slice) -> dict[str, Array]:
        lists = {"first": self.first.of_rows(rows), "further": self.further.of_rows(rows)}
        return {"centre": self.centre, "signs": self.signs, **lists}

    def append(self, events: Events) -> None:
        """They must all be of one segment."""
        vectors, passages = vectors_of(events, len(self.centre)), events.head["passages"]
        starts, rows = passages.cumsum() - passages, np.arange(len(self.first), len(self.first) + len(events))
        if len(vectors) > np.count_nonzero(passages):
            further = np.delete(np.arange(len(vectors)), starts[passages > 0])
            self.further.append(vectors, further, rows.repeat(passages)[further], self.centre, self.signs)
        self.first.append(vectors, np.where(passages, starts, -1), rows, self.centre, self.signs)
        if len(self.first) % segments.ROWS == 0:  # empty codes fill the last page, so that it can be mapped
            none = np.full(-len(self.further) % (mmap.PAGESIZE // 8), -1)
            self.further.append(vectors, none, np.full_like(none, rows[-1]), self.centre, self.signs)


def codes_without(arrays: Mapping[str, Array], rows: Array) -> dict[str, Array]:
    """A segment's codes, with empty ones for these rows."""
    if "centre" not in arrays:
        return {}
    lists = {name: arrays[name].copy() for name in LISTS}
    for lines in lists.values():
        erase(lines, np.flatnonzero(np.isin(lines[:, -1] >> 32, rows.astype(np.uint64))))
    return {"centre": arrays["centre"], "signs": arrays["signs"], **lists}


def vectors_of(events: Events, dimensions: int) -> Array:
    return np.frombuffer(events.vectors.trimmed().data, "<f4").reshape(-1, dimensions)
