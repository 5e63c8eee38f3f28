"""Decides what each backend must do next to become a true copy, and learns from how it went."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

import numpy as np

from longhold.domain.config.probes import probes_agree
from longhold.domain.config.settings import Settings
from longhold.domain.errors import Held
from longhold.domain.history.ledger import Ledger
from longhold.domain.ports import Manifest
from longhold.domain.ragged import Array
from longhold.domain.replication.budget import MOST_BYTES
from longhold.domain.replication.operations import (
    Absorb,
    Audit,
    Clear,
    Compact,
    Deliver,
    Mend,
    Operation,
    Probe,
    Receipt,
    Report,
)
from longhold.domain.replication.placement import Placement
from longhold.domain.replication.replica import NOTHING, UNKNOWN, Audited, Replica
from longhold.domain.replication.routing import MASK, Route, awaited, first_of

BATCH_EVENTS = 4096
BATCH_BYTES = MOST_BYTES
PROBE_SECONDS = 2.0
DELIVER_SECONDS = 0.5  # events wait this long for company, so that cold storage gets few files
AUDIT_SECONDS = 0.25  # the pause between an audit's steps, unless someone waits for it
SCRUB_SECONDS = 24 * 3600.0
QUICK_AUDIT_EVENTS = 16_384  # so few are read through at every start


class Reconciliation:
    """The plan for all backends. It does no I/O: ask `next_operation`, and tell `done`."""

    def __init__(
        self, ledger: Ledger, settings: Settings, placement: Placement, known: Mapping[str, Replica]
    ) -> None:
        self.placement = placement
        self.replicas = {name: known.get(name) or Replica() for name in settings.backends}
        self.round = 0
        self._ledger = ledger
        self._bits = {name: 1 << place for place, name in enumerate(settings.backends)}
        self.describe(settings)

    def describe(self, settings: Settings) -> None:
        """Sets what the manifests say of the store."""
        self._settings, self._described = settings, asdict(settings)
        self.resurvey()

    def resurvey(self) -> None:
        for replica in self.replicas.values():
            replica.unsurveyed = True

    def begin_round(self, audited: bool = True) -> int:
        """Has every backend probed afresh. If `audited`, no event may be skipped any longer."""
        for replica in self.replicas.values() if audited else ():
            replica.unsurveyed |= replica.skipped > 0
            replica.earlier_audit, replica.skipped = None, 0
        self.round += 1
        return self.round

    def audited(self, name: str) -> Audited | None:
        """What the next router need not read again today. None if that is too little to matter."""
        replica = self.replicas[name]
        held = replica.holds(slice(replica.skipped + 1, None), self._ledger.events["checksum"])
        through = replica.skipped + int(np.append(held, False).argmin())
        if through <= QUICK_AUDIT_EVENTS:
            return replica.earlier_audit
        return Audited(self._ledger.position(through), replica.scrub_at - SCRUB_SECONDS)

    def manifest(self, name: str, operation: Deliver | Mend) -> Manifest:
        complete = (
            operation.complete
            if isinstance(operation, Mend)
            else operation.through >= self.replicas[name].seeded_at
        )
        return Manifest(
            self._settings.store_id, self._described, self._ledger.position(operation.through), complete
        )

    def awaited(self, routes: set[Route], before: int) -> dict[str, Deliver | Mend]:
        """What the write that followed event `before` still waits for: no backend that is catching up."""
        near = (name for name, each in self.replicas.items() if self._is_near(each, before))
        backends = awaited(routes, self._mask(near) & self._healthy)
        owed = {name: self._owed(name, before) for name, bit in self._bits.items() if bit & backends}
        return {name: operation for name, operation in owed.items() if operation}

    def was_passed_over(self, name: str, operation: Deliver | Mend) -> bool:
        """Whether a delivery came too late: another had moved the backend past it, without its events."""
        if not (self._selective and isinstance(operation, Deliver)):
            return False
        return not self.replicas[name].holds(operation.numbers, self._ledger.events["checksum"]).all()

    def timed(self, name: str, operation: Operation, seconds: float, failed: bool) -> None:
        """Fits the backend's budget to how an operation went."""
        match operation:
            case Deliver(numbers=numbers) | Mend(put=numbers):
                total = self._ledger.events["bytes_so_far"]
                size = int((total[numbers] - total[numbers - 1]).sum())
            case Audit(first, last):
                size = self._bytes_between(first - 1, last)
            case _:
                return
        replica = self.replicas[name]
        replica.budget.learn(size, seconds, failed, replica.cold)

    def holders(self, numbers: Array | slice, among: Iterable[str]) -> Array:
        checksums = self._ledger.events["checksum"]
        holders = np.zeros(len(checksums[numbers]), MASK)
        for name in among:
            holders |= self.replicas[name].holds(numbers, checksums) * MASK(self._bits[name])
        return holders

    def durably_held(self) -> Array:
        """By event number."""
        return self.holders(slice(None), (name for name, each in self.replicas.items() if each.durable)) > 0

    def without_durable_home(self) -> Array:
        durable = self._mask(name for name, each in self.replicas.items() if each.durable)
        if durable and not self._selective:
            return np.zeros(0, np.int64)
        return np.flatnonzero(self.placement.of(slice(1, None)) & durable == 0) + 1

    def belongs(self, name: str, numbers: Array | slice) -> Array:
        """The first healthy backend stands in for homes that are all down, unless one has the event."""
        homes, bit, healthy = self.placement.of(numbers), self._bits[name], self._healthy
        belongs: Array = homes & bit > 0
        if bit == first_of(healthy) and (homeless := homes & healthy == 0).any():
            belongs |= homeless & (homes & self.holders(numbers, self.replicas) == 0)
        return belongs

    def other_model(self, stored: Manifest) -> str:
        """How the model behind a backend's vectors differs from the store's. Empty if it does not."""
        theirs, ours = stored.settings.get("embedder"), self._settings.embedder
        if theirs != ours:
            return f"{theirs!r}, and ours with {ours!r}"
        is_same = probes_agree(stored.settings.get("probe"), self._settings.probe)
        return "" if is_same else f"another version of {theirs!r}"

    def next_operation(self, name: str, now: float, hurry: bool) -> Operation | None:
        replica = self.replicas[name]
        if replica.remedy is not None and (replica.connected or now >= replica.probe_at):
            return replica.remedy
        if replica.remedy is None and (now >= replica.probe_at or replica.round < self.round):
            return Probe(self.round)
        if not replica.connected:
            return None
        lag = self._ledger.size - replica.position
        # Deliveries that follow one another at once leave the mending a turn in between.
        if lag and now >= replica.deliver_at:
            return self._next_delivery(name)
        if first := replica.next_to_recheck():
            return Audit(first, self._end_of_step(replica, first, replica.position))
        if replica.unsurveyed and (hurry or now >= replica.audit_at) and (operation := self._survey(name)):
            return operation
        if not replica.unsurveyed:
            if replica.suspect:
                return Probe(self.round)
            if replica.uncompacted:
                return Compact()
            replica.settled = replica.round, replica.position
            if not lag:
                replica.recover()
        is_pressing = lag and (hurry or lag >= BATCH_EVENTS or not self._is_near(replica, self._ledger.size))
        return self._next_delivery(name) if is_pressing else None

    def done(
        self, name: str, operation: Operation, outcome: Report | Receipt | Exception | None, now: float
    ) -> None:
        replica = self.replicas[name]
        if isinstance(operation, Probe):
            replica.round, replica.probe_at = operation.round, now + PROBE_SECONDS
        if isinstance(outcome, Exception):
            replica.fail(outcome, now)
        elif isinstance(outcome, Report):
            self._probed(replica, outcome, now)
        elif isinstance(outcome, Receipt):
            if outcome.session == replica.session:
                self._received(replica, operation, outcome, now)
        elif isinstance(operation, Absorb):
            replica.remedy = Clear("its events were merged into the log")
        elif isinstance(operation, Clear):
            replica.remedy, replica.manifest, replica.connected, replica.probe_at = None, None, False, now
            replica.mended = replica.mended or operation.reason
            replica.doubt()
        else:
            replica.uncompacted = False

    @property
    def _healthy(self) -> int:
        return self._mask(name for name, replica in self.replicas.items() if replica.healthy)

    def _mask(self, names: Iterable[str]) -> int:
        return sum(self._bits[name] for name in names)

    def _is_near(self, replica: Replica, number: int) -> bool:
        """Whether one step would bring it to this event."""
        lag = number - replica.position
        return lag <= 0 or (
            lag <= BATCH_EVENTS and self._bytes_between(replica.position, number) <= replica.budget.size
        )

    def _bytes_between(self, after: int, through: int) -> int:
        total = self._ledger.events["bytes_so_far"]
        return int(total[through] - total[after])

    def _owed(self, name: str, before: int) -> Deliver | Mend | None:
        replica, last = self.replicas[name], self._ledger.size
        if replica.position < last:
            return self._delivery(name, last)
        if self._selective and replica.manifest:
            # A stand-in may have been moved past the write while its home still seemed to be up.
            numbers = np.arange(before + 1, last + 1)
            lacking = self.belongs(name, numbers) & ~replica.holds(numbers, self._ledger.events["checksum"])
            if lacking.any():
                return Mend(numbers[lacking], numbers[:0], last, replica.manifest.complete)
        return None

    def _next_delivery(self, name: str) -> Deliver:
        replica = self.replicas[name]
        return self._delivery(name, self._end_of_step(replica, replica.position + 1, self._ledger.size))

    def _delivery(self, name: str, through: int) -> Deliver:
        after = self.replicas[name].position
        numbers = np.arange(after + 1, through + 1)
        return Deliver(after, through, numbers[self.belongs(name, numbers)] if self._selective else numbers)

    @property
    def _selective(self) -> bool:
        return self.placement.routing.selective

    def _end_of_step(self, replica: Replica, first: int, last: int) -> int:
        numbers = np.arange(first, min(first + BATCH_EVENTS, last + 1))
        return int(self._ledger.fitting(numbers, replica.budget.size)[-1])

    def _survey(self, name: str) -> Audit | Mend | None:
        replica = self.replicas[name]
        start, stored = replica.skipped + 1, replica.manifest
        span = slice(start, replica.position + 1)
        found = replica.found(replica.position)[span]
        if not found.all():
            first = int(np.argmax(found == UNKNOWN)) + start
            return Audit(first, self._end_of_step(replica, first, replica.position))
        held, belongs = replica.holds(span, self._ledger.events["checksum"]), self.belongs(name, span)
        lacking = np.flatnonzero(belongs & ~held)[:BATCH_EVENTS] + start
        put = self._ledger.fitting(lacking, replica.budget.size)
        held[put - start] = True
        drop = np.flatnonzero(~belongs & (found != NOTHING)) + start
        healthy = (other for other, each in self.replicas.items() if each.healthy)
        drop = drop[self.placement.of(drop) & ~self.holders(drop, healthy) == 0][:BATCH_EVENTS]
        complete = bool(held.all()) and not len(drop) and replica.position >= replica.seeded_at
        if (
            len(put)
            or len(drop)
            or not stored
            or (stored.complete, stored.settings) != (complete, self._described)
        ):
            if stored and stored.complete and (found[put - start] == NOTHING).any():
                replica.mended = replica.mended or "events were missing or unreadable"
            replica.uncompacted |= len(drop) > 0 or bool((found[put - start] != NOTHING).any())
            replica.doubt(np.concatenate([put, drop]))  # in case no receipt comes
            return Mend(put, drop, replica.position, complete)
        replica.unsurveyed = replica.position < replica.seeded_at
        return None

    def _received(self, replica: Replica, operation: Operation, receipt: Receipt, now: float) -> None:
        if isinstance(operation, Audit):
            replica.compare(receipt, self._ledger.events["checksum"])
            replica.audit_at = now + AUDIT_SECONDS
        replica.note(receipt)
        if isinstance(operation, Deliver):
            replica.deliver_at = now + DELIVER_SECONDS
            # One may have been erased while it was on its way.
            if not (held := replica.holds(operation.numbers, self._ledger.events["checksum"])).all():
                replica.doubt(operation.numbers[~held])
            if replica.connected:
                replica.recover()

    def _probed(self, replica: Replica, report: Report, now: float) -> None:
        stored, ours = report.manifest, self._settings
        follows_us = not stored or self._ledger.passed_through(stored.position)
        same_model = not stored or not self.other_model(stored)
        if stored and stored.store_id != ours.store_id:
            return replica.fail(Held(f"it holds another store, {stored.store_id}"), now)
        if not (follows_us or same_model):
            return replica.fail(Held("it holds later memories, embedded with another model"), now)
        replica.connected, replica.durable, replica.cold = True, report.durable, report.cold
        if report.session != replica.session:
            replica.begin_session(report.session, 0 if stored else self._ledger.size, now)
        if now >= replica.scrub_at:
            replica.scrub_at = now + SCRUB_SECONDS
            replica.doubt()
        if stored and not follows_us:
            replica.remedy = Absorb(stored.position.number)
        elif not same_model:
            replica.remedy = Clear("it was written with the store's earlier model")
        else:
            replica.advance(stored)
            self._resume_audit(replica, now)
            self._look_for_loss(replica, report.holds_all)
        replica.earlier_audit = None
        # With selective rules, what belongs here also depends on the others.
        replica.unsurveyed |= self._selective

    def _resume_audit(self, replica: Replica, now: float) -> None:
        """Skipped events do not count as held. They are only not looked for until the next scrub."""
        earlier, stored = replica.earlier_audit, replica.manifest
        if not (earlier and stored and stored.complete) or self._selective:
            return
        is_recent = 0 <= now - earlier.began_at < SCRUB_SECONDS
        is_there = 0 < earlier.through.number <= replica.position
        if is_recent and is_there and self._ledger.passed_through(earlier.through):
            replica.skipped, replica.scrub_at = earlier.through.number, earlier.began_at + SCRUB_SECONDS

    def _look_for_loss(self, replica: Replica, holds_all: bool) -> None:
        if holds_all:
            replica.suspect = False
        elif not replica.suspect:
            replica.suspect = True
            replica.doubt()
        elif not replica.unsurveyed:
            replica.remedy = Clear("it still lacks events after it was mended")
