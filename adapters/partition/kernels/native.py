"""What the kernels share: raw memory access, bit tricks and a heap."""

import ctypes
import sys
from typing import Any

import numpy as np

from longhold.adapters.partition.kernels.kernel import Instruction, helper
from longhold.domain.ragged import Array, Bytes

ONE = np.uint64(1)
_Memory: Any = ctypes.c_char * sys.maxsize


def address_of(buffer: Array | Bytes) -> int:
    """Whoever keeps the address must keep the buffer."""
    array = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
    return int(array.ctypes.data)


@Instruction
def popcount(word: Any) -> int:
    return int(word).bit_count()


@Instruction
def prefetch(address: int) -> None:
    """Asks the CPU for memory that will be read soon. The interpreter is too slow to gain by it."""


@Instruction
def view(address: int, length: int, dtype: Any) -> Any:
    return np.frombuffer(_Memory.from_address(int(address)), dtype, length)


@helper
def has_bit(bitmap: Array, row: int) -> Any:
    return (bitmap[row >> 6] >> np.uint64(row & 63)) & ONE != 0


@helper
def set_bit(bitmap: Array, row: int) -> None:
    bitmap[row >> 6] |= ONE << np.uint64(row & 63)


@helper
def lowest_bit(word: Any) -> Any:
    return popcount((word - ONE) & ~word)


@helper
def precedes(value: float, row: int, other_value: float, other_row: int) -> bool:
    return value < other_value or (value == other_value and row < other_row)


@helper
def offer(scores: Array, rows: Array, score: float, row: int) -> None:
    """Keeps the best in a heap whose root is the worst of them. Of equal scores the later row is better."""
    if precedes(score, row, scores[0], rows[0]):
        return
    at = 0
    while 2 * at + 1 < len(scores):
        child, other = 2 * at + 1, 2 * at + 2
        if other < len(scores) and precedes(scores[other], rows[other], scores[child], rows[child]):
            child = other
        if precedes(score, row, scores[child], rows[child]):
            break
        scores[at], rows[at] = scores[child], rows[child]
        at = child
    scores[at], rows[at] = score, row
