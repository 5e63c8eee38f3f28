"""Lets a long call on a thread stop between two batches, once its caller no longer waits for it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar


class Cancellation:
    """Shared by one call and its caller."""

    def __init__(self) -> None:
        self.is_asked = False
        self.writing = threading.Lock()  # held while a batch is on its way to the store

    def run[T](self, call: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            return call()
        finally:
            _current.reset(token)


_current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def check() -> None:
    """Raises if this thread's call is cancelled."""
    if (cancellation := _current.get()) and cancellation.is_asked:
        raise CancelledError


@contextmanager
def batch() -> Iterator[None]:
    """Around the write of one batch. It does not begin after a cancellation, and one that comes waits."""
    with (_current.get() or Cancellation()).writing:
        check()
        yield
