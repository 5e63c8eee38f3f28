"""The store of a server, which outlives a failed start and a shutdown."""

import threading
from collections.abc import Callable
from contextlib import suppress

import longhold


class Handle[S: "longhold.Store"]:
    """A store that opens when it is first needed, and again after a failure or a shutdown."""

    def __init__(self, open: Callable[[], S]) -> None:
        self._open, self._lock = open, threading.Lock()
        self._store: S | None = None
        self._warming = threading.Thread(target=self._warm_up, daemon=True)

    def __call__(self) -> S:
        with self._lock:
            self._store = self._store or self._open()
            return self._store

    def start(self) -> None:
        """Opens it and loads its model in the background, unless that has begun."""
        if self._warming.ident is None:
            self._warming.start()

    def close(self) -> bool:
        """False if a thread is still busy starting it."""
        if store := self._store:
            self._store = None
            store.close()
        return not (self._lock.locked() or self._warming.is_alive())

    def _warm_up(self) -> None:
        with suppress(longhold.LongholdError):  # the first call meets it again, and tells the client
            self().recall("load the model", k=1)
