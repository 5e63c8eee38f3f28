"""A partition's events on disk: immutable Arrow files, each a run of consecutive numbers."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from longhold.adapters.files import make_folder
from longhold.adapters.storage.arrow_files import MappedFile, read_batch, write_batch
from longhold.domain.history.events import HEAD, Events
from longhold.domain.history.ledger import Overlay
from longhold.domain.model.strength import Fading
from longhold.domain.query.layout import Marks
from longhold.domain.ragged import Ragged

FORMAT = 2
_NAME = re.compile(r"(\d{12})-(\d{12})-[0-9a-f]{16}\.arrow")
_TYPES = {
    "head": pa.binary(HEAD.itemsize),
    "labels": pa.large_string(),
    "text": pa.large_string(),
    "vectors": pa.large_binary(),
}


class EventFile(NamedTuple):
    """One file of a partition, known by its name."""

    first: int
    last: int
    path: str

    @classmethod
    def write(cls, folder: Path, events: Events) -> EventFile:
        head, *rest = map(pa.py_buffer, events.to_buffers())
        buffers = [[head], rest[0:2], rest[2:4], rest[4:6]]
        columns = {
            name: pa.Array.from_buffers(type, len(events), [None, *own])
            for (name, type), own in zip(_TYPES.items(), buffers, strict=True)
        }
        first, last = events.numbers[[0, -1]].tolist()
        make_folder(folder)
        return cls(
            first,
            last,
            str(write_batch(folder, f"{first:012d}-{last:012d}", pa.record_batch(columns), FORMAT)),
        )

    def map(self) -> Events:
        return map_event_file(self.path).events

    def read(self) -> Events:
        """Into memory, for events that will be written again: a new file would vouch for any damage."""
        return _events_in(read_batch(Path(self.path), FORMAT))


class MappedEventFile(NamedTuple):
    """Such a file while it is mapped into memory."""

    file: MappedFile
    events: Events


def map_event_file(path: str) -> MappedEventFile:
    """Raises `Unsound` if the file is damaged."""
    file = MappedFile(Path(path), FORMAT)
    return MappedEventFile(file, _events_in(file.batch))


def _events_in(batch: pa.RecordBatch) -> Events:
    head, *columns = batch.columns
    return Events(
        np.frombuffer(head.buffers()[1], HEAD, len(head)),
        *(
            Ragged(np.frombuffer(offsets, np.int64, len(head) + 1), memoryview(data).cast("B"))
            for _, offsets, data in (column.buffers() for column in columns)
        ),
    )


def find_event_files(partitions: Path) -> list[EventFile]:
    """By first number, and of those that start together, the longest first."""
    named = ((_NAME.fullmatch(path.name), path) for path in partitions.glob("*/*.arrow"))
    event_files = [EventFile(int(name[1]), int(name[2]), str(path)) for name, path in named if name]
    return sorted(event_files, key=lambda event_file: (event_file.first, -event_file.last))


class Changes(NamedTuple):
    """What the router tells a partition's actor, to bring it from one position to another."""

    partition: int
    capacity: int
    since: int
    through: int
    folder: str  # empty until the partition has an event
    event_files: list[str]  # their paths
    tail: Events  # its events after `since` that are in no event_file yet
    overlay: Overlay | None
    fading: Fading
    marks: Marks

    @property
    def first(self) -> int:
        return self.partition * self.capacity + 1

    @property
    def is_active(self) -> bool:
        return self.partition == self.marks.active

    def only_adds_to(self, earlier: Changes) -> bool:
        """Whether these are just the next rows of the same partition."""
        same = (self.event_files, self.marks, self.folder) == (
            earlier.event_files,
            earlier.marks,
            earlier.folder,
        )
        return same and self.since == earlier.through and not self.overlay
