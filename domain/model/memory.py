"""Memories, as callers see them."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

import numpy as np

from longhold.domain.history.events import NEVER, Events, head_struct
from longhold.domain.model.json_form import plain
from longhold.domain.model.labels import KINDS, TIERS, decode_labels
from longhold.domain.model.times import to_datetime
from longhold.domain.ragged import Array

# Unpacking by position is several times faster than asking numpy for each field.
_SHOWN = head_struct(
    "tier", "kind", "recorded_at", "version", "importance", "created_at", "expires_at", "reinforced_at",
    "reinforcements", "passages",
)  # fmt: skip


@dataclass(slots=True, eq=False)
class Memory:
    """One version of a memory. It is a copy: changing it changes nothing in the store."""

    text: str
    id: str
    namespace: str
    tier: str
    kind: str
    importance: float
    tags: list[str]
    metadata: dict[str, Any]
    session: str | None
    speaker: str | None
    created_at: datetime
    expires_at: datetime | None
    version: int
    recorded_at: datetime
    reinforcements: int
    reinforced_at: datetime | None
    superseded_by: str | None
    sources: list[str]  # the ids that it was made from: forgetting any of them forgets it too
    vectors: Array | None = field(repr=False)  # one row for each passage of the text

    @property
    def vector(self) -> Array | None:
        """The vector that it was given, or that of its first passage."""
        return None if self.vectors is None else self.vectors[0]

    def to_dict(self) -> dict[str, Any]:
        """Its fields in JSON's types, without the vectors. Times are ISO 8601 text."""
        as_json: dict[str, Any] = plain(self)
        return as_json

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Memory) and self._values() == other._values()

    def _values(self) -> list[object]:
        values = (getattr(self, each.name) for each in fields(self))
        return [value.tobytes() if isinstance(value, np.ndarray) else value for value in values]


@dataclass(slots=True)
class Conflict:
    """Two forks of a store changed one memory, and neither knew of the other's change."""

    current: Memory
    others: list[Memory]  # the last version on each other side; they stay in the history


def to_memories(events: Events) -> list[Memory]:
    """The events must not be tombstones."""
    floats = np.frombuffer(events.vectors.data, "<f4")
    starts = (events.vectors.offsets >> 2).tolist()
    labels = decode_labels(events.labels.values())
    heads = _SHOWN.iter_unpack(events.head.tobytes())
    memories = []
    for head, own, text, start, end in zip(
        heads, labels, events.text.values(), starts, starts[1:], strict=False
    ):
        tier, kind, recorded_at, version, importance, created_at, expires_at, reinforced_at, times, count = (
            head
        )
        namespace, id, session, tags, metadata, superseded_by, speaker, sources = own
        memories.append(
            Memory(
                str(text, "utf-8"),
                id,
                namespace,
                TIERS[tier],
                KINDS[kind],
                importance,
                tags,
                metadata,
                session,
                speaker,
                to_datetime(created_at),
                None if expires_at == NEVER else to_datetime(expires_at),
                version,
                to_datetime(recorded_at),
                times,
                to_datetime(reinforced_at) if reinforced_at else None,
                superseded_by,
                list(sources),
                floats[start:end].reshape(count, -1) if count else None,
            )
        )
    return memories
