"""Sets of rows, one bit each, in 64-bit words."""

import numpy as np

from longhold.adapters.partition.kernels.kernel import kernel, reads, writes
from longhold.adapters.partition.kernels.native import ONE, lowest_bit, popcount, set_bit
from longhold.domain.ragged import Array


def words_for(rows: int) -> int:
    return (rows + 63) >> 6


def to_bitmap(mask: Array) -> Array:
    bitmap = np.zeros(words_for(len(mask)), np.uint64)
    bitmap.view(np.uint8)[: (len(mask) + 7) >> 3] = np.packbits(mask, bitorder="little")
    return bitmap


@kernel(reads(np.uint64))
def count_rows(bitmap: Array) -> int:
    count = 0
    for word in bitmap:
        count += popcount(word)
    return count


@kernel(reads(np.uint64))
def to_rows(bitmap: Array) -> Array:
    rows, count = np.empty(count_rows(bitmap), np.int64), 0
    for start in range(0, len(bitmap), 32):
        stretch, any_set = bitmap[start : start + 32], np.uint64(0)
        for at in range(len(stretch)):
            any_set |= stretch[at]
        for at in range(len(stretch) if any_set else 0):  # a narrow selection skips most
            word = stretch[at]
            while word:
                rows[count] = 64 * (start + at) + lowest_bit(word)
                count += 1
                word &= word - ONE
    return rows


@kernel(writes(np.uint64), reads(np.int64))
def add_rows(bitmap: Array, rows: Array) -> None:
    for row in rows:
        set_bit(bitmap, row)


@kernel(writes(np.uint64), reads(np.int64))
def remove_rows(bitmap: Array, rows: Array) -> None:
    for row in rows:
        bitmap[row >> 6] &= ~(ONE << np.uint64(row & 63))
