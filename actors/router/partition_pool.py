"""The partition actors, as the router reaches them. Each has a numbered slot."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from longhold.actors.protocols import PartitionCalls
from longhold.actors.router.supervisor import PARTITION, Member, Supervisor
from longhold.actors.runtime.calls import Call, Request, request
from longhold.actors.runtime.protocol import Gone, Repairing
from longhold.adapters.files import remove_unfinished
from longhold.adapters.storage.journal import Journal
from longhold.domain.config.settings import Settings
from longhold.domain.errors import Unavailable
from longhold.domain.model.labels import name_hash
from longhold.domain.query.layout import home_slot

_PATIENCE_SECONDS = 600.0  # opening a large partition may have to index it
_ATTEMPTS = 5


class Sent(NamedTuple):
    """A call that is on its way, and what it takes to send it again."""

    slot: int
    request: Request[PartitionCalls, Any]
    member: Member[PartitionCalls]
    call: Call[Any]


class PartitionPool:
    """Sends writes and erasures to the partitions' actors, and replaces any that fails on one."""

    def __init__(self, supervisor: Supervisor, journal: Journal, settings: Settings) -> None:
        self.count = settings.max_open_partitions
        self.fading = settings.make_fading()
        self._supervisor, self._journal = supervisor, journal

    def member(self, slot: int) -> Member[PartitionCalls]:
        return self._supervisor.member(
            PARTITION, str(slot), self._supervisor.runtime, self._supervisor.router
        )

    def push(self, before: int) -> list[Sent]:
        """Sends what followed event `before` to the active partition, and to its predecessor."""
        journal = self._journal
        was, active = journal.archive.partition_of(before), journal.marks.active
        requests = []
        for partition in sorted({was, active}):
            changes = journal.changes(partition, before if partition == was else 0, self.fading)
            requests.append(
                self._send(
                    home_slot(partition, partition, self.count), request(PartitionCalls.advance, changes)
                )
            )
        return requests

    def confirm(self, sent: Sent, attempts: int = _ATTEMPTS) -> Any:
        """One that has died is replaced, and asked again."""
        try:
            return sent.call.result(_PATIENCE_SECONDS)
        except Exception as error:
            # It must not go on answering without what it was sent.
            self._supervisor.dismiss(sent.member.address)
            if isinstance(error, Repairing):
                raise
            if attempts == 1:
                raise Unavailable(f"a partition's actor keeps failing: {error}") from error
        return self.confirm(self._send(sent.slot, sent.request), attempts - 1)

    def prepare(self) -> None:
        """Starts the active partition's actor, and its successor's early, so that a roll pauses no one."""
        archive, active = self._journal.archive, self._journal.marks.active
        soon = archive.partition_of(archive.size + archive.capacity // 2)
        for partition in (active, soon):
            if str(slot := home_slot(partition, partition, self.count)) not in self._supervisor.running(
                PARTITION
            ):
                member = self.member(slot)
                if partition == active:
                    member.actor.submit(PartitionCalls.advance, self._journal.changes(active, 0, self.fading))

    def reindex(self, partitions: list[int]) -> None:
        active = self._journal.marks.active
        for slot in self._running():
            own = [active] if active in partitions and slot == self._active_slot else []
            self.confirm(self._send(slot, request(PartitionCalls.reindex, partitions, own)))
        for partition in set(partitions) - {active}:
            self.confirm(
                self._send(
                    home_slot(partition, active, self.count), request(PartitionCalls.reindex, [], [partition])
                )
            )
        with self._journal.changing_files():  # an actor that was killed while it saved has left words there
            remove_unfinished(self._journal.archive.folder)

    def checkpoint(self, patience: float) -> None:
        self._ask_all(request(PartitionCalls.checkpoint), patience)

    def unload(self, namespace: str, patience: float) -> None:
        hashed = name_hash(namespace)
        holding = [number for number, each in enumerate(self._journal.summaries) if hashed in each.namespaces]
        for slot, left in self._ask_all(request(PartitionCalls.unload, namespace, holding), patience).items():
            if not left and slot < self._active_slot:
                self._supervisor.dismiss(self.member(slot).address)

    def opened(self, patience: float) -> set[int]:
        return {
            number
            for held in self._ask_all(request(PartitionCalls.opened), patience).values()
            for number in held
        }

    @property
    def _active_slot(self) -> int:
        active = self._journal.marks.active
        return home_slot(active, active, self.count)

    def _running(self) -> set[int]:
        return {*map(int, self._supervisor.running(PARTITION)), self._active_slot}

    def _send(self, slot: int, call: Request[PartitionCalls, Any]) -> Sent:
        member = self.member(slot)
        return Sent(slot, call, member, member.actor.send(call))

    def _ask_all[T](self, call: Request[PartitionCalls, T], patience: float) -> dict[int, T]:
        """Those that answer in time."""
        answers, deadline = {}, time.monotonic() + patience
        for sent in [self._send(slot, call) for slot in self._running()]:
            with suppress(TimeoutError):
                try:
                    answers[sent.slot] = sent.call.result(max(deadline - time.monotonic(), 0))
                except Gone:
                    self._supervisor.dismiss(sent.member.address)
        return answers
