"""Keeps a running store in order: the table of its background tasks, and the calls that hurry them."""

from collections.abc import Callable
from functools import partial

from longhold.actors.protocols import MaintenanceCalls
from longhold.actors.router.array import refuse_if_behind
from longhold.actors.router.background import Background
from longhold.actors.router.engine import Engine
from longhold.actors.router.erasure import Erasure
from longhold.actors.router.monitor import Monitor
from longhold.domain.replication.operations import Absorb
from longhold.domain.replication.reconciliation import QUICK_AUDIT_EVENTS
from longhold.domain.reports import Progress

GRACE_SECONDS = 3.0  # for a backend that is down to come back, in a call that needs it
_SYNC_GRACE_SECONDS = 30.0
_DRAIN_SECONDS = 10.0
_NOTE_SECONDS = 60.0
_FLUSH_SECONDS = 0.5
_TRIM_SECONDS = 5.0
_ERASE_SECONDS = 60.0
_ERASE_REST = 10  # however large the store, erasing takes a tenth of its time at most
_PING_SECONDS = 2.0


class Maintenance(MaintenanceCalls):
    """Starts the tasks, and has the last steps of a store that stops."""

    def __init__(self, engine: Engine, background: Background, erasure: Erasure) -> None:
        self._engine, self._journal, self._array = engine, engine.journal, engine.array
        self._background, self._erasure = background, erasure
        self._drained = engine.size()

    def start(self) -> None:
        """Each task runs at once, so whatever an earlier router left undone is done now."""
        background, monitor = self._background, Monitor(self._engine, self._background)
        tasks: dict[str, tuple[Callable[[], None], float, float]] = {  # the step, its pause, and its rest
            "start partitions": (self._engine.partitions.prepare, _PING_SECONDS, 0),
            "tend reconciler": (monitor.tend_reconciler, _PING_SECONDS, 0),
            "collect health": (monitor.collect_health, _PING_SECONDS, 0),
            "flush": (partial(self._journal.flush, everything=False), _FLUSH_SECONDS, 0),
            "trim log": (partial(self.trim_log, seal=False), _TRIM_SECONDS, 0),
            "erase": (self._erasure.erase, _ERASE_SECONDS, _ERASE_REST),
            "note audits": (self._engine.audits.save, _NOTE_SECONDS, 0),
        }
        for name, (step, _, _) in tasks.items():
            background.add(name, step)
        background.attempt("start partitions")  # before the first write
        for name, (_, pause, rest) in tasks.items():
            background.repeat(name, pause, rest)

    def faults(self) -> list[str]:
        """The background tasks that fail. The router's own get another try first."""
        self._background.retry_failed()
        for fetching in ("tend reconciler", "collect health"):
            self._background.attempt(fetching)
        tasks = self._background.statuses().items()
        return [f"task {name!r} is failing: {each.last_error}" for name, each in tasks if each.failing]

    def await_merges(self, patience: float) -> None:
        """What a backend knows and the folder does not should be in before the first read."""
        replicas = self._array.replicas.items()
        if diverged := [name for name, replica in replicas if isinstance(replica.remedy, Absorb)]:
            self._array.settle(patience, 0, self._engine.show, diverged)

    def sync(self, timeout: float | None) -> None:
        grace = _SYNC_GRACE_SECONDS if timeout is None else timeout
        refuse_if_behind(self._array.settle(timeout, grace, self._engine.show), "has not caught up")

    def compact(self) -> None:
        self._engine.show(Progress("erasing forgotten memories", 0, 1))
        self._background.run("erase")
        with self._journal.lock:
            for replica in self._array.replicas.values():
                replica.uncompacted = True
        behind = self._array.settle(None, GRACE_SECONDS, self._engine.show)
        self._erasure.finish()
        self._journal.flush(everything=True)
        self.trim_log(seal=True)
        refuse_if_behind(behind, "will be erased when it returns")

    def unload(self, namespace: str) -> None:
        self._engine.partitions.unload(namespace, _DRAIN_SECONDS)

    def leave(self) -> None:
        """For when no handle is left: the program may end now, and take the actors with it."""
        self._background.attempt("erase")
        self._background.once("drain", self._drain)

    def put_away(self) -> None:
        """The last steps of a store that stops. The next router makes up for any that fails."""
        self.leave()
        self._background.once("flush the rest", partial(self._journal.flush, everything=True))
        self._background.once("save indexes", partial(self._engine.partitions.checkpoint, _DRAIN_SECONDS))
        self._background.once("seal log", partial(self.trim_log, seal=True))
        self._background.attempt("note audits")
        self._background.attempt("collect health")

    def trim_log(self, seal: bool) -> None:
        with self._journal.lock:
            homeless = self._array.plan.without_durable_home()
        self._journal.restock_log(homeless)
        self._journal.trim_log(self._engine.durably_held, seal)

    def _drain(self) -> None:
        """Brings the backends up to date, for a bounded time, if anything was written or erased."""
        size, is_erasing = self._engine.size(), bool(self._erasure.unerased())
        if size > self._drained or is_erasing:
            audited = is_erasing or size <= QUICK_AUDIT_EVENTS  # an audit finds what must be erased
            self._array.settle(_DRAIN_SECONDS, 0, self._engine.show, audited=audited)
            self._drained = size
        self._erasure.finish()
