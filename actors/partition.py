"""A partition actor. It holds the active partition or a frozen one; with a single actor, one of each."""

from typing import Any

from longhold.actors.runtime import Runtime
from longhold.adapters.partition.partition import Partition
from longhold.adapters.partition.search import Search
from longhold.adapters.pieces import Changes
from longhold.domain.events import Events
from longhold.domain.layout import Marks
from longhold.domain.queries import Scope

_NO_EVENTS = Events.empty()
_DEFERRED_ROWS = 32
_PULLS = 3  # the router may replace a file between naming it and our mapping it


class PartitionHost:
    def __init__(self, runtime: Runtime, router: str) -> None:
        self._router = runtime.find(router)
        self._open: dict[int, Partition] = {}
        self._users: dict[int, set[str]] = {}  # the namespaces that have been asked for
        self._marks = Marks(0, 0)
        self._last: Changes | None = None
        self._deferred: list[Changes] = []

    def search(
        self, number: int, at: int | None, scope: Scope, method: str, arguments: tuple[Any, ...]
    ) -> tuple[Marks, int, Any]:
        """Answers as of event `at`, or as the active partition with all that has been acknowledged."""
        self._catch_up()
        if at is None and number < self._marks.active:
            return self._marks, 0, None
        partition = self._open.get(number)
        if partition is None or (at or 0) > partition.position:
            partition = self._pull(number)
        self._users[number].update(scope.namespaces or ())
        at = partition.position if at is None else at
        return self._marks, at, getattr(Search(partition, scope, at), method)(*arguments)

    def advance(self, changes: Changes) -> None:
        """Small writes are indexed together, and at the latest before the next question."""
        last, self._last = self._last, changes._replace(tail=_NO_EVENTS)
        is_small = changes.through - changes.since + len(self._deferred) <= _DEFERRED_ROWS
        if last and is_small and changes.only_adds_to(last):
            self._deferred.append(changes)
        else:
            self._catch_up()
            self._advance(changes)

    def reindex(self, erased: list[int], own: list[int]) -> None:
        """Leaves no erased word in the saved index of its own partitions, and lets go of the others."""
        self._catch_up()
        for number in set(erased) & self._open.keys() - set(own):
            self._close(number)
        for number in own:
            self._pull(number, check_index=True).finish_saving()

    def checkpoint(self) -> None:
        self._catch_up()
        for partition in self._open.values():
            partition.checkpoint()

    def unload(self, namespace: str, holding_it: list[int]) -> list[int]:
        for number in set(holding_it) & self._open.keys() - {self._marks.active}:
            self._users[number].discard(namespace)
            if not self._users[number]:
                self._close(number)
        return self.opened()

    def opened(self) -> list[int]:
        return list(self._open)

    def _catch_up(self) -> None:
        if deferred := self._deferred:
            tail = Events.concat([each.tail for each in deferred])
            self._advance(deferred[-1]._replace(since=deferred[0].since, tail=tail))
            self._deferred = []

    def _advance(self, changes: Changes) -> None:
        partition = self._open.get(changes.partition)
        if partition is None and changes.partition < changes.marks.active:
            self._marks = max(self._marks, changes.marks)
            return
        try:
            if changes.since <= (partition.position if partition else 0):
                self._apply(changes)
                return
        except FileNotFoundError:
            pass
        self._pull(changes.partition)

    def _pull(self, number: int, check_index: bool = False, attempts: int = _PULLS) -> Partition:
        since = self._open[number].position if number in self._open else 0
        changes = self._router.submit("ask", "changes", (number, since), urgent=True).result(None)
        try:
            return self._apply(changes, check_index)
        except FileNotFoundError:
            if attempts > 1:
                return self._pull(number, check_index, attempts - 1)
            self._router.submit("ask", "reopen", (), urgent=True).result(None)
            raise

    def _apply(self, changes: Changes, check_index: bool = False) -> Partition:
        number = changes.partition
        if number in self._open:
            self._open[number].advance(changes, check_index)
        else:
            for other in self._open.keys() - {changes.marks.active}:
                self._close(other)
            self._open[number], self._users[number] = Partition(changes), set()
        self._marks = max(self._marks, changes.marks)
        return self._open[number]

    def _close(self, number: int) -> None:
        self._open.pop(number).close()
        del self._users[number]
