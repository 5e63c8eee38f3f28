"""The partition actors, as the router reaches them. Each has a numbered seat."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from longhold.actors.crew import Crew, Member
from longhold.actors.runtime import Call, Gone, Repairing
from longhold.adapters.files import remove_unfinished
from longhold.adapters.journal import Journal
from longhold.domain.errors import Unavailable
from longhold.domain.labels import name_hash
from longhold.domain.layout import home_seat
from longhold.domain.settings import Settings

_PATIENCE_SECONDS = 600.0  # opening a large partition may have to index it
_ATTEMPTS = 5


class Request(NamedTuple):
    seat: int
    message: tuple[Any, ...]
    member: Member
    call: Call


class Seats:
    def __init__(self, crew: Crew, journal: Journal, settings: Settings) -> None:
        self.count = settings.max_open_partitions
        self.fading = settings.make_fading()
        self._crew, self._journal = crew, journal

    def member(self, seat: int) -> Member:
        return self._crew.member("partition", str(seat), self._crew.runtime, self._crew.router)

    def push(self, before: int) -> list[Request]:
        """Sends what followed event `before` to the active partition, and to its predecessor."""
        journal = self._journal
        was, active = journal.archive.partition_of(before), journal.marks.active
        requests = []
        for partition in sorted({was, active}):
            changes = journal.changes(partition, before if partition == was else 0, self.fading)
            requests.append(self._send(home_seat(partition, partition, self.count), "advance", changes))
        return requests

    def confirm(self, request: Request, attempts: int = _ATTEMPTS) -> Any:
        """One that has died is replaced, and asked again."""
        try:
            return request.call.result(_PATIENCE_SECONDS)
        except Exception as error:
            # It must not go on answering without what it was sent.
            self._crew.dismiss(request.member.address)
            if isinstance(error, Repairing):
                raise
            if attempts == 1:
                raise Unavailable(f"a partition's actor keeps failing: {error}") from error
        return self.confirm(self._send(request.seat, *request.message), attempts - 1)

    def prepare(self) -> None:
        """Starts the active partition's actor, and its successor's early, so that a roll pauses no one."""
        archive, active = self._journal.archive, self._journal.marks.active
        soon = archive.partition_of(archive.size + archive.capacity // 2)
        for partition in (active, soon):
            if str(seat := home_seat(partition, partition, self.count)) not in self._crew.running(
                "partition"
            ):
                member = self.member(seat)
                if partition == active:
                    member.actor.submit("advance", self._journal.changes(active, 0, self.fading))

    def reindex(self, partitions: list[int]) -> None:
        active = self._journal.marks.active
        for seat in self._running():
            own = [active] if active in partitions and seat == self._active_seat else []
            self.confirm(self._send(seat, "reindex", partitions, own))
        for partition in set(partitions) - {active}:
            self.confirm(self._send(home_seat(partition, active, self.count), "reindex", [], [partition]))
        with self._journal.changing_files():  # an actor that was killed while it saved has left words there
            remove_unfinished(self._journal.archive.folder)

    def checkpoint(self, patience: float) -> None:
        self._ask_all("checkpoint", patience=patience)

    def unload(self, namespace: str, patience: float) -> None:
        hashed = name_hash(namespace)
        holding = [number for number, each in enumerate(self._journal.summaries) if hashed in each.namespaces]
        for seat, left in self._ask_all("unload", namespace, holding, patience=patience).items():
            if not left and seat < self._active_seat:
                self._crew.dismiss(self.member(seat).address)

    def opened(self, patience: float) -> set[int]:
        return {number for held in self._ask_all("opened", patience=patience).values() for number in held}

    @property
    def _active_seat(self) -> int:
        active = self._journal.marks.active
        return home_seat(active, active, self.count)

    def _running(self) -> set[int]:
        return {*map(int, self._crew.running("partition")), self._active_seat}

    def _send(self, seat: int, *message: Any) -> Request:
        member = self.member(seat)
        return Request(seat, message, member, member.actor.submit(*message))

    def _ask_all(self, *message: Any, patience: float) -> dict[int, Any]:
        """Those that answer in time."""
        answers, deadline = {}, time.monotonic() + patience
        for request in [self._send(seat, *message) for seat in self._running()]:
            with suppress(TimeoutError):
                try:
                    answers[request.seat] = request.call.result(max(deadline - time.monotonic(), 0))
                except Gone:
                    self._crew.dismiss(request.member.address)
        return answers
