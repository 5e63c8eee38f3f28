"""The reconciler actor: a thread for each backend does the chores that the router's plan gives it."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from longhold.actors.array import Order
from longhold.actors.followers import silence
from longhold.actors.runtime import Actor, Gone, Runtime
from longhold.domain.budget import SPAN_SECONDS
from longhold.domain.chores import Absorb, Compact
from longhold.domain.commands import Merge, new_command_id
from longhold.domain.errors import LongholdError
from longhold.domain.events import Events
from longhold.domain.health import TaskHealth
from longhold.domain.reports import TaskStatus

_COMPACT_SECONDS = 3600.0
_ABSORB_EVENTS = 1024


class Reconciler:
    def __init__(self, runtime: Runtime, router: str) -> None:
        self._runtime = runtime
        self._router = runtime.find(router)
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

    def _run(self, name: str, health: TaskHealth) -> None:
        """An error ends the thread, and the next `tend` starts another."""
        actors: dict[str, Actor] = {}
        try:
            while self._health.get(name) is health:
                if order := self._ask("next_order", name):
                    self._ask("report", name, order.chore, self._outcome_of(order, actors))
                health.succeed()
        except Exception as error:
            health.fail(error)

    def _outcome_of(self, order: Order, actors: dict[str, Actor]) -> Any:
        """`actors` keeps the backend's actor from one chore to the next."""
        try:
            if order.address not in actors:
                actors.clear()
                actors[order.address] = self._runtime.find(order.address)
            return self._carry_out(order, actors[order.address])
        except LongholdError as error:
            return error
        except (Gone, TimeoutError) as error:
            self._ask("dismiss", order.address)
            return silence(order.patience) if isinstance(error, TimeoutError) else Gone("its actor died")

    def _carry_out(self, order: Order, backend: Actor) -> Any:
        if not isinstance(order.chore, Absorb):
            patience = _COMPACT_SECONDS if isinstance(order.chore, Compact) else order.patience
            return backend.submit(order.method, *order.arguments).result(patience)
        session, last = order.arguments
        absorb(
            lambda *span: backend.submit("query", session, *span).result(SPAN_SECONDS),
            last,
            lambda merge: self._ask("write", new_command_id(), merge, False, False),
        )
        return None

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._router.submit("ask", method, arguments, urgent=True).result(None)


def absorb(query: Callable[[int, int], Events], last: int, write: Callable[[Merge], Any]) -> None:
    """Merges another history into the store's. Doing it twice changes nothing."""
    for events in batches_of(query, last):
        write(Merge(events))


def batches_of(query: Callable[[int, int], Events], last: int) -> Iterator[Events]:
    for first in range(1, last + 1, _ABSORB_EVENTS):
        if len(events := query(first, min(first + _ABSORB_EVENTS - 1, last))):
            yield events
