"""The reconciler actor: a thread for each backend does the operations that the router's plan gives it."""

import threading
from typing import Any

from longhold.actors.protocols import BackendCalls, Order, ReconcilerCalls, RouterCalls
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.protocol import Gone, Runtime
from longhold.domain.errors import LongholdError
from longhold.domain.health import TaskHealth
from longhold.domain.history.absorbing import absorb
from longhold.domain.replication.budget import SPAN_SECONDS, silence
from longhold.domain.replication.operations import Absorb, Compact
from longhold.domain.reports import TaskStatus

_COMPACT_SECONDS = 3600.0


class Reconciler(ReconcilerCalls):
    """It keeps no state that matters: the plan is the router's."""

    def __init__(self, runtime: Runtime, router: str) -> None:
        self._runtime = runtime
        self._router = Actor[RouterCalls](runtime.find(router))
        self._threads: dict[str, threading.Thread] = {}
        self._health: dict[str, TaskHealth] = {}  # by backend

    def tend(self, names: list[str]) -> dict[str, TaskStatus]:
        """Starts a thread for each backend that has none, and tells how they fare. It is repeated."""
        self._health = {name: self._health.get(name) or TaskHealth() for name in names}
        for name, health in self._health.items():
            if name not in self._threads or not self._threads[name].is_alive():
                self._threads[name] = threading.Thread(target=self._run, args=(name, health), daemon=True)
                self._threads[name].start()
        return {name: health.status for name, health in self._health.items()}

    def close(self) -> None:
        """Its threads end after their operations. They write nothing themselves."""
        self._health = {}

    def _run(self, name: str, health: TaskHealth) -> None:
        """An error ends the thread, and the next `tend` starts another."""
        actors: dict[str, Actor[BackendCalls]] = {}
        try:
            while self._health.get(name) is health:
                if order := self._router.submit(RouterCalls.next_order, name).result(None):
                    outcome = self._outcome_of(order, actors)
                    self._router.submit(RouterCalls.report, name, order.operation, outcome).result(None)
                health.succeed()
        except Exception as error:
            health.fail(error)

    def _outcome_of(self, order: Order, actors: dict[str, Actor[BackendCalls]]) -> Any:
        """`actors` keeps the backend's actor from one operation to the next."""
        try:
            if order.address not in actors:
                actors.clear()
                actors[order.address] = Actor(self._runtime.find(order.address))
            return self._carry_out(order, actors[order.address])
        except LongholdError as error:
            return error
        except (Gone, TimeoutError) as error:
            self._router.submit(RouterCalls.dismiss, order.address).result(None)
            return silence(order.patience) if isinstance(error, TimeoutError) else Gone("its actor died")

    def _carry_out(self, order: Order, backend: Actor[BackendCalls]) -> Any:
        if not isinstance(order.operation, Absorb):
            patience = _COMPACT_SECONDS if isinstance(order.operation, Compact) else order.patience
            return backend.send(order.call).result(patience)
        session, _, last = order.call.arguments
        absorb(
            lambda first, last: backend.submit(BackendCalls.query, session, first, last).result(SPAN_SECONDS),
            last,
            lambda merge: self._router.submit(RouterCalls.merge, merge).result(None),
        )
        return None
