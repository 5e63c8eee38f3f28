"""Tells whether a folder's files may have been written to, in far less time than looking at each takes."""

import ctypes
import os
import select
import threading
import time
from functools import cache

_MODIFY, _ATTRIB, _CLOSE_WRITE = 0x2, 0x4, 0x8  # inotify's events


class _Inotify:
    """One serves a whole process, since a user may have only a few."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        is_linux = hasattr(self._libc, "inotify_init1")
        self._descriptor = self._libc.inotify_init1(os.O_CLOEXEC) if is_linux else -1
        self._poll, self._lock, self._notices = select.poll(), threading.Lock(), 0
        if self._descriptor >= 0:
            self._poll.register(self._descriptor, select.POLLIN)

    def add(self, folder: str) -> bool:
        """Whether the system will report writes in this folder."""
        asked = self._descriptor, os.fsencode(folder), _MODIFY | _ATTRIB | _CLOSE_WRITE
        return bool(self._descriptor >= 0 and self._libc.inotify_add_watch(*asked) >= 0)

    def notices(self) -> int:
        """A count that grows with writes in any of the folders."""
        with self._lock:
            while self._poll.poll(0):
                self._notices += len(os.read(self._descriptor, 1 << 16))
            return self._notices


_inotify = cache(_Inotify)


class FolderWatch:
    """Where the system gives no notice of writes, the folder may always have changed."""

    def __init__(self, folder: str) -> None:
        self._inotify = _inotify()
        self._is_watched = self._inotify.add(folder)
        self._seen = (-1, 0)

    def may_have_changed(self) -> bool:
        """Since the last call. Also true once a second, because another machine's writes give no notice."""
        seen, self._seen = self._seen, (self._inotify.notices(), int(time.monotonic()))
        return seen != self._seen or not self._is_watched
