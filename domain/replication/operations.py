"""What the reconciler has a backend do, and what the backend says in return."""

from typing import NamedTuple

from longhold.domain.ports import Manifest
from longhold.domain.ragged import Array

ABSENT = -1  # in place of a checksum


class Probe(NamedTuple):
    """Asks how it is, and what its manifest says."""

    round: int


class Deliver(NamedTuple):
    """Moves it from one position to another. Events that are not listed were routed elsewhere."""

    after: int
    through: int
    numbers: Array


class Audit(NamedTuple):
    """Reads a span of events back, for their checksums."""

    first: int
    last: int


class Mend(NamedTuple):
    """Changes what it holds below its position, and its manifest."""

    put: Array
    drop: Array
    through: int  # how far `complete` has been checked
    complete: bool


class Absorb(NamedTuple):
    """Merges its events into the log, because it has followed another history."""

    last: int


class Clear(NamedTuple):
    """Empties it, to be filled again."""

    reason: str


class Compact(NamedTuple):
    """Has it give back the room of erased events."""


Operation = Probe | Deliver | Audit | Mend | Absorb | Clear | Compact


class Report(NamedTuple):
    """The answer to a probe."""

    session: int  # changes whenever the backend may have changed unseen
    manifest: Manifest | None
    holds_all: bool
    durable: bool
    cold: bool


class Receipt(NamedTuple):
    """What a backend holds under some numbers."""

    session: int
    manifest: Manifest | None
    numbers: Array
    checksums: Array
