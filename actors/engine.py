"""A running store, inside the router: wires the parts together, and answers the everyday calls."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from longhold.actors import opening
from longhold.actors.array import Order, StorageArray
from longhold.actors.crew import Crew
from longhold.actors.followers import Followers
from longhold.actors.hello import Hello
from longhold.actors.runtime import Gone, Hold
from longhold.actors.seats import Seats
from longhold.actors.writer import Writer
from longhold.adapters import settings_file, staging
from longhold.adapters.pieces import Changes
from longhold.domain import times
from longhold.domain.chores import Chore, Probe
from longhold.domain.commands import Command
from longhold.domain.errors import LongholdError, WriteFailed
from longhold.domain.events import Events
from longhold.domain.layout import Layout
from longhold.domain.ragged import Array
from longhold.domain.reconciliation import BATCH_BYTES
from longhold.domain.reports import Progress
from longhold.domain.settings import Settings


class Engine:
    def __init__(
        self, crew: Crew, folder: Path, hold: Hold, hello: Hello, show: Callable[[Progress], None]
    ) -> None:
        self.crew, self.folder, self.hold, self.show = crew, folder, hold, show
        staging.finish_switch(folder)
        saved = opening.find_settings(folder, hello)
        asked = saved.completed(hello.asked) if saved else {}
        self.settings = settings = saved.changed(asked) if saved else opening.new_settings(hello)
        followers = Followers(crew, folder, settings.store_id, hello.credentials)
        followers.urls |= settings.backends
        probes = opening.probe_all(followers)
        if not saved:
            opening.create(folder, settings, probes)
        self.journal, self.repairs = opening.recover(folder, settings, followers, probes, show)
        if saved and saved.differences(asked):
            settings_file.write_settings(folder, settings)
        self.array = StorageArray(self.journal, followers, settings)
        for name, outcome in probes.items():
            self.array.report(name, Probe(0), outcome)
        self.seats = Seats(crew, self.journal, settings)
        self.writer = Writer(
            self.journal, self.array, self.seats, hold, settings.dimensions, self._set_dimensions
        )

    def write(self, id: int, command: Command, retried: bool, with_events: bool) -> Events | int:
        events = self.writer.write(id, command, retried)
        return events if with_events else len(events)

    def get(self, key: bytes) -> Events | None:
        with self.journal.lock:
            standing = self.journal.ledger.standing(key)
        if standing.exists:
            event = self.array.read(standing.number)
            [head] = event.head
            if not (head["forgotten"] or head["superseded"] or head["expires_at"] <= times.now()):
                return event
        return None

    def history(self, key: bytes) -> Events:
        with self.journal.lock:
            return self.journal.read(self.journal.ledger.history(key))

    def page(self, numbers: Array) -> tuple[Events, int]:
        """Those of the first few events that are not forgotten, and how many it looked at."""
        ledger = self.journal.ledger
        with self.journal.lock:
            numbers = ledger.fitting(numbers, BATCH_BYTES)
            remembered = numbers[ledger.remembered(numbers)]
        events = self.journal.read(remembered)
        return events.where(~events.head["forgotten"]), len(numbers)

    def size(self) -> int:
        return self.journal.ledger.size

    def layout(self, known: int) -> tuple[Layout, int]:
        """The map without the first `known` frozen partitions, and the last event."""
        journal = self.journal
        with journal.lock:
            frozen = journal.summaries[known : journal.marks.active]
            return Layout(journal.marks, frozen, journal.archive.capacity, self.seats.count), self.size()

    def seat(self, number: int, dead: str | None) -> str:
        """The address of a partition actor. A client names the one that it has seen die."""
        if dead:
            self.crew.dismiss(dead)
        return self.seats.member(number).address

    def changes(self, partition: int, since: int) -> Changes:
        return self.journal.changes(partition, since, self.seats.fading)

    def durably_held(self) -> Array:
        """By event number, whether a backend that keeps its data has it."""
        with self.journal.lock:
            return self.array.plan.durably_held()

    def next_order(self, name: str) -> Order | None:
        return self.array.next_order(name)

    def report(self, name: str, chore: Chore, outcome: Any) -> None:
        self.array.report(name, chore, outcome)

    def dismiss(self, address: str) -> None:
        self.crew.dismiss(address)

    def reopen(self) -> None:
        """Ends this router. The next one repairs the folder as it opens it.

        It takes no lock: a write or an erasure may be waiting for the partition's actor that calls this.
        """
        self.writer.refusal = self.writer.refusal or Gone("the store's files need repair")
        raise self.writer.refusal

    def save(self, settings: Settings) -> None:
        """No write may be under way."""
        try:
            settings_file.write_settings(self.folder, settings)
        except OSError as error:
            raise WriteFailed(f"cannot save the settings in {self.folder}: {error.strerror}") from error
        self.settings = settings

    def keep_probe(self, probe: str) -> str | None:
        """Saves what the embedder gave for the probe text, unless one is saved. Returns the saved one."""
        with self.writer.turn:
            if self.settings.probe is None and not self.writer.refusal:
                self._describe(replace(self.settings, probe=probe))
            return self.settings.probe

    def end_convergence(self) -> None:
        """For the next router only: this one must not begin to drop what it has just copied."""
        settings_file.write_settings(self.folder, replace(self.settings, converging=False))

    def is_as_left(self) -> bool:
        """Whether no one has changed the folder behind our back, as when a backup is put in its place."""
        return self.hold.is_current() and self.are_settings_saved() and self.journal.is_untouched()

    def are_settings_saved(self) -> bool:
        """Whether the settings file still says what this router runs with."""
        with suppress(LongholdError, OSError):
            return settings_file.read_settings(self.folder) == self.settings
        return False

    def close(self) -> None:
        self.array.close()
        self.crew.disband()
        self.journal.close()
        self.hold.release()

    def _set_dimensions(self, dimensions: int) -> None:
        self._describe(replace(self.settings, dimensions=dimensions))

    def _describe(self, settings: Settings) -> None:
        """Saves the settings, and has the backends' manifests follow."""
        self.save(settings)
        with self.journal.lock:
            self.array.plan.describe(self.settings)
