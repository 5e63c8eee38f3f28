"""Keeps a running store in order: shelving, trimming, compaction, and keeping its actors alive."""

import threading
import time
from contextlib import suppress

from longhold.actors.array import refuse_if_behind
from longhold.actors.engine import Engine
from longhold.actors.runtime import Call, Gone
from longhold.adapters import staging
from longhold.adapters.archive import Unsound
from longhold.domain.chores import Absorb
from longhold.domain.errors import LongholdError
from longhold.domain.ragged import Array
from longhold.domain.reports import Progress

GRACE_SECONDS = 3.0  # for a backend that is down to come back, in a call that needs it
_SYNC_GRACE_SECONDS = 30.0
_DRAIN_SECONDS = 10.0
_TRIM_SECONDS = 5.0
_ERASE_SECONDS = 60.0
_PING_SECONDS = 1.0


class Upkeep:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._journal, self._array = engine, engine.journal, engine.array
        self._compacting = threading.Lock()
        self._ping: tuple[str, Call] | None = None
        self._ping_at = self._trim_at = 0.0
        # A repair may have brought back text that was erased.
        self._erase_at = time.monotonic() + (0 if engine.repairs else _ERASE_SECONDS)
        self._drained = engine.size()

    def supervise(self) -> None:
        """One step, which never waits."""
        if (now := time.monotonic()) < self._ping_at:
            return
        crew = self._engine.crew
        if self._ping:
            try:
                self._ping[1].result(0)
            except TimeoutError:
                return
            except Gone:
                crew.dismiss(self._ping[0])
        reconciler = crew.member("reconciler", "", crew.runtime, crew.router)
        self._ping = reconciler.address, reconciler.actor.submit("tend", list(self._array.replicas))
        self._ping_at = now + _PING_SECONDS
        self._engine.seats.prepare()

    def tidy(self) -> None:
        """One step. What a full disk stops is tried again at the next."""
        with suppress(LongholdError):
            self._journal.shelve(everything=False)
            if time.monotonic() >= self._trim_at:
                self._trim_at = time.monotonic() + _TRIM_SECONDS
                self.trim_log(seal=False)
            if (began := time.monotonic()) >= self._erase_at:
                self._erase_at = began + _ERASE_SECONDS
                self._erase()
                # However large the store, erasing takes a tenth of its time at most.
                self._erase_at += 10 * (time.monotonic() - began)

    def await_merges(self, patience: float) -> None:
        """What a backend knows and the folder does not should be in before the first read."""
        replicas = self._array.replicas.items()
        if diverged := [name for name, replica in replicas if isinstance(replica.remedy, Absorb)]:
            self._array.settle(patience, 0, self._engine.show, diverged)

    def sync(self, timeout: float | None) -> None:
        grace = _SYNC_GRACE_SECONDS if timeout is None else timeout
        refuse_if_behind(self._array.settle(timeout, grace, self._engine.show), "has not caught up")

    def compact(self) -> int:
        self._engine.show(Progress("erasing forgotten memories", 0, 1))
        erased = self._erase()
        with self._journal.lock:
            for replica in self._array.replicas.values():
                replica.uncompacted = True
        behind = self._array.settle(None, GRACE_SECONDS, self._engine.show)
        self._journal.shelve(everything=True)
        self.trim_log(seal=True)
        refuse_if_behind(behind, "will be erased when it returns")
        return erased

    def unload(self, namespace: str) -> None:
        self._engine.seats.unload(namespace, _DRAIN_SECONDS)

    def drain(self) -> None:
        """Brings the backends up to date, for a bounded time, if anything was written."""
        if (size := self._engine.size()) > self._drained:
            self._array.settle(_DRAIN_SECONDS, 0, self._engine.show)
            self._drained = size

    def put_away(self) -> None:
        """The last steps of a store that stops. After a crash, the next router makes up for them."""
        with suppress(LongholdError, Gone, Unsound):
            if self._erase():
                self._drained = 0
            self.drain()
            self._journal.shelve(everything=True)
            self._engine.seats.checkpoint(_DRAIN_SECONDS)
            self.trim_log(seal=True)

    def trim_log(self, seal: bool) -> None:
        with self._journal.lock:
            homeless = self._array.plan.without_durable_home()
        self._journal.trim_log(self._durably_held, homeless, seal)

    def _erase(self) -> int:
        with self._compacting:
            try:
                erased = self._journal.erase(self._durably_held, self._engine.seats.reindex)
            finally:
                with self._journal.lock:
                    self._array.plan.resurvey()
            if erased:
                staging.discard(self._engine.folder)
            return erased

    def _durably_held(self) -> Array:
        with self._journal.lock:
            return self._array.plan.durably_held()
