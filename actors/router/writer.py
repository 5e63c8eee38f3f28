"""The write path: commands become events, go on the log, and then to the partitions and the backends."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from longhold.actors.router.array import StorageArray
from longhold.actors.router.partition_pool import PartitionPool
from longhold.actors.runtime.hold import Hold
from longhold.actors.runtime.protocol import Gone
from longhold.adapters.storage.journal import Journal
from longhold.domain.errors import Damaged, LongholdError
from longhold.domain.history.commands import Command
from longhold.domain.history.events import Events
from longhold.domain.history.transaction import Transaction
from longhold.domain.model import times

_GROUP_BYTES = 8 << 20


@dataclass
class _Job:
    id: int
    command: Command
    retried: bool
    outcome: Events | Exception | None = None


class Writer:
    """Commands that arrive during one commit share the next, and with it one fsync."""

    def __init__(
        self, journal: Journal, array: StorageArray, partitions: PartitionPool, hold: Hold,
        dimensions: int | None, save_dimensions: Callable[[int], None],
    ) -> None:  # fmt: skip
        self.turn = threading.RLock()  # whoever holds it keeps writes out
        self.refusal: Exception | None = None  # set once nothing more may be written
        self._journal, self._array, self._partitions, self._hold = journal, array, partitions, hold
        self._dimensions, self._save_dimensions = dimensions, save_dimensions
        self._queue: deque[_Job] = deque()

    def write(self, id: int, command: Command, retried: bool) -> Events:
        self._queue.append(job := _Job(id, command, retried))
        with self.turn:
            while job.outcome is None:
                self._take_turn()
        if isinstance(job.outcome, Exception):
            raise job.outcome
        return job.outcome

    def _take_turn(self) -> None:
        jobs: list[_Job] = []
        try:
            self._commit(jobs)
        except Exception as error:
            for job in jobs:
                job.outcome = error

    def _commit(self, jobs: list[_Job]) -> None:
        journal, size = self._journal, 0
        transaction = Transaction(journal.ledger, journal.archive.read, times.now(), self._dimensions)
        while self._queue and size < _GROUP_BYTES:
            jobs.append(job := self._queue.popleft())
            if self.refusal:
                raise self.refusal
            try:
                job.outcome = transaction.decide(job.id, job.command, job.retried)
                size += job.outcome.nbytes
            except LongholdError as error:
                job.outcome = error
        if transaction.dimensions and not self._dimensions:
            self._save_dimensions(transaction.dimensions)
            self._dimensions = transaction.dimensions
        if len(events := transaction.events):
            self._log(events)
            try:
                self._dispatch(events)
            except Exception as error:
                # They are on the log, so they count. The next router shows them, and answers the retry.
                self.refusal = self.refusal or Gone(f"a write could not be shown: {error}")
                raise self.refusal from error

    def _log(self, events: Events) -> None:
        try:
            self._check_hold()  # so that a router that was replaced writes nothing
            self._journal.log.append(events)
            self._check_hold()  # and acknowledges nothing, if that has only just happened
        except (Damaged, OSError) as error:
            # Only opening the store again can tell what is on disk now.
            self.refusal = Gone(str(error))
            raise self.refusal from None

    def _check_hold(self) -> None:
        if self._hold.has_successor():
            raise Damaged("the store's folder was replaced")

    def _dispatch(self, events: Events) -> None:
        journal, array, before = self._journal, self._array, self._journal.ledger.size
        with journal.lock:
            journal.take_in(events)
            routes = array.plan.placement.route(events)
        pushes = array.push(routes, before)  # first, since a backend has its own fsync to wait for
        requests = self._partitions.push(before)
        while not array.confirm(pushes):
            pushes = array.push(routes, before)  # another may have to stand in
        for request in requests:
            self._partitions.confirm(request)
