"""What a running store can tell about itself."""

import os
from contextlib import suppress

import numpy as np

from longhold.actors.protocols import InspectorCalls
from longhold.actors.router.background import Background
from longhold.actors.router.engine import Engine
from longhold.actors.router.erasure import Erasure
from longhold.domain.errors import LongholdError
from longhold.domain.history.events import Events
from longhold.domain.history.ledger import Standing
from longhold.domain.history.lineage import Origins, Past, conflicts_of, history_of, origins_of, past_of
from longhold.domain.history.marks import is_seen
from longhold.domain.history.pending import Pending
from longhold.domain.model import times
from longhold.domain.model.memory import Conflict, to_memories
from longhold.domain.model.strength import strength_of
from longhold.domain.ragged import Array
from longhold.domain.replication.reconciliation import BATCH_BYTES
from longhold.domain.reports import ActorStatus, Address, BackendStatus, Inspection, PartitionStatus, Status

_FORKS_AT_ONCE = 1024
_PATIENCE_SECONDS = 5.0
_GLANCE_SECONDS = 1.0  # for an actor that has started, and may be busy or stopped


class Inspector(InspectorCalls):
    """Answers questions about the store. It only reads, and does long work outside the journal's lock."""

    def __init__(self, engine: Engine, background: Background, erasure: Erasure) -> None:
        self._engine, self._journal = engine, engine.journal
        self._background, self._erasure = background, erasure

    def used(self, keys: list[bytes]) -> list[bool]:
        """For each key, whether the store has that memory or has forgotten it."""
        with self._journal.lock:
            return [self._journal.ledger.standing(key).number > 0 for key in keys]

    def first_events(self, keys: list[bytes]) -> list[int]:
        """For each key, the number of the event that first stored it, or 0. A forgotten one keeps it."""
        with self._journal.lock:
            return self._journal.ledger.first_events(keys)

    def unseen(self, keys: list[bytes]) -> list[bytes]:
        """Those of the episodes that are not consolidated. The facts of the others can be found by then."""
        with self._engine.writer.turn:
            history = Pending(self._journal.ledger, self._journal.read, times.now())
            return [key for key in keys if not is_seen(history, key)]

    def pasts(self, keys: list[bytes]) -> dict[bytes, Past]:
        """For those of the keys that the store has used."""
        ledger = self._journal.ledger
        with self._journal.lock:
            standings = {key: ledger.standing(key) for key in set(keys)}
        return {key: past_of(ledger, standing) for key, standing in standings.items() if standing.number}

    def origins(self) -> Origins:
        with self._journal.lock:
            size = self._journal.ledger.size
        return origins_of(self._journal.ledger, size)

    def in_force(self, time: int) -> Array | None:
        """A bit for each event number: whether it was current at `time`. None unless a clock was wrong."""
        with self._journal.lock:
            timeline = self._journal.ledger.timeline(now := times.now())
        return None if timeline is None else np.packbits(timeline.in_force(time, now))

    def inspect(self, key: bytes) -> Inspection | None:
        engine, journal = self._engine, self._journal
        with journal.lock:
            if not (standing := journal.ledger.standing(key)).exists:
                return None
            event = journal.read(np.array([standing.number]))
        history = np.sort(history_of(journal.ledger, standing))
        return Inspection(
            to_memories(event)[0],
            Address(*divmod(standing.number - 1, journal.archive.capacity)),
            float(strength_of(event.head, engine.partitions.fading, times.now())[0]),
            {name: self._version_in(name, history, standing.number) for name in engine.array.replicas},
        )

    def predecessors(self, key: bytes) -> Events:
        """The memories that this one superseded, or as many of them as one batch holds."""
        ledger = self._journal.ledger
        with self._journal.lock:
            numbers = np.array(ledger.links.naming(key), np.int64)
            events = self._journal.read(ledger.fitting(numbers[ledger.remembered(numbers)], BATCH_BYTES))
            current = [ledger.standing(each).number for each in events.head["key"].tolist()]
        return events.where(events.numbers == current)

    def conflicts(self) -> list[Conflict]:
        read = map(self._journal.read, self._sides())
        sides = (to_memories(events) for events in read if not events.head["forgotten"].any())
        return [Conflict(current, others) for current, *others in sides]

    def status(self) -> Status:
        engine, journal = self._engine, self._journal
        router = ActorStatus("router", "", os.getpid(), engine.supervisor.runtime.this_node())
        actors = [router, *engine.supervisor.status(_PATIENCE_SECONDS)]
        opened = engine.partitions.opened(_GLANCE_SECONDS)
        with journal.lock:
            settings, size, active = engine.settings, journal.ledger.size, journal.marks.active
            backends = {
                name: BackendStatus(
                    settings.backends[name],
                    replica.healthy,
                    size - replica.position,
                    bool(replica.manifest and replica.manifest.complete),
                    replica.error,
                )
                for name, replica in engine.array.replicas.items()
                if name in settings.backends
            }
        conflicts = len(self._sides())
        capacity = settings.partition_capacity
        partitions = [
            PartitionStatus(min(capacity, size - number * capacity), number < active, number in opened)
            for number in range(active + 1)
        ]
        return Status(
            settings.store_id, settings.embedder, size, backends, partitions, actors, conflicts,
            settings.converging, self._warnings(backends), self._background.statuses(),
            self._erasure.unerased(),
        )  # fmt: skip

    def _version_in(self, name: str, history: Array, current: int) -> int | None:
        if self._engine.array.replicas[name].connected:
            with suppress(LongholdError):
                for numbers in (np.array([current]), history):
                    if len(events := self._engine.array.retrieve(name, numbers, _PATIENCE_SECONDS)):
                        return int(events.head["version"].max())
        return None

    def _sides(self) -> list[Array]:
        """The versions in each conflict, with the current one first."""
        journal, ledger = self._journal, self._journal.ledger
        standings: dict[bytes, Standing] = {}
        with journal.lock:
            forks = ledger.forks()
        for start in range(0, len(forks), _FORKS_AT_ONCE):
            keys = journal.read(forks[start : start + _FORKS_AT_ONCE]).head["key"].tolist()
            with journal.lock:
                for key in keys:
                    if key not in standings:
                        standings[key] = ledger.standing(key)
        return conflicts_of(ledger, list(standings.values()))

    def _warnings(self, backends: dict[str, BackendStatus]) -> list[str]:
        warnings = [f"repaired on opening: {repair}" for repair in self._engine.repairs]
        for name, replica in self._engine.array.replicas.items():
            if replica.mended:
                warnings.append(f"backend {name!r} had to be mended from the other copies: {replica.mended}")
        for name, task in self._background.statuses().items():
            if task.failing:
                warnings.append(f"background task {name!r} is failing")
        if not any(backend.healthy for backend in backends.values()):
            warnings.append("every backend is down: writes go to the log and the partitions only")
        if not any(self._is_elsewhere(backend.url) for backend in backends.values()):
            warnings.append(
                "every copy is on the folder's disk: attach a backend elsewhere to survive its loss"
            )
        return warnings

    def _is_elsewhere(self, url: str) -> bool:
        folder, place = self._engine.folder, url.partition(":")[2]
        if "${" in url or (place.startswith("//") and not place.startswith("///")):
            return True
        try:
            return (folder / place).stat().st_dev != folder.stat().st_dev
        except OSError:
            return False
