"""Makes a kernel's machine code, or loads it from the cache. Only this file imports numba."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, from_dtype, njit, types
from numba.core import cgutils, event
from numba.extending import intrinsic

from longhold.adapters.partition.kernels.cache import Cache
from longhold.adapters.partition.kernels.kernel import ArrayType, Function, Helper, Instruction, Kernel
from longhold.adapters.partition.kernels.schedule import SCHEDULE
from longhold.adapters.partition.kernels.sources import digest_of_sources

_inlined = njit(forceinline=True, error_model="numpy")


class Compiler:
    """Unless it may compile, it raises `LookupError` for a kernel that the cache cannot give."""

    def __init__(self, cache: Cache, may_compile: bool) -> None:
        self._cache, self._may_compile = cache, may_compile
        self.has_saved_all = True

    def machine_code(self, function: Helper) -> Function:
        if isinstance(function, Instruction):
            return _INSTRUCTIONS[function.source.__name__]
        if not function.compiled:
            linked = function.linked(self.machine_code)
            function.compiled = (
                self._kernel(function, linked) if isinstance(function, Kernel) else _inlined(linked)
            )
        return function.compiled

    def _kernel(self, kernel: Kernel, linked: Function) -> Function:
        # The name goes into the cache's file names.
        linked.__qualname__ += f"_{digest_of_sources(kernel, sys.modules[__name__])}"
        jit: Function = partial(njit, linked, nogil=True, error_model="numpy", fastmath=kernel.fastmath)
        signature = tuple(map(_numba_type, kernel.signature))
        try:
            dispatcher = jit(cache=True)
            if not _load(dispatcher, signature) and self._may_compile:
                with self._cache.turn_at(linked.__name__):
                    _compile_and_save(dispatcher, signature)
        except OSError, RuntimeError:  # the disk is full, or no folder is writable
            self.has_saved_all, dispatcher = False, jit(cache=False)
            if self._may_compile:
                dispatcher.compile(signature)
        if not dispatcher.signatures:
            raise LookupError(f"{linked.__name__} is not in the cache")
        dispatcher.disable_compile()
        compiled: Function = dispatcher
        return compiled


def fill_cache() -> None:
    """With all the kernels that this process has imported. It gives up at one that cannot be saved."""
    compiler = Compiler(cache := Cache(SCHEDULE.kernels), may_compile=True)
    for kernel in SCHEDULE.kernels:
        compiler.machine_code(kernel)
        if not compiler.has_saved_all:
            return
    cache.mark(is_filled=True)


class _Refusal(event.Listener):
    """Stops a dispatcher that has missed the cache, just as it starts to compile."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] is self._dispatcher:
            raise LookupError

    def on_end(self, event: Any) -> None:
        pass


def _load(dispatcher: Any, signature: tuple[Any, ...]) -> bool:
    with suppress(Exception), event.install_listener("numba:compile", _Refusal(dispatcher)):
        dispatcher.compile(signature)
    return bool(dispatcher.signatures)


def _compile_and_save(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    try:
        dispatcher.compile(signature)
    except OSError:
        raise
    except Exception:  # a damaged file fails in many ways
        dispatcher.recompile()  # empties its cache
        dispatcher.compile(signature)


def _numba_type(declared: Any) -> Any:
    if isinstance(declared, tuple):
        return types.Tuple(tuple(map(_numba_type, declared)))
    if isinstance(declared, ArrayType):
        return types.Array(
            _numba_type(declared.item), declared.dimensions, "C", readonly=declared.is_readonly
        )
    return from_dtype(np.dtype(declared))


def _instruction(result: Any, argument: Any) -> Callable[[Function], Function]:
    def define(emit: Function) -> Function:
        def typed(typing_context: Any, value: Any) -> Any:
            return result(argument), lambda context, builder, signature, values: emit(builder, values[0])

        instruction: Function = intrinsic(typed)
        return instruction

    return define


@_instruction(types.voidptr, types.int64)
def _pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, cgutils.voidptr_t)


@_instruction(types.int64, types.uint64)
def _popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(types.int64, types.int64)
def _prefetch(builder: Any, address: Any) -> Any:
    flag = ir.IntType(32)
    type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, type, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, cgutils.voidptr_t), flag(0), flag(2), flag(1)])
    return address


def _view(address: int, length: int, dtype: Any) -> Any:
    return carray(_pointer(address), length, dtype)


_INSTRUCTIONS: dict[str, Function] = {"popcount": _popcount, "prefetch": _prefetch, "view": _inlined(_view)}
