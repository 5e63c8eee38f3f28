"""Kernels: functions that are written once, and run by the interpreter until their machine code is wanted.

A kernel must mean the same to numba and to numpy. They differ on a narrow number beside a literal: numba
widens it, and numpy does not. So a kernel must not count on that to avoid an overflow.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from longhold.adapters.partition.kernels.schedule import SCHEDULE
from longhold.adapters.partition.kernels.sources import names_in

Function = Callable[..., Any]


@dataclass(frozen=True)
class ArrayType:
    """A contiguous array in a signature. A scalar there is a numpy type, and a tuple is a tuple."""

    item: type[np.generic]
    dimensions: int
    is_readonly: bool


def reads(item: type[np.generic], dimensions: int = 1) -> ArrayType:
    """An array that may be mapped from a file."""
    return ArrayType(item, dimensions, True)


def writes(item: type[np.generic], dimensions: int = 1) -> ArrayType:
    return ArrayType(item, dimensions, False)


class Helper:
    """A function that only kernels call. `stand_in` is a library's equal of it, for the interpreter."""

    def __init__(self, source: Function, stand_in: Function | None = None) -> None:
        self.source, self._stand_in = source, stand_in
        self.compiled: Function | None = None

    def __call__(self, *arguments: Any) -> Any:
        return self.interpreted(*arguments)

    @cached_property
    def interpreted(self) -> Function:
        return self._stand_in or self.linked(lambda callee: callee.interpreted)

    def linked(self, form_of: Callable[[Helper], Function]) -> Function:
        """A copy of the source that calls one form of each kernel and helper that it names."""
        code, names = self.source.__code__, self.source.__globals__
        callees = {
            name: form_of(names[name]) for name in names_in(code) if isinstance(names.get(name), Helper)
        }
        return FunctionType(code, names | callees, closure=self.source.__closure__)


class Instruction(Helper):
    """What Python cannot say to numba. The compiler has one of the same name."""


class Kernel(Helper):
    """A function that other code calls. It is compiled for one signature, and then runs without the GIL."""

    def __init__(self, source: Function, signature: tuple[Any, ...], fastmath: bool) -> None:
        super().__init__(source)
        self.signature, self.fastmath = signature, fastmath
        SCHEDULE.kernels.append(self)

    def __call__(self, *arguments: Any) -> Any:
        return (self.compiled or SCHEDULE.choose(self, arguments))(*arguments)

    def interpret(self, *arguments: Any) -> Any:
        began = time.thread_time()
        with np.errstate(all="ignore"):  # machine code wraps around, and divides by zero, in silence
            result = self.interpreted(*_typed(arguments, self.signature))
        SCHEDULE.note_interpreted(time.thread_time() - began)
        return _plain(result)


def kernel(*signature: Any, fastmath: bool = False) -> Callable[[Function], Kernel]:
    return lambda source: Kernel(source, signature, fastmath)


def helper(source: Function) -> Helper:
    return Helper(source)


def _typed(value: Any, expected: Any) -> Any:
    """Takes what the machine code would, so that a wrong argument fails in a small store too."""
    if isinstance(expected, tuple):
        return tuple(_typed(*pair) for pair in zip(value, expected, strict=True))
    if not isinstance(expected, ArrayType):
        return expected(value)
    found = value.dtype, value.ndim, value.flags.c_contiguous, expected.is_readonly or value.flags.writeable
    if found != (expected.item, expected.dimensions, True, True):
        raise TypeError(f"a kernel takes {expected}, not {value.dtype} with the strides {value.strides}")
    return value


def _plain(result: Any) -> Any:
    """Machine code returns Python's own numbers."""
    if isinstance(result, tuple):
        return tuple(map(_plain, result))
    return result.item() if isinstance(result, np.generic) else result
