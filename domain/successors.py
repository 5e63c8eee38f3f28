"""A superseded version names its successor in `superseded_by`, until the successor is forgotten."""

from typing import NamedTuple

import numpy as np

from longhold.domain.events import Events
from longhold.domain.labels import decode_labels, key_of
from longhold.domain.ragged import Array, Ragged

FORGOTTEN = ""  # stands for the successor from then on; no id is empty


class Due(NamedTuple):
    """What an erasure rewrites, as ascending event numbers."""

    forgotten: Array  # these become tombstones
    dead_links: Array  # these stay, without the ids of their forgotten successors

    @property
    def numbers(self) -> Array:
        return np.union1d(self.forgotten, self.dead_links)

    def between(self, first: int, last: int) -> "Due":
        return Due(*(each[slice(*each.searchsorted([first, last + 1]))] for each in self))

    def applied_to(self, events: Events) -> Events:
        return unlinked(events.erasing(self.forgotten), self.dead_links)


def successor_keys(events: Events) -> dict[int, bytes | None]:
    """By the number of each superseded version. None if it no longer names its successor."""
    if not events.head["superseded"].any():
        return {}
    superseded = events.where(events.head["superseded"])
    labels = zip(superseded.numbers.tolist(), decode_labels(superseded.labels.values()), strict=True)
    return {at: key_of(own.namespace, own.superseded_by) if own.superseded_by else None for at, own in labels}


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
