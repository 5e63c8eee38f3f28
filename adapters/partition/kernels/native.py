"""What the compiled kernels share: array types, raw memory access, bit tricks and a heap.

The kernels have explicit signatures, so that they compile once, at import, and are cached on disk.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from longhold.adapters.partition.kernels.cache import digest_of_sources
from longhold.domain.ragged import Array, Bytes

ONE = np.uint64(1)
Kernel = Callable[..., Any]


def reads(item: Any, dimensions: int = 1) -> Any:
    """The type of an array that may be mapped from a file."""
    return types.Array(item, dimensions, "C", readonly=True)


def kernel(*arguments: Any, fastmath: bool = False) -> Callable[[Kernel], Kernel]:
    jit = partial(njit, arguments, nogil=True, error_model="numpy", fastmath=fastmath)

    def compile(function: Kernel) -> Kernel:
        compiled: Kernel
        try:
            # The name goes into the cache's file names. `reads` stands for this file's instructions.
            function.__qualname__ += f"_{digest_of_sources(function, reads)}"
            compiled = jit(cache=True)(function)
        except Exception:  # no folder is writable, or the disk is full, or the cache is damaged
            compiled = jit(cache=False)(function)
        return compiled

    return compile


def helper(function: Kernel) -> Kernel:
    """Called from kernels only, and compiled into them."""
    compiled: Kernel = njit(forceinline=True, error_model="numpy")(function)
    return compiled


def address_of(buffer: Array | Bytes) -> int:
    """Whoever keeps the address must keep the buffer."""
    array = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
    return int(array.ctypes.data)


def _instruction(result: Any, argument: Any) -> Callable[[Kernel], Kernel]:
    def define(emit: Kernel) -> Kernel:
        def typed(typing_context: Any, value: Any) -> Any:
            return result(argument), lambda context, builder, signature, values: emit(builder, values[0])

        instruction: Kernel = intrinsic(typed)
        return instruction

    return define


@_instruction(types.voidptr, types.int64)
def _pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, cgutils.voidptr_t)


@_instruction(types.int64, types.uint64)
def popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(types.int64, types.int64)
def prefetch(builder: Any, address: Any) -> Any:
    flag = ir.IntType(32)
    type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, type, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, cgutils.voidptr_t), flag(0), flag(2), flag(1)])
    return address


@helper
def view(address: int, length: int, dtype: Any) -> Any:
    return carray(_pointer(address), length, dtype)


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
