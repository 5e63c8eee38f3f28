"""Suits glibc's allocator to an actor, which passes buffers of megabytes around."""

import ctypes
import os
import threading
import time
from contextlib import suppress
from typing import Any

ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}  # glibc reads it only as a process starts
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_TRIM_SECONDS = 3.0


def tune_malloc(has_many_threads: bool) -> None:
    """Faulting a new buffer in costs more than filling it, so keep freed ones: but not in a heap a thread."""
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
