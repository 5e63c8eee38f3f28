"""Has numba's cache filled by one process for all stores, which outlives the program that starts it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from xxhash import xxh3_64_hexdigest

from longhold.adapters.locks import try_lock
from longhold.adapters.partition.kernels.sources import digest_of_sources

_POLL_SECONDS = 0.1
_TURN_SECONDS = 20.0  # the process that is compiling a kernel may be stopped, or starved
_FILLER = "kernels"
_PROGRAM = """import importlib, json, os, sys
if os.fork(): os._exit(0)
os.nice(10)
sys.path[:], modules = json.loads(sys.argv[2])
for module in modules: importlib.import_module(module)
from longhold.adapters.partition.kernels.compiler import fill_cache; fill_cache()"""


class Cache:
    """Locks and a mark beside numba's files. The mark is only a hint, which can be read without numba."""

    def __init__(self, kernels: Sequence[Any]) -> None:
        self._modules = sorted({kernel.source.__module__ for kernel in kernels})
        self._folder = next(filter(_is_writable, _folders()), None)
        made_of = __file__, sys.version, sorted(map(digest_of_sources, kernels))
        self._mark = self._folder and self._folder / f"{xxh3_64_hexdigest(repr(made_of).encode())}.filled"

    def is_filled(self) -> bool:
        return self._mark is not None and os.path.exists(self._mark)  # noqa: PTH110

    def mark(self, is_filled: bool) -> None:
        if self._mark:
            with suppress(OSError):
                self._mark.touch() if is_filled else self._mark.unlink()

    def start_filling(self) -> None:
        """Unless that is under way."""
        with self._locked(_FILLER, 0) as lock:
            self._start_filler(lock)

    def fill(self) -> None:
        """Returns once the process that does it has ended, whatever its success."""
        with self._locked(_FILLER, float("inf")) as lock:
            has_started = self._start_filler(lock)
        with self._locked(_FILLER, float("inf") if has_started else 0):
            pass

    @contextmanager
    def turn_at(self, kernel: str) -> Iterator[None]:
        """Of the processes that need a kernel at once, one compiles it, and the rest find it cached."""
        with self._locked(kernel, _TURN_SECONDS):
            yield

    def _start_filler(self, lock: BinaryIO | None) -> bool:
        if not lock or self.is_filled():
            return False
        told = json.dumps([[str(Path(entry).absolute()) for entry in sys.path], self._modules])
        with suppress(OSError):
            subprocess.run(
                [sys.executable, "-P", "-c", _PROGRAM, "longhold-compiler", told], pass_fds=[lock.fileno()],
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                start_new_session=True,
            )  # fmt: skip
        return True

    @contextmanager
    def _locked(self, name: str, patience: float) -> Iterator[BinaryIO | None]:
        lock, end = None, time.monotonic() + patience
        with suppress(OSError):
            while self._folder and not (lock := try_lock(self._folder / f"{name}.lock")):
                if time.monotonic() >= end:
                    break
                time.sleep(_POLL_SECONDS)
        try:
            yield lock
        finally:
            if lock:
                lock.close()


def _folders() -> Iterator[Path]:
    """In the order in which numba tries them."""
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(named, "longhold")
    yield Path(__file__).with_name("__pycache__")
    from platformdirs import user_cache_path

    yield user_cache_path("numba") / "longhold"


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
