"""Which memories were made from which. It is read from their `sources`, so every copy of the log has it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from longhold.domain.history.events import Events
from longhold.domain.model.labels import decode_labels, key_of
from longhold.domain.ragged import Array


class Derivation(NamedTuple):
    """A memory that names a source."""

    key: bytes
    life: int
    number: int  # the first event of that life to name it


class Derivations:
    """An index of the events' sources, in both directions. It also lists lives that have ended since."""

    def __init__(self) -> None:
        self.made_from: dict[bytes, dict[bytes, Derivation]] = {}  # by the source's key, then by its own
        self.sources: dict[tuple[bytes, int], set[bytes]] = {}  # by key and life

    def follow(self, events: Events) -> None:
        """Takes in the log's next events."""
        for row, sources in sources_of(events):
            made = Derivation(*events.head[list(Derivation._fields)][row].item())
            known = self.sources.setdefault((made.key, made.life), set())
            for source in set(sources) - known:
                self.made_from.setdefault(source, {})[made.key] = made
                known.add(source)


def rows_with_sources(events: Events) -> Array:
    """Only `sources` ends the labels with a list, so one byte tells, and no other labels are decoded."""
    offsets, data = events.labels
    if not len(data):
        return offsets[:0]
    ends_in_list = np.frombuffer(data, np.uint8)[offsets[1:] - 2] == ord("]")
    rows: Array = (ends_in_list & ~events.head["forgotten"]).nonzero()[0]
    return rows


def sources_of(events: Events) -> Iterator[tuple[int, list[bytes]]]:
    """The row of each event that has sources, and their keys."""
    if len(rows := rows_with_sources(events)):
        for row, own in zip(rows.tolist(), decode_labels(events.labels.take(rows).values()), strict=True):
            yield row, [key_of(own.namespace, source) for source in own.sources]
