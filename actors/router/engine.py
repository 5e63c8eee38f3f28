"""A running store, inside the router: wires the parts together, and answers the everyday calls."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from longhold.actors.handshake import Handshake
from longhold.actors.protocols import EngineCalls, Order
from longhold.actors.router import startup
from longhold.actors.router.array import StorageArray
from longhold.actors.router.audits import AuditNotes
from longhold.actors.router.backend_pool import BackendPool
from longhold.actors.router.partition_pool import PartitionPool
from longhold.actors.router.supervisor import Supervisor
from longhold.actors.router.writer import Writer
from longhold.actors.runtime.hold import Hold
from longhold.actors.runtime.protocol import Gone
from longhold.adapters.storage import settings_file, staging
from longhold.adapters.storage.event_files import Changes
from longhold.domain.config.settings import Settings
from longhold.domain.errors import LongholdError, WriteFailed
from longhold.domain.history.commands import Command, Merge, new_command_id
from longhold.domain.history.events import Events
from longhold.domain.history.lineage import history_of
from longhold.domain.model import times
from longhold.domain.query.layout import Layout
from longhold.domain.ragged import Array
from longhold.domain.replication.operations import Mend, Operation, Probe
from longhold.domain.replication.reconciliation import BATCH_BYTES
from longhold.domain.reports import Progress


class Engine(EngineCalls):
    """Holds the journal, the backends, the partitions and the writer of one open store.

    Making one recovers the history from whichever copies are left.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        folder: Path,
        hold: Hold,
        handshake: Handshake,
        show: Callable[[Progress], None],
    ) -> None:
        self.supervisor, self.folder, self.hold, self.show = supervisor, folder, hold, show
        staging.finish_switch(folder)
        saved = startup.find_settings(folder, handshake)
        asked = saved.completed(handshake.asked) if saved else {}
        self.settings = settings = saved.changed(asked) if saved else startup.new_settings(handshake)
        backend_pool = BackendPool(supervisor, folder, settings.store_id, handshake.credentials)
        backend_pool.urls |= settings.backends
        probes = startup.probe_all(backend_pool)
        if not saved:
            startup.create(folder, settings, probes)
        self.journal, self.repairs = startup.recover(folder, settings, backend_pool, probes, show)
        if saved and saved.differences(asked):
            settings_file.write_settings(folder, settings)
        self.array = StorageArray(self.journal, backend_pool, settings)
        self.audits = AuditNotes(folder, self.journal, self.array)
        for name, outcome in probes.items():
            self.array.report(name, Probe(0), outcome)
        self.partitions = PartitionPool(supervisor, self.journal, settings)
        self.writer = Writer(
            self.journal, self.array, self.partitions, hold, settings.dimensions, self._set_dimensions
        )

    def write(self, id: int, command: Command, retried: bool) -> Events:
        return self.writer.write(id, command, retried)

    def write_counting(self, id: int, command: Command, retried: bool) -> int:
        """How many versions it stored."""
        return int((~self.write(id, command, retried).head["forgotten"]).sum())

    def merge(self, command: Merge) -> None:
        self.write(new_command_id(), command, False)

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
            standing = self.journal.ledger.standing(key)
        events = self.journal.read(history_of(self.journal.ledger, standing))
        return Events.empty() if events.head["forgotten"].any() else events  # it was erased meanwhile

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
            return Layout(journal.marks, frozen, journal.archive.capacity, self.partitions.count), self.size()

    def slot(self, number: int, dead: str | None) -> str:
        """The address of a partition actor. A client names the one that it has seen die."""
        if dead:
            self.supervisor.dismiss(dead)
        return self.partitions.member(number).address

    def changes(self, partition: int, since: int) -> Changes:
        return self.journal.changes(partition, since, self.partitions.fading)

    def durably_held(self) -> Array:
        """By event number, whether a backend that keeps its data has it, and not just for a while."""
        with self.journal.lock:
            held = self.array.plan.durably_held()
            held[self.array.plan.without_durable_home()] = False
        return held

    def next_order(self, name: str) -> Order | None:
        order = self.array.next_order(name)
        if order and isinstance(order.operation, Mend) and len(order.operation.drop):
            # What moves to Redis alone must be in the log again before it leaves this backend.
            with self.journal.lock:
                homeless = self.array.plan.without_durable_home()
            self.journal.restock_log(np.intersect1d(order.operation.drop, homeless))
        return order

    def report(self, name: str, operation: Operation, outcome: Any) -> None:
        self.array.report(name, operation, outcome)

    def heartbeat(self, address: str) -> None:
        self.supervisor.hear(address)

    def dismiss(self, address: str) -> None:
        self.supervisor.dismiss(address)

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

    def _set_dimensions(self, dimensions: int) -> None:
        self._describe(replace(self.settings, dimensions=dimensions))

    def _describe(self, settings: Settings) -> None:
        """Saves the settings, and has the backends' manifests follow."""
        self.save(settings)
        with self.journal.lock:
            self.array.plan.describe(self.settings)
