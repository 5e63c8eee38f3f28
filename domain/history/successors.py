"""A superseded version names its successor in `superseded_by`, until the successor is forgotten."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from longhold.domain.history.events import Events
from longhold.domain.model.labels import decode_labels, key_of
from longhold.domain.ragged import Array, Ragged

FORGOTTEN = ""  # stands for the successor from then on; no id is empty


class Due(NamedTuple):
    """What an erasure rewrites, as ascending event numbers."""

    forgotten: Array  # these become tombstones
    dead_links: Array  # these stay, without the ids of their forgotten successors

    @property
    def numbers(self) -> Array:
        return np.union1d(self.forgotten, self.dead_links)

    def between(self, first: int, last: int) -> Due:
        return Due(*(each[slice(*each.searchsorted([first, last + 1]))] for each in self))

    def applied_to(self, events: Events) -> Events:
        return unlinked(events.erasing(self.forgotten), self.dead_links)


class Links:
    """The events that name a successor. A link is dead once that successor is forgotten."""

    def __init__(self) -> None:
        self._to: dict[bytes, list[int]] = {}  # by the successor's key
        self._dead: dict[int, bytes] = {}
        self._erased: set[int] = set()

    def follow(self, events: Events, last_forget: Callable[[bytes], int]) -> None:
        """Takes in the log's next events. A link is dead if its number is at most its key's `last_forget`."""
        changed = []
        if events.head["superseded"].any():
            for number, key in successors_of(events):
                if key is None:
                    self._erased.add(number)
                else:
                    self._to.setdefault(key, []).append(number)
                    changed.append(key)
        if self._to:
            changed += self._to.keys() & events.head["key"].tolist()
        for key in set(changed):
            limit = last_forget(key)
            for number in self._to[key]:
                if number <= limit:
                    self._dead[number] = key
                else:
                    self._dead.pop(number, None)  # an import may bring the successor after the link

    def naming(self, key: bytes) -> list[int]:
        """The events that name this memory as their successor."""
        return [number for number in self._to.get(key, ()) if number not in self._dead]

    def dead(self, erased_too: bool) -> Array:
        return np.array(sorted([*self._dead, *(self._erased if erased_too else ())]), np.int64)

    def redacted(self, events: Events) -> Events:
        """Without their dead links, though they were read before an erasure. It needs no lock."""
        superseded = events.numbers[events.head["superseded"]].tolist()
        dead = [number for number in superseded if number in self._dead or number in self._erased]
        return unlinked(events, np.array(dead)) if dead else events

    def erased(self, numbers: Array) -> None:
        for number in self._dead.keys() & numbers.tolist():
            self._erased.add(number)
            key = self._dead.pop(number)
            if others := [other for other in self._to.pop(key) if other != number]:
                self._to[key] = others


def successors_of(events: Events) -> Iterator[tuple[int, bytes | None]]:
    """The number of each superseded version, and its successor's key unless that was erased."""
    superseded = events.where(events.head["superseded"])
    labels = decode_labels(superseded.labels.values())
    for number, own in zip(superseded.numbers.tolist(), labels, strict=True):
        yield number, key_of(own.namespace, own.superseded_by) if own.superseded_by else None


def unlinked(events: Events, numbers: Array) -> Events:
    """The same events, of which those numbered no longer name their successors."""
    if not len(rows := np.flatnonzero(events.head["superseded"] & np.isin(events.numbers, numbers))):
        return events
    labels = list(events.labels.values())
    for row, own in zip(rows, decode_labels([labels[row] for row in rows]), strict=True):
        labels[row] = own._replace(superseded_by=FORGOTTEN).encode()
    changed = Events(events.editable().head, Ragged.of(labels), events.text, events.vectors)
    # Only these get new checksums, so that damage to another still shows.
    changed.head["checksum"][rows] = changed.take(rows).editable().sealed().head["checksum"]
    return changed
