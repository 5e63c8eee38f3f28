"""Events: versions of memories, in columnar batches.

An event is the whole state of one memory at one version. The log, the partitions and the backends all
hold the same events under the same numbers, so any of them can mend any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from struct import Struct
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from longhold.domain.ragged import Array, Bytes, Ragged

NEVER = np.iinfo(np.int64).max

# Times are microseconds since 1970, UTC. Event numbers start at 1, and 0 means none.
HEAD = np.dtype(
    [
        ("checksum", "<u4"),  # CRC-32 of the rest of the head, the labels, the text and the vectors
        ("tier", "u1"),  # index into TIERS
        ("kind", "u1"),  # index into KINDS
        ("forgotten", "?"),  # a tombstone: it has no labels, text or vectors
        ("superseded", "?"),
        ("number", "<i8"),
        ("command", "<i8"),  # the random id of the command that caused the event
        ("previous", "<i8"),  # the event before this one with the same key
        ("retires", "<i8"),  # the event that stops being current; itself, if it lost a conflict
        ("key", "V16"),  # hash of namespace and id
        ("recorded_at", "<i8"),  # with the key and `version`, it names this version in any fork
        ("parent", "<i8"),  # `recorded_at` of the version that this one was made from
        ("version", "<i4"),
        ("life", "<i4"),  # how often the id was forgotten before
        ("namespace_hash", "<i8"),
        ("session_hash", "<i8"),  # 0 without a session
        ("importance", "<f8"),
        ("created_at", "<i8"),
        ("expires_at", "<i8"),  # NEVER without an expiry
        ("reinforced_at", "<i8"),  # 0 if never reinforced
        ("reinforcements", "<i4"),
        ("passages", "<i4"),  # how many vectors it has
    ]
)
# Whole heads copy many times faster as plain bytes than field by field.
RAW_HEAD = np.dtype((np.void, HEAD.itemsize))
_KEPT_IN_TOMBSTONE = (
    "number", "command", "previous", "retires", "key", "recorded_at", "parent", "version", "life",
)  # fmt: skip


def head_struct(*fields: str) -> Struct:
    """Reads these fields of a head, in the head's order, and skips the others."""
    codes = {"u1": "B", "i4": "i", "i8": "q", "f8": "d"}
    types = ((name, HEAD[name]) for name in HEAD.names or ())
    return Struct(
        "<" + "".join(codes[t.str[1:]] if name in fields else f"{t.itemsize}x" for name, t in types)
    )


class Position(NamedTuple):
    """How far a copy has followed the log.

    `lineage` is the command id of event `number`, so two logs that went separate ways never agree.
    """

    lineage: int = 0
    number: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class Events:
    """A batch of events, as four columns with a row for each."""

    head: Array
    labels: Ragged  # UTF-8 JSON: see `Labels`
    text: Ragged  # UTF-8
    vectors: Ragged  # little-endian float32, one vector for each passage

    @classmethod
    def empty(cls) -> Events:
        return cls.tombstones(np.zeros(0, HEAD))

    @classmethod
    def tombstones(cls, head: Array) -> Events:
        """Events that keep these heads' places in history, and say nothing of the memories."""
        bare = np.zeros(len(head), HEAD)
        for field in _KEPT_IN_TOMBSTONE:
            bare[field] = head[field]
        bare["forgotten"] = True
        nothing = Ragged(np.zeros(len(head) + 1, np.int64), b"")
        return cls(bare, nothing, nothing, nothing)

    @classmethod
    def concat(cls, batches: Sequence[Events]) -> Events:
        batches = [batch for batch in batches if len(batch)]
        if len(batches) < 2:
            return batches[0] if batches else cls.empty()
        head = np.concatenate([batch.head.view(RAW_HEAD) for batch in batches]).view(HEAD)
        return cls(head, *map(Ragged.concat, zip(*(batch.columns for batch in batches), strict=True)))

    @classmethod
    def from_buffers(cls, buffers: Sequence[Bytes]) -> Events:
        head, *rest = buffers
        columns = (Ragged(np.frombuffer(rest[at], np.int64), rest[at + 1]) for at in (0, 2, 4))
        return cls(np.frombuffer(head, HEAD), *columns)

    def to_buffers(self) -> list[Bytes]:
        buffers: list[Bytes] = [self.head.tobytes()]
        for column in self.columns:
            offsets, data = column.trimmed()
            buffers += offsets.tobytes(), data
        return buffers

    def __reduce__(self) -> tuple[Any, ...]:
        return Events.from_buffers, ([bytes(buffer) for buffer in self.to_buffers()],)

    def __len__(self) -> int:
        return len(self.head)

    @property
    def columns(self) -> tuple[Ragged, Ragged, Ragged]:
        return self.labels, self.text, self.vectors

    @property
    def numbers(self) -> Array:
        return self.head["number"]

    @property
    def sizes(self) -> Array:
        """The bytes that each event takes."""
        sizes: Array = np.diff(self.labels.offsets + self.text.offsets + self.vectors.offsets)
        return sizes + HEAD.itemsize

    @property
    def nbytes(self) -> int:
        return self.head.nbytes + sum(
            column.offsets.item(-1) - column.offsets.item(0) for column in self.columns
        )

    def slice(self, start: int, stop: int) -> Events:
        return Events(self.head[start:stop], *(column.slice(start, stop) for column in self.columns))

    def take(self, rows: Array) -> Events:
        if len(rows) == 1 or (len(rows) and (np.diff(rows) == 1).all()):
            return self.slice(int(rows[0]), int(rows[-1]) + 1)
        return Events(self.head.view(RAW_HEAD)[rows].view(HEAD), *(c.take(rows) for c in self.columns))

    def where(self, mask: Array) -> Events:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def in_order(self) -> Events:
        """Sorted by number. Of events with one number, the first stays."""
        return self.take(np.unique(self.numbers, return_index=True)[1])

    def erasing(self, numbers: Array) -> Events:
        """The same events, with tombstones in place of those numbered."""
        erased = np.isin(self.numbers, numbers)
        return Events.concat([Events.tombstones(self.head[erased]).sealed(), self.where(~erased)]).in_order()

    def editable(self) -> Events:
        """The same events, with heads that may be written to."""
        return Events(self.head.view(RAW_HEAD).copy().view(HEAD), *self.columns)

    def sealed(self) -> Events:
        """Sets the checksums, in place: the last step in making events."""
        self.head["checksum"] = self._checksums()
        return self

    def intact(self) -> Events:
        """Those whose checksums hold."""
        return self.where(self.head["checksum"] == self._checksums())

    def _checksums(self) -> Array:
        heads, size = self.head.tobytes(), HEAD.itemsize
        sums = [crc32(heads[start + 4 : start + size]) for start in range(0, len(heads), size)]
        for column in self.columns:
            sums = list(map(crc32, column.values(), sums, strict=True))
        return np.array(sums, np.uint32)
