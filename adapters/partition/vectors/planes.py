"""Codes on their side: a bitmap of the rows for each dimension, so a query reads only those that it needs.

A query's few largest dimensions say most of what all would. Their bitmaps are added as an adding circuit
would, each digit of the sums in a bitmap of its own, so one instruction counts for hundreds of rows.
"""

from typing import Any

import numpy as np

from longhold.adapters.partition.indexing.encoding import LINES, distance_of, row_of
from longhold.adapters.partition.kernels.kernel import helper, kernel, reads, writes
from longhold.adapters.partition.kernels.native import ONE
from longhold.domain.columns import with_room
from longhold.domain.ragged import Array

READ = 64  # planes for a query
TILE = 512  # blocks, of 64 rows, that lie together
DIGITS = 7
_GROUP = 8  # blocks that are laid out at once, to fill whole cache lines
BITS = reads(np.uint64, 3)  # [tile, dimension, block in the tile]
EXTREMES = reads(np.float32, 3)  # [tile, (least distance, greatest distance, greatest peak), block]


class Planes:
    """Derived from a list of codes when a broad query first needs them."""

    def __init__(self, dimensions: int) -> None:
        self.bits = np.zeros((0, dimensions, TILE), np.uint64)
        self.extremes = np.zeros((0, 3, TILE), np.float32)
        self._size = 0

    def catch_up(self, lines: Array, peak: Array) -> None:
        if self._size < len(lines):
            tiles = -(-len(lines) // (64 * TILE))
            self.bits, self.extremes = with_room(self.bits, tiles), with_room(self.extremes, tiles)
            _lay_out(lines, peak, self._size, self.bits, self.extremes)
            self._size = len(lines)


@helper
def _transpose(squares: Array) -> None:
    """Of 64 by 64 bits: a column of words is one square."""
    step, mask = 32, np.uint64(0xFFFFFFFF)
    while step:
        for low in range(64):
            if not low & step:
                upper, lower = squares[low], squares[low + step]
                for at in range(len(upper)):
                    swapped = (upper[at] >> np.uint64(step) ^ lower[at]) & mask
                    upper[at], lower[at] = upper[at] ^ swapped << np.uint64(step), lower[at] ^ swapped
        step >>= 1
        mask ^= mask << np.uint64(step)


@kernel(LINES, reads(np.float32), np.int64, writes(np.uint64, 3), writes(np.float32, 3))
def _lay_out(lines: Array, peak: Array, start: int, bits: Array, extremes: Array) -> None:
    """From the code at `start` on. The last code fills the rest of its group."""
    words = lines.shape[1] - 1
    squares = np.empty((64, words * _GROUP), np.uint64)
    for group in range(start // (64 * _GROUP), (len(lines) - 1) // (64 * _GROUP) + 1):
        tile, first = divmod(group * _GROUP, TILE)
        for block in range(_GROUP):
            nearest, farthest, strongest = np.float32(np.inf), np.float32(0), np.float32(0)
            for lane in range(64):
                place = np.uint64(min(64 * (group * _GROUP + block) + lane, len(lines) - 1))
                for word in range(words):
                    squares[lane, word * _GROUP + block] = lines[place, word]
                distance = distance_of(lines, place)
                nearest, farthest = min(nearest, distance), max(farthest, distance)
                strongest = max(strongest, np.float32(peak[row_of(lines, place)]))
            for at, extreme in enumerate((nearest, farthest, strongest)):
                extremes[tile, at, first + block] = extreme
        _transpose(squares)
        for dimension in range(64 * words):
            plane, own = bits[tile, dimension, first:], squares[dimension & 63, (dimension >> 6) * _GROUP :]
            for block in range(_GROUP):
                plane[block] = own[block]


@helper
def _add(first: Any, second: Any, third: Any) -> Any:
    """Sum and carry."""
    return first ^ second ^ third, first & second | third & (first ^ second)


@helper
def _add_four(tile: Array, chosen: Any, flips: Any, block: int, ones: Any, twos: Any) -> Any:
    ones, carry = _add(ones, tile[chosen[0], block] ^ flips[0], tile[chosen[1], block] ^ flips[1])
    ones, other = _add(ones, tile[chosen[2], block] ^ flips[2], tile[chosen[3], block] ^ flips[3])
    return ones, *_add(twos, carry, other)


@helper
def _four(values: Array, at: int) -> Any:
    return values[at], values[at + 1], values[at + 2], values[at + 3]


@kernel(reads(np.uint64, 2), reads(np.uint64), reads(np.uint64), writes(np.uint64))
def count_agreeing(tile: Array, chosen: Array, flips: Array, digits: Array) -> None:
    """For each row of the tile, how many of the chosen bits are set once flipped. `digits` is flat."""
    digits[:] = 0
    for at in range(0, READ, 8):
        left, right = (_four(chosen, at), _four(flips, at)), (_four(chosen, at + 4), _four(flips, at + 4))
        for block in range(TILE):
            ones, twos, carry = _add_four(tile, left[0], left[1], block, digits[block], digits[TILE + block])
            digits[block], digits[TILE + block], other = _add_four(
                tile, right[0], right[1], block, ones, twos
            )
            digits[2 * TILE + block], carry = _add(digits[2 * TILE + block], carry, other)
            for digit in range(3, DIGITS):
                before = digits[digit * TILE + block]
                digits[digit * TILE + block], carry = before ^ carry, before & carry


@helper
def most_agreeing(digits: Array, block: int, lanes: Any) -> Any:
    """The highest count among these rows of a block of the tile, and the rows that have it."""
    count = np.uint64(0)
    for digit in range(DIGITS):
        having = lanes & digits[np.uint64((DIGITS - 1 - digit) * TILE + block)]
        count = count << ONE | np.uint64(having != 0)
        lanes = having if having else lanes
    return count, lanes
