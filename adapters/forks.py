"""What a forked child does with the things that it has inherited and that belong to its parent."""

import ctypes
import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T")
Closable = TypeVar("Closable", bound=_Closable | IO[Any])
_steps: "weakref.WeakKeyDictionary[Any, Callable[[Any], object]]" = weakref.WeakKeyDictionary()


def after_fork(owner: T, step: Callable[[T], object]) -> T:
    """Calls `step(owner)` in each forked child, for as long as the owner lives. An owner has one step."""
    _steps[owner] = step
    return owner


def closed_in_child(file: Closable) -> Closable:
    """For a lock or a socket, which a child's copy would keep alive after its parent has let go."""
    return after_fork(file, lambda inherited: inherited.close())


def abandon(inherited: object) -> None:
    """Never frees it, since a destructor would act for the parent: SQLite's would write a checkpoint."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def _run_steps() -> None:
    for owner, step in list(_steps.items()):
        with suppress(OSError):
            step(owner)


os.register_at_fork(after_in_child=_run_steps)
