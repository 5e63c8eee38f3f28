"""Makes `fork` safe: what it must wait for, and what the child does with the things of its parent."""

import concurrent.futures.thread  # noqa: F401
import ctypes
import logging  # noqa: F401
import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Protocol


class _Closable(Protocol):
    def close(self) -> None: ...


_PATIENCE_SECONDS = 30.0  # of a fork, for a thread that may be waiting for it in turn
_steps: weakref.WeakKeyDictionary[Any, Callable[[Any], object]] = weakref.WeakKeyDictionary()


def after_fork[T](owner: T, step: Callable[[T], object]) -> T:
    """Calls `step(owner)` in each forked child, for as long as the owner lives. An owner has one step."""
    _steps[owner] = step
    return owner


def closed_in_child[Closable: _Closable | IO[Any]](file: Closable) -> Closable:
    """For a lock or a socket, which a child's copy would keep alive after its parent has let go."""
    return after_fork(file, lambda inherited: inherited.close())


def abandon(inherited: object) -> None:
    """Never frees it, since a destructor would act for the parent: SQLite's would write a checkpoint."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


class _NoFork:
    """Keeps forks out of a `with` block, which any number of threads may be in.

    A child has none of its parent's other threads. So a lock that one of them held, also inside a library or
    an import, would stay locked, and a file that it had only just opened would stay open.
    """

    def __init__(self) -> None:
        self._entrance = threading.RLock()
        self._inside: list[int] = []

    def __enter__(self) -> None:
        if (thread := threading.get_ident()) in self._inside:
            self._inside.append(thread)
        else:
            with self._entrance:
                self._inside.append(thread)

    def __exit__(self, *_: object) -> None:
        self._inside.remove(threading.get_ident())

    def _before(self) -> None:
        self._entrance.acquire()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while set(self._inside) - {threading.get_ident()} and time.monotonic() < deadline:
            time.sleep(0.001)

    def _in_parent(self) -> None:
        self._entrance.release()

    def _in_child(self) -> None:
        self._entrance = threading.RLock()
        self._inside = [thread for thread in self._inside if thread == threading.get_ident()]
        _run_steps()


def _run_steps() -> None:
    for owner, step in list(_steps.items()):
        with suppress(OSError):
            step(owner)


no_fork = _NoFork()
# The last to register runs first. `logging` and the thread pools are imported above, so that a fork takes
# their locks only after it has waited for the threads that may need them.
os.register_at_fork(
    before=no_fork._before, after_in_parent=no_fork._in_parent, after_in_child=no_fork._in_child
)
