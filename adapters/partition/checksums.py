"""CRC-32 as zlib computes it, for kernels. It takes 16 bytes a step, with a table for each."""

import zlib
from typing import Any

import numpy as np

from longhold.adapters.partition.kernels.kernel import Helper
from longhold.domain.ragged import Array

_STEP = 16
_POLYNOMIAL = 0xEDB88320


def _tables() -> Array:
    """Table n has the remainder of each byte that is followed by n zeros."""
    tables, remainders = np.empty((_STEP, 256), np.uint32), np.arange(256)
    for table in tables:
        for _ in range(8):
            remainders = (remainders >> 1) ^ (remainders & 1) * _POLYNOMIAL
        table[:] = remainders
    return tables


_TABLES = _tables()


def _crc32(data: Array, earlier: int) -> Any:
    state, whole = np.int64(earlier) ^ 0xFFFFFFFF, len(data) - len(data) % _STEP
    for start in range(0, whole, _STEP):
        before, state = state, np.int64(0)
        for at in range(_STEP - 1, -1, -1):
            byte = np.uint8(data[np.uint64(start + at)] ^ (before >> 8 * at if at < 4 else 0))
            state ^= _TABLES[_STEP - 1 - at, byte]
    for byte in data[whole:]:
        state = (state >> 8) ^ _TABLES[0, np.uint8(state ^ byte)]
    return state ^ 0xFFFFFFFF


crc32 = Helper(_crc32, stand_in=zlib.crc32)
