"""Keeps the reconciler alive, and brings the router the health of the other actors' background tasks."""

import time
from contextlib import suppress
from datetime import datetime

from longhold.actors.protocols import PartitionCalls, ReconcilerCalls
from longhold.actors.router.background import Background
from longhold.actors.router.engine import Engine
from longhold.actors.router.supervisor import PARTITION, RECONCILER
from longhold.actors.runtime.calls import Call
from longhold.actors.runtime.protocol import Gone
from longhold.domain.errors import Unavailable
from longhold.domain.replication.operations import Probe
from longhold.domain.reports import TaskStatus

_LOOK_SECONDS = 1.0
_RECONCILER_DEATHS = 3  # in a row, after which the backends count as unattended


class Monitor:
    """Its two public methods are background tasks."""

    def __init__(self, engine: Engine, background: Background) -> None:
        self._supervisor, self._array, self._background = engine.supervisor, engine.array, background
        self._deaths = 0
        self._failed_at: dict[str, datetime | None] = {}
        self._asked: dict[str, Call[dict[str, TaskStatus]]] = {}
        self._answers: dict[str, dict[str, TaskStatus]] = {}  # by a partition actor's address
        self._down: set[str] = set()

    def tend_reconciler(self) -> None:
        """Replaces a reconciler that has died or fallen silent. A backend that it neglects is not healthy."""
        member = self._supervisor.member(RECONCILER, "", self._supervisor.runtime, self._supervisor.router)
        try:
            threads = member.actor.submit(ReconcilerCalls.tend, list(self._array.replicas)).result(None)
        except Exception as error:
            self._supervisor.dismiss(member.address)
            self._deaths += 1
            if self._deaths >= _RECONCILER_DEATHS:
                self._fail_backends("the reconciler keeps failing", *self._array.replicas)
            if isinstance(error, Gone):
                raise Unavailable("the reconciler died or fell silent, and is being replaced") from error
            raise
        self._deaths = 0
        self._background.report("reconciler", {f"reconcile {name}": each for name, each in threads.items()})
        for name, status in threads.items():
            if status.failing and status.last_failure != self._failed_at.get(name):
                self._fail_backends(f"its reconciliation failed: {status.last_error}", name)
            self._failed_at[name] = status.last_failure

    def collect_health(self) -> None:
        """Of a partition actor that is busy, its last answer stands."""
        self._log_backends()
        members, deadline = self._supervisor.running(PARTITION).values(), time.monotonic() + _LOOK_SECONDS
        asked = {
            each.address: self._asked.get(each.address) or each.actor.submit(PartitionCalls.tasks)
            for each in members
        }
        self._asked = {}
        self._answers = {address: self._answers.get(address, {}) for address in asked}
        for address, call in asked.items():
            try:
                with suppress(Gone):  # its successor starts afresh
                    self._answers[address] = call.result(max(deadline - time.monotonic(), 0))
            except TimeoutError:
                self._asked[address] = call
        # Two actors may have had one partition open, and then a failure counts.
        tasks = [task for answer in self._answers.values() for task in answer.items()]
        self._background.report("partitions", dict(sorted(tasks, key=lambda task: task[1].failing)))

    def _fail_backends(self, why: str, *names: str) -> None:
        """As a failed probe, so that calls which wait for these backends give up on them."""
        for name in names:
            self._array.report(name, Probe(self._array.plan.round), Unavailable(why))

    def _log_backends(self) -> None:
        """A server's error may quote a row or a password, so only `status()` has it."""
        replicas = self._array.replicas
        down = {name for name, replica in replicas.items() if replica.failures}
        for name in sorted(down - self._down):
            self._background.log.error("backend %r is down: status() has its error", name)
        for name in sorted((self._down - down) & replicas.keys()):
            self._background.log.info("backend %r works again", name)
        self._down = down
