"""Vectors as one bit a dimension: the signs of each one's offset from a centre, turned at random.

The turn makes the error of an estimated cosine the same for any data, which lets the scan bound it.
Codes lie in blocks of 64 rows, word by word, so that one instruction works on several rows. They also lie
row by row, so that a filter that selects few rows reads little memory.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numba import types

from longhold.adapters.partition.bitmaps import words_for
from longhold.adapters.partition.native import ONE, helper, kernel, reads
from longhold.domain.columns import with_room
from longhold.domain.events import Events
from longhold.domain.ragged import Array

NO_VECTOR = np.float32(-1e9)
_TURNS = 3
_MIN_BITS = 128
_PARTS = ("bits", "terms", "lines")
_ARRAYS = types.uint64[:, :, ::1], types.float32[:, :, ::1], types.uint64[:, :, ::1]


class CodeList:
    def __init__(self, bits: Array, terms: Array, lines: Array, size: int) -> None:
        self.bits = bits  # [block, word, row in the block]
        self.terms = terms  # [block, (distance from the centre, offset . centre), row in the block]
        self.lines = lines  # [block, row in the block, its words and then one with its terms]
        self.size = size

    @classmethod
    def of(cls, flat: Sequence[Array], words: int, size: int) -> "CodeList":
        bits, terms, lines = flat
        return cls(
            bits.reshape(-1, words, 64), terms.reshape(-1, 2, 64), lines.reshape(-1, 64, words + 1), size
        )

    @classmethod
    def empty(cls, words: int) -> "CodeList":
        return cls.of([np.zeros(0, type) for type in (np.uint64, np.float32, np.uint64)], words, 0)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.bits, self.terms, self.lines

    def append(self, vectors: Array, which: Array, centre: Array, signs: Array) -> None:
        """`which` picks a vector for each new code, or is -1 for none."""
        blocks = words_for(self.size + len(which))
        self.bits, self.terms, self.lines = (with_room(array, blocks) for array in self.arrays)
        _encode(vectors, which, centre, signs, *self.arrays, self.size)
        self.size += len(which)

    def erase(self, places: Array) -> None:
        self.bits, self.terms, self.lines = (array.copy() for array in self.arrays)
        _erase(places, *self.arrays)


class Codes:
    """A code for each row's first passage, and one for each further passage, with its row in `owners`."""

    def __init__(
        self, centre: Array, signs: Array, first: CodeList, further: CodeList, owners: Array
    ) -> None:
        self.centre, self.signs = centre, signs
        self.first, self.further = first, further
        self._owners = owners

    @classmethod
    def around(cls, centre: Array) -> "Codes":
        words = words_for(max(len(centre), _MIN_BITS))
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (_TURNS, 64 * words))
        return cls(centre, signs, CodeList.empty(words), CodeList.empty(words), np.zeros(0, np.int64))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], rows: int) -> "Codes":
        signs, owners = arrays["signs"].reshape(_TURNS, -1), arrays["owners"]
        first, further = (
            CodeList.of([arrays[f"{name}_{part}"] for part in _PARTS], signs.shape[1] // 64, size)
            for name, size in (("first", rows), ("further", len(owners)))
        )
        return cls(arrays["centre"], signs, first, further, owners)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {"centre": self.centre, "signs": self.signs, "owners": self.owners}
        for name, codes in (("first", self.first), ("further", self.further)):
            for part, array in zip(_PARTS, codes.arrays, strict=True):
                arrays[f"{name}_{part}"] = array[: words_for(codes.size)]
        return arrays

    @property
    def owners(self) -> Array:
        return self._owners[: self.further.size]

    def for_scan(self) -> tuple[Any, ...]:
        return self.first.arrays, self.further.arrays, self.owners, self.centre, self.signs

    def append(self, events: Events) -> None:
        vectors, passages = vectors_of(events, len(self.centre)), events.head["passages"]
        starts = passages.cumsum() - passages
        if len(vectors) > np.count_nonzero(passages):
            further = np.delete(np.arange(len(vectors)), starts[passages > 0])
            end = self.further.size + len(further)
            self._owners = with_room(self._owners, end)
            self._owners[self.further.size : end] = (
                self.first.size + starts.searchsorted(further, "right") - 1
            )
            self.further.append(vectors, further, self.centre, self.signs)
        self.first.append(vectors, np.where(passages, starts, -1), self.centre, self.signs)

    def erase(self, rows: Array) -> None:
        self.first.erase(rows)
        self.further.erase(np.flatnonzero(np.isin(self.owners, rows)))


def vectors_of(events: Events, dimensions: int) -> Array:
    return np.frombuffer(events.vectors.trimmed().data, "<f4").reshape(-1, dimensions)


@kernel(types.float32[::1], fastmath=True)
def _hadamard(values: Array) -> None:
    for at in range(0, len(values), 4):
        a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
        values[at], values[at + 1] = a + b + c + d, a - b + c - d
        values[at + 2], values[at + 3] = a + b - c - d, a - b - c + d
    half = 4
    while half < len(values):
        for start in range(0, len(values), 2 * half):
            for step in range(half):
                low, high = np.uint64(start + step), np.uint64(start + step + half)
                values[low], values[high] = values[low] + values[high], values[low] - values[high]
        half *= 2
    values *= np.float32(len(values) ** -0.5)


@kernel(
    reads(types.float32), reads(types.float32), reads(types.float32, 2), types.float32[::1], fastmath=True
)
def turn(vector: Array, centre: Array, signs: Array, turned: Array) -> Any:
    """Writes the unit vector's turned offset from the centre. Returns its length, and offset . centre."""
    squares = distance = along = np.float32(0)
    for value in vector:
        squares += value * value
    scale = np.float32(1) / np.sqrt(squares)
    turned[len(vector) :] = 0
    for at in range(len(vector)):
        turned[at] = offset = vector[at] * scale - centre[at]
        distance += offset * offset
        along += offset * centre[at]
    size, span = len(turned), 64
    while 2 * span <= size:
        span *= 2
    for round in range(len(signs)):
        for at in range(size):
            turned[at] *= signs[round, at]
        _hadamard(turned[size - span :] if round & 1 else turned[:span])
        if span < size:  # the two spans may barely overlap, so mix the halves too
            low, high = turned[: size // 2], turned[size // 2 :]
            for at in range(size // 2):
                low[at], high[at] = (
                    np.float32(0.5**0.5) * (low[at] + high[at]),
                    np.float32(0.5**0.5) * (low[at] - high[at]),
                )
    return np.sqrt(distance), along


@helper
def _put(arrays: Any, place: int, turned: Array, distance: float, along: float) -> None:
    (bits, terms, lines), block, lane = arrays, place >> 6, place & 63
    terms[block, 0, lane], terms[block, 1, lane] = distance, along
    line = lines[block, lane]
    for word in range(bits.shape[1]):
        code = np.uint64(0)
        for bit in range(64):
            code |= (ONE if turned[64 * word + bit] > 0 else np.uint64(0)) << np.uint64(bit)
        bits[block, word, lane] = line[word] = code
    low, high = np.float32(distance).view(np.uint32), np.float32(along).view(np.uint32)
    line[-1] = np.uint64(low) | np.uint64(high) << np.uint64(32)


@helper
def terms_of(word: Any) -> Any:
    """From the last word of a line."""
    return np.uint32(word).view(np.float32), np.uint32(word >> np.uint64(32)).view(np.float32)


@kernel(
    reads(types.float32, 2), reads(types.int64), reads(types.float32), reads(types.float32, 2), *_ARRAYS,
    types.int64,
)  # fmt: skip
def _encode(
    vectors: Array, which: Array, centre: Array, signs: Array, bits: Array, terms: Array, lines: Array,
    start: int,
) -> None:  # fmt: skip
    turned, blank = np.empty(signs.shape[1], np.float32), np.zeros(signs.shape[1], np.float32)
    for at, vector in enumerate(which):
        distance, along = (
            turn(vectors[vector], centre, signs, turned) if vector >= 0 else (blank[0], NO_VECTOR)
        )
        _put((bits, terms, lines), start + at, turned if vector >= 0 else blank, distance, along)


@kernel(reads(types.int64), *_ARRAYS)
def _erase(places: Array, bits: Array, terms: Array, lines: Array) -> None:
    blank = np.zeros(64 * bits.shape[1], np.float32)
    for place in places:
        _put((bits, terms, lines), place, blank, 0, NO_VECTOR)
