"""When a process changes from the interpreter to machine code.

Loading it takes about a second, and compiling all of it most of a minute. So little data is interpreted, and
the code is loaded in the background once it would pay. With much data, a call waits for its own kernel.
"""

import atexit
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from longhold.adapters.forks import no_fork
from longhold.adapters.partition.kernels.cache import Cache

if TYPE_CHECKING:
    from longhold.adapters.partition.kernels.kernel import Function, Kernel

# The interpreter indexes this much in about the time that it takes to load, or to compile, what is needed.
_BYTES_WORTH_LOADING, _BYTES_WORTH_COMPILING = 400_000, 2_000_000
_SECONDS_WORTH_LOADING = 0.25  # in the interpreter, in all


class Schedule:
    """Decides how each kernel of this process runs."""

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []
        self._most_bytes, self._seconds = 0, 0.0
        self._started: set[str] = set()
        self._is_ending = False
        self._compiler = threading.Lock()
        atexit.register(self._end)

    def expect(self, size: int) -> None:
        """Kernels will reach this many bytes by address, which their arguments do not show."""
        self._most_bytes = max(self._most_bytes, size)

    def choose(self, kernel: Kernel, arguments: tuple[Any, ...]) -> Function:
        """The way to make this call of a kernel that has no machine code yet."""
        if not (is_filled := self._cache.is_filled()):
            self._start_once(self._cache.start_filling, daemon=False)
        size = max(self._most_bytes, *(getattr(each, "nbytes", 0) for each in arguments))
        if size < (_BYTES_WORTH_LOADING if is_filled else _BYTES_WORTH_COMPILING):
            return kernel.interpret
        compiled = self._machine_code(kernel, may_compile=True)
        self._start_once(self.load_all, daemon=True)
        return compiled

    def note_interpreted(self, seconds: float) -> None:
        self._seconds += seconds
        if self._seconds > _SECONDS_WORTH_LOADING:
            self._start_once(self.load_all, daemon=True)

    def load_all(self) -> None:
        """Returns once every kernel that has been imported has its machine code."""
        if self._cache.is_filled():
            with suppress(LookupError):
                return self._load_each(may_compile=False)
            self._cache.mark(is_filled=False)  # it is for another CPU or another numba, or is damaged
        self._cache.fill()
        self._load_each(may_compile=True)  # only what the other process could not leave in the cache

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self.kernels)

    def _machine_code(self, kernel: Kernel, may_compile: bool) -> Function:
        with no_fork, self._compiler:
            if self._is_ending and threading.current_thread().name == self.load_all.__name__:
                raise SystemExit  # ends this thread only
            from longhold.adapters.partition.kernels.compiler import Compiler

            return Compiler(self._cache, may_compile).machine_code(kernel)

    def _load_each(self, may_compile: bool) -> None:
        for kernel in self.kernels:
            self._machine_code(kernel, may_compile)

    def _start_once(self, work: Callable[[], object], daemon: bool) -> None:
        if work.__name__ not in self._started:
            self._started.add(work.__name__)
            with suppress(RuntimeError):  # Python is exiting
                threading.Thread(target=work, name=work.__name__, daemon=daemon).start()

    def _end(self) -> None:
        """An exit beside a thread that is inside LLVM could crash."""
        self._is_ending = True
        with self._compiler:
            pass


SCHEDULE = Schedule()
