"""What the router knows of one backend: its health, its position, and which events it really holds."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from longhold.domain.columns import with_room
from longhold.domain.errors import Damaged
from longhold.domain.history.events import Position
from longhold.domain.ports import Manifest
from longhold.domain.ragged import Array
from longhold.domain.replication.budget import Budget
from longhold.domain.replication.operations import ABSENT, Absorb, Clear, Receipt

UNKNOWN, NOTHING = 0, 1
_SHIFT = 2  # a checksum is kept plus this, so that new room starts as UNKNOWN
_BACK_OFF_SECONDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0)


class Audited(NamedTuple):
    """How far a backend was found to hold every event, in the audit that began at this time."""

    through: Position
    began_at: float


@dataclass(eq=False)
class Recheck:
    """An audit that `verify` has asked for: how far it has got, and what was not as believed."""

    last: int
    next: int = 1
    missing: int = 0
    wrong: int = 0
    error: str = ""

    @property
    def faults(self) -> list[str]:
        counts = {"missing or unreadable": self.missing, "not as the log recorded them": self.wrong}
        found = [f"{count:,} events are {what}" for what, count in counts.items() if count]
        return [*found, self.error] if self.error else found


@dataclass(eq=False)
class Replica:
    """One backend, as far as its answers have shown."""

    session: int = 0
    connected: bool = False
    manifest: Manifest | None = None
    durable: bool = True
    cold: bool = False
    budget: Budget = field(default_factory=Budget)

    failures: int = 0  # since it last took a write, or was found to lack nothing
    failing_since: float = 0.0
    error: str = ""
    remedy: Absorb | Clear | None = None
    mended: str = ""  # why it first had to be

    probe_at: float = 0.0
    deliver_at: float = 0.0
    audit_at: float = 0.0
    scrub_at: float = 0.0
    round: int = 0  # of the last probe
    settled: tuple[int, int] = (-1, -1)  # the round and position at which it last had nothing to mend

    seeded_at: int = 0  # it is no whole copy before this position
    unsurveyed: bool = True  # it may lack something below its position
    earlier_audit: Audited | None = None  # by the router before this one, until the first probe
    skipped: int = 0  # that audit covered the events up to here, so they wait for the next
    suspect: bool = False  # it said that events are missing
    uncompacted: bool = True
    rechecks: list[Recheck] = field(default_factory=list)  # that are under way
    _found: Array = field(default_factory=lambda: np.zeros(1, np.int64))

    @property
    def position(self) -> int:
        return self.manifest.position.number if self.manifest else 0

    @property
    def healthy(self) -> bool:
        return self.connected and not self.failures and self.remedy is None

    def found(self, last: int) -> Array:
        """By event number: UNKNOWN, NOTHING, or something."""
        self._found = with_room(self._found, last + 1)
        return self._found[: last + 1]

    def holds(self, numbers: Array | slice, checksums: Array) -> Array:
        """`checksums` are the ledger's, by event number."""
        held: Array = self.found(len(checksums) - 1)[numbers] - _SHIFT == checksums[numbers]
        return held

    def doubt(self, numbers: Array | slice = slice(None)) -> None:
        self._found[numbers] = UNKNOWN
        self.unsurveyed = True
        if isinstance(numbers, slice) or (numbers <= self.skipped).any():
            self.skipped = 0

    def begin_session(self, session: int, seeded_at: int, now: float) -> None:
        self.session, self.seeded_at, self.scrub_at = session, seeded_at, now
        self.manifest, self.suspect, self.uncompacted = None, False, True
        if seeded_at:
            self.mended = self.mended or "it was empty"

    def note(self, receipt: Receipt) -> None:
        """Receipts of deliveries may come out of order, and some never come."""
        position = receipt.manifest.position.number if receipt.manifest else 0
        self.found(position)[receipt.numbers] = receipt.checksums + _SHIFT
        self.advance(receipt.manifest)

    def compare(self, receipt: Receipt, checksums: Array) -> None:
        """Counts what an audit has not found as believed, and moves the rechecks on."""
        numbers = receipt.numbers
        is_bad = self.holds(numbers, checksums) & (receipt.checksums != checksums[numbers])
        self.unsurveyed |= bool(is_bad.any())
        for recheck in self.rechecks:
            if recheck.next >= numbers[0]:
                recheck.next = max(recheck.next, int(numbers[-1]) + 1)
            recheck.missing += int((is_bad & (receipt.checksums == ABSENT)).sum())
            recheck.wrong += int((is_bad & (receipt.checksums != ABSENT)).sum())

    def next_to_recheck(self) -> int | None:
        return min(
            (each.next for each in self.rechecks if each.next <= min(each.last, self.position)), default=None
        )

    def advance(self, manifest: Manifest | None) -> None:
        if manifest and (position := manifest.position.number) >= self.position:
            self.unsurveyed |= not self.found(position)[self.position + 1 :].all()
            self.manifest = manifest

    def fail(self, error: Exception, now: float) -> None:
        """What it was found to hold still counts, unless it comes back in a new session."""
        self.failing_since = self.failing_since if self.failures else now
        self.probe_at = now + _BACK_OFF_SECONDS[min(self.failures, len(_BACK_OFF_SECONDS) - 1)]
        self.failures += 1
        self.error = str(error)
        self.remedy = Clear(self.error) if isinstance(error, Damaged) else None
        self.connected = False
        for recheck in self.rechecks:
            recheck.error, recheck.last = self.error, 0

    def recover(self) -> None:
        self.failures, self.error = 0, ""
