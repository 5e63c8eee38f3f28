"""A partition actor. It holds the active partition or a frozen one; with a single actor, one of each."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, NamedTuple, cast

from longhold.actors.protocols import PartitionCalls, RouterCalls
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.protocol import Gone, Repairing, Runtime
from longhold.adapters.partition.indexing.segments import UnsoundIndex
from longhold.adapters.partition.partition import Partition
from longhold.adapters.partition.search import Search
from longhold.adapters.partition.steps import take_turn
from longhold.adapters.storage.arrow_files import Unsound
from longhold.adapters.storage.event_files import Changes
from longhold.domain.history.events import Events
from longhold.domain.query.layout import Marks
from longhold.domain.query.queries import Scope, Unfinished
from longhold.domain.query.searches import Steps
from longhold.domain.reports import TaskStatus

_NO_EVENTS = Events.empty()
_DEFERRED_ROWS = 32
_PULLS = 3  # the router may replace a file between naming it and our mapping it
_ABANDONED_SECONDS = 30.0
Answer = tuple[Marks, int, Any]


class _Read(NamedTuple):
    partition: Partition
    steps: Steps[Answer]
    paused_at: float = 0.0


def _repairing[Method: Callable[..., Any]](method: Method) -> Method:
    """Drops all that came from a damaged file. An index is made again here, and events by the next router."""

    @wraps(method)
    def guarded(host: PartitionHost, *arguments: Any) -> Any:
        try:
            try:
                return method(host, *arguments)
            except UnsoundIndex:
                host.close()
                return method(host, *arguments)
        except (Unsound, UnsoundIndex) as error:
            host.close()
            with suppress(Gone):
                host._router.submit(RouterCalls.reopen).result(None)
            raise Repairing(f"a partition is being repaired: {error}") from None

    return cast(Method, guarded)


class PartitionHost(PartitionCalls):
    """It takes one call at a time, and asks the router for whatever it has missed."""

    def __init__(self, runtime: Runtime, router: str) -> None:
        self._router = Actor[RouterCalls](runtime.find(router))
        self._open: dict[int, Partition] = {}
        self._users: dict[int, set[str]] = {}  # the namespaces that have been asked for
        self._marks = Marks(0, 0)
        self._last: Changes | None = None
        self._deferred: list[Changes] = []
        self._paused: dict[int, _Read] = {}  # by ticket
        self._saves: dict[int, TaskStatus] = {}  # of closed partitions

    @_repairing
    def search(
        self, number: int, at: int | None, scope: Scope, method: str, arguments: tuple[Any, ...], room: int
    ) -> Answer | Unfinished:
        """Answers as of event `at`, or as the active partition with all that has been acknowledged."""
        self._catch_up()
        if at is None and number < self._marks.active:
            return self._marks, 0, None
        partition = self._open.get(number)
        if partition is None or (at or 0) > partition.position:
            partition = self._pull(number)
        self._users[number].update(scope.namespaces or ())
        at = partition.position if at is None else at
        marks = self._marks

        def steps() -> Steps[Answer]:
            return marks, at, (yield from Search(partition, scope, at, room).answer(method, arguments))

        return self._take_turn(_Read(partition, steps()))

    @_repairing
    def resume(self, ticket: int) -> Answer | Unfinished:
        """Gives an unfinished search its next turn."""
        read = self._paused.pop(ticket, None)
        return self._take_turn(read) if read else Unfinished(None)

    @_repairing
    def advance(self, changes: Changes) -> None:
        """Small writes are indexed together, and at the latest before the next question."""
        last, self._last = self._last, changes._replace(tail=_NO_EVENTS)
        is_small = changes.through - changes.since + len(self._deferred) <= _DEFERRED_ROWS
        if last and is_small and changes.only_adds_to(last):
            self._deferred.append(changes)
        else:
            self._catch_up()
            self._advance(changes)

    @_repairing
    def reindex(self, erased: list[int], own: list[int]) -> None:
        """Leaves no erased word in the saved index of its own partitions, and lets go of the others."""
        self._catch_up()
        for number in set(erased) & self._open.keys() - set(own):
            self._close(number)
        for number in own:
            self._pull(number, check_index=True).remove_other_indexes()

    @_repairing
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

    @_repairing
    def tasks(self) -> dict[str, TaskStatus]:
        """How the background work is going. The router keeps asking, so this also tidies up."""
        oldest = time.monotonic() - _ABANDONED_SECONDS
        self._paused = {ticket: read for ticket, read in self._paused.items() if read.paused_at > oldest}
        tasks = {f"save index {number}": status for number, status in self._saves.items()}
        for number, partition in self._open.items():
            partition.tend()
            tasks[f"save index {number}"] = partition.saver.health.status
            if partition.graph and partition.graph.preparing:
                tasks[f"build graph {number}"] = partition.graph.health.status
        return tasks

    def _take_turn(self, read: _Read) -> Answer | Unfinished:
        read.partition.check()
        try:
            answer = take_turn(read.steps)
        finally:
            read.partition.check()
        if answer:
            return answer
        self._paused[ticket := secrets.randbits(63)] = read._replace(paused_at=time.monotonic())
        return Unfinished(ticket)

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
        changes = self._router.submit(RouterCalls.changes, number, since).result(None)
        try:
            return self._apply(changes, check_index)
        except FileNotFoundError as error:
            if attempts > 1:
                return self._pull(number, check_index, attempts - 1)
            raise Unsound(error) from None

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
        (partition := self._open.pop(number)).close()
        del self._users[number]
        self._saves[number] = partition.saver.health.status

    def close(self) -> None:
        self._paused.clear()
        for number in list(self._open):
            self._close(number)
