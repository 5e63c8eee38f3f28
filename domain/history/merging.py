"""Tells which versions from another history are news, and which of those become current."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from zlib import crc32

import numpy as np

from longhold.domain.history.events import Events, head_struct
from longhold.domain.history.ledger import Stamp, Standing
from longhold.domain.history.successors import FORGOTTEN
from longhold.domain.model.labels import decode_labels
from longhold.domain.ragged import Array

_CONTENT = head_struct(
    "tier", "kind", "importance", "created_at", "expires_at", "reinforced_at", "reinforcements"
)


class Content(NamedTuple):
    """What a version says, but for its vectors, which change with the model."""

    digest: int
    successor: str | None  # apart from the digest, since one copy may have forgotten it

    def matches(self, other: Content) -> bool:
        return self.digest == other.digest and (
            self.successor == other.successor or FORGOTTEN in (self.successor, other.successor)
        )


def contents_of(events: Events) -> Iterator[Content]:
    heads = (_CONTENT.pack(*fields) for fields in _CONTENT.iter_unpack(events.head.tobytes()))
    columns = heads, events.labels.values(), events.text.values(), events.head["superseded"].tolist()
    for head, labels, text, superseded in zip(*columns, strict=True):
        successor = None
        if superseded:
            [own] = decode_labels([labels])
            successor, labels = own.superseded_by, own._replace(superseded_by=FORGOTTEN).encode()
        yield Content(crc32(text, crc32(labels, crc32(head))), successor)


class KnownVersions:
    """The versions that a store has of the memories in one merge.

    Two forks can give different versions one stamp, so those that share a stamp are told apart by content.
    """

    def __init__(
        self, incoming: Events, own: Callable[[bytes], Iterator[tuple[int, Stamp, int]]],
        read: Callable[[Array], Events],
    ) -> None:  # fmt: skip
        """`own` gives the number, the stamp and the `parent` of each version of a memory."""
        self._contents: dict[tuple[bytes, Stamp], list[Content | None]] = {}  # None for a tombstone
        self._parents: set[tuple[bytes, Stamp]] = set()
        columns = (incoming.head[name].tolist() for name in ("key", "recorded_at", "version"))
        offered = {(key, (time, version)) for key, time, version in zip(*columns, strict=True)}
        shared = {}
        for key in {key for key, _ in offered}:
            for number, stamp, parent in own(key):
                self._parents.add((key, (parent, stamp[1] - 1)))
                if (key, stamp) in offered:
                    shared[number] = key, stamp
        events = read(np.array(sorted(shared), np.int64))
        columns_read = events.numbers.tolist(), events.head["forgotten"].tolist(), contents_of(events)
        for number, forgotten, content in zip(*columns_read, strict=True):
            self._contents.setdefault(shared[number], []).append(None if forgotten else content)

    def has(self, key: bytes, new: Standing, content: Content | None, old: Standing) -> bool:
        """Without a content, the stamp alone decides."""
        twins = self._contents.get((key, new.stamp), [])
        if new.forgotten:  # news, if the version with its stamp is still remembered here
            return None in twins or (bool(twins) and new.life < old.life + old.forgotten)
        if old.forgotten and old.stamp == new.stamp:  # our forget, which is no version of theirs
            return False
        return any(twin is None or content is None or twin.matches(content) for twin in twins)

    def add(self, key: bytes, new: Standing, parent: int, content: Content) -> None:
        self._contents.setdefault((key, new.stamp), []).append(None if new.forgotten else content)
        self._parents.add((key, (parent, new.version - 1)))

    def wins(self, key: bytes, new: Standing, parent: int, old: Standing) -> bool:
        """A new life wins, then a forget, then a version over its parent. Only then do the clocks decide."""
        if (new.life, new.forgotten) != (old.life, old.forgotten) or not old.number:
            return not old.number or (new.life, new.forgotten) > (old.life, old.forgotten)
        if (parent, new.version - 1) == old.stamp:
            return True
        is_late_parent = (key, new.stamp) in self._parents and (key, new.stamp) not in self._contents
        return not is_late_parent and new.stamp >= old.stamp
