"""Settings for a process that runs nothing but actors: a host, or a Ray worker."""

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}  # glibc reads it only as a process starts
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_TRIM_SECONDS = 3.0


def tune_process(has_many_threads: bool) -> None:
    _tune_malloc(has_many_threads)
    _import_arrow_without_pandas()


def _import_arrow_without_pandas() -> None:
    """Arrow looks for pandas once, and would import it, which nearly doubles the time to start."""
    import pyarrow

    class Refusal:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, refusal := Refusal())
    pyarrow.array([])
    sys.meta_path.remove(refusal)


def _tune_malloc(has_many_threads: bool) -> None:
    """Has malloc keep freed buffers for a few seconds, since getting new pages costs more than filling them.

    It keeps little if each of many threads has a heap of its own, because the amount is for each heap.
    """
    kept = 48 << 20 if not has_many_threads or ONE_HEAP.items() <= os.environ.items() else 1 << 20
    with suppress(AttributeError):  # another C library
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, kept)
        libc.mallopt(_M_MMAP_THRESHOLD, kept // 4)
        threading.Thread(target=_keep_trimming, args=(libc.malloc_trim,), daemon=True).start()


def _keep_trimming(trim: Any) -> None:
    while True:
        time.sleep(_TRIM_SECONDS)
        trim(0)
