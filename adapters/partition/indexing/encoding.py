"""A vector as one bit a dimension: the signs of its offset from a centre, turned at random.

The turn makes the error of an estimated cosine the same for any data, which lets the scan bound it.
"""

from typing import Any

import numpy as np

from longhold.adapters.partition.kernels.kernel import helper, kernel, reads, writes
from longhold.adapters.partition.kernels.native import has_bit, set_bit
from longhold.domain.ragged import Array

# A code is a line: its words of bits, then a word with its row and its distance from the centre.
LINES = reads(np.uint64, 2)
_NO_VECTOR = np.float32(1e4)  # a distance at which no score is possible


@kernel(writes(np.float32), fastmath=True)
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


@kernel(reads(np.float32), reads(np.float32), reads(np.float32, 2), writes(np.float32), fastmath=True)
def turn(vector: Array, centre: Array, signs: Array, turned: Array) -> Any:
    """Writes the unit vector's turned offset from the centre. Returns its length."""
    squares = distance = np.float32(0)
    for value in vector:
        squares += value * value
    scale = np.float32(1) / np.sqrt(squares)
    turned[len(vector) :] = 0
    for at in range(len(vector)):
        turned[at] = offset = vector[at] * scale - centre[at]
        distance += offset * offset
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
    return np.sqrt(distance)


@helper
def distance_of(lines: Array, place: int) -> Any:
    return np.uint32(lines[place, lines.shape[1] - 1]).view(np.float32)


@helper
def row_of(lines: Array, place: int) -> Any:
    return np.int64(lines[place, lines.shape[1] - 1] >> np.uint64(32))


@helper
def _last_word(row: int, distance: float) -> Any:
    return np.uint64(row) << np.uint64(32) | np.uint64(np.float32(distance).view(np.uint32))


@kernel(
    reads(np.float32, 2), reads(np.int64), reads(np.int64), reads(np.float32),
    reads(np.float32, 2), writes(np.uint64, 2),
)  # fmt: skip
def encode(vectors: Array, which: Array, rows: Array, centre: Array, signs: Array, lines: Array) -> None:
    """Into lines that are all zeros."""
    turned = np.empty(signs.shape[1], np.float32)
    for at, vector in enumerate(which):
        distance = _NO_VECTOR
        if vector >= 0:
            distance = turn(vectors[vector], centre, signs, turned)
            for word in range(len(turned) // 64):
                code = np.uint64(0)
                for bit in range(64):
                    code |= np.uint64(turned[64 * word + bit] > 0) << np.uint64(bit)
                lines[at, word] = code
        lines[at, -1] = _last_word(rows[at], distance)


@kernel(writes(np.uint64, 2), reads(np.int64))
def erase(lines: Array, places: Array) -> None:
    for place in places:
        lines[place, :-1], lines[place, -1] = 0, _last_word(row_of(lines, place), _NO_VECTOR)


@kernel(LINES, reads(np.uint64))
def places_of(lines: Array, rows: Array) -> Array:
    """The codes that belong to these rows. Both are bitmaps."""
    places = np.zeros((len(lines) + 63) >> 6, np.uint64)
    for place in range(len(lines)):
        if has_bit(rows, row_of(lines, place)):
            set_bit(places, place)
    return places
