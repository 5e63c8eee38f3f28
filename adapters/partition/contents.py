"""A partition's events where they lie, in mapped files or on the heap, within reach of the kernels."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np

from longhold.adapters.partition.checksums import crc32
from longhold.adapters.partition.kernels.kernel import helper, kernel, reads, writes
from longhold.adapters.partition.kernels.native import address_of, view
from longhold.adapters.partition.kernels.schedule import SCHEDULE
from longhold.adapters.storage.arrow_files import Unsound, page_in
from longhold.adapters.storage.event_files import MappedEventFile, map_event_file
from longhold.domain.columns import with_room
from longhold.domain.history.events import HEAD, Events
from longhold.domain.ragged import Array, Ragged

# The table has a line for each batch: its first row, the address of its heads, and then those of the
# offsets and the data of labels, text and vectors.
TABLE = reads(np.int64, 2)
_LABELS, _TEXT, _VECTORS = 2, 4, 6
_HEAD_BYTES = HEAD.itemsize
_BYTES = reads(np.uint8)


class Contents:
    def __init__(self) -> None:
        self.size = self._bytes = 0
        self.event_files: list[str] = []
        self._mapped: list[MappedEventFile] = []
        self._batches: list[Events] = []
        self._table = np.zeros((0, 8), np.int64)

    @property
    def table(self) -> Array:
        return self._table[: len(self._batches)]

    def append(self, events: Events) -> None:
        self._table = with_room(self._table, len(self._batches) + 1)
        buffers = (events.head, *(buffer for column in events.columns for buffer in column))
        self._table[len(self._batches)] = self.size, *map(address_of, buffers)
        self._batches.append(events)
        self.size += len(events)
        self._bytes += events.nbytes
        SCHEDULE.expect(self._bytes)

    def adopt(self, event_files: list[str], is_active: bool) -> None:
        """Maps these files in place of the batches that they cover."""
        known = dict(zip(self.event_files, self._mapped, strict=True))
        mapped = [known.get(event_file) or map_event_file(event_file) for event_file in event_files]
        batches = [each.events for each in mapped]
        for event_file, batch in zip(event_files, batches, strict=True):
            if is_active and event_file not in known:
                page_in(column.data for column in batch.columns)
        batches += self.batches_from(sum(map(len, batches)))
        self.size, self._bytes, self.event_files, self._mapped = 0, 0, event_files, mapped
        self._batches, self._table = [], np.zeros((0, 8), np.int64)
        for batch in batches:
            self.append(batch)

    def snapshot(self) -> Contents:
        """The same rows, which later changes leave alone."""
        snapshot = copy(self)
        snapshot._batches = self._batches.copy()
        return snapshot

    def check(self, reread: bool = False) -> None:
        """Raises `Unsound` if a file has been damaged since it was mapped."""
        for file, _ in self._mapped:
            if not file.is_sound(reread):
                raise Unsound(file.path)

    def batches_from(self, row: int) -> Iterator[Events]:
        at = max(int(self.table[:, 0].searchsorted(row, "right")) - 1, 0)
        for first, batch in zip(self.table[at:, 0].tolist(), self._batches[at:], strict=True):
            if row < first + len(batch):
                yield batch if row <= first else batch.slice(row - first, len(batch))

    def take(self, rows: Array) -> Events:
        """Copies of these rows' events. Raises `Unsound` unless each has its checksum."""
        head, offsets, labels, text, vectors = gathered = _gather(self.table, rows)
        if not _are_intact(*gathered):
            raise Unsound("an event of a partition fails its checksum")
        columns = map(Ragged, offsets, (labels.data, text.data, vectors.data), strict=True)
        return Events(head.view(HEAD), *columns)

    def sizes(self, rows: Array) -> Array:
        """The bytes that each row's event takes."""
        sizes: Array = _sizes(self.table, rows)
        return sizes

    def texts(self, rows: Array) -> Ragged:
        offsets = np.zeros(len(rows) + 1, np.int64)
        return Ragged(offsets, _gather_column(self.table, rows, _TEXT, offsets).data)


@helper
def _batch_of(table: Array, row: int) -> Any:
    low, high = 0, len(table)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if table[middle, 0] <= row else (low, middle)
    return low


@helper
def _value_at(table: Array, row: int, column: int) -> Any:
    """The address and the length of a row's value."""
    batch = _batch_of(table, row)
    bounds = view(table[batch, column] + 8 * (row - table[batch, 0]), 2, np.int64)
    return table[batch, column + 1] + bounds[0], bounds[1] - bounds[0]


@helper
def vectors_at(table: Array, row: int) -> Any:
    return _value_at(table, row, _VECTORS)


@helper
def _copy(address: int, length: int, target: Array) -> None:
    source = view(address, length, np.uint8)
    for at in range(length):
        target[at] = source[at]


@kernel(TABLE, reads(np.int64), np.int64, writes(np.int64))
def _gather_column(table: Array, rows: Array, column: int, offsets: Array) -> Array:
    for at, row in enumerate(rows):
        offsets[at + 1] = offsets[at] + _value_at(table, row, column)[1]
    data = np.empty(offsets[-1], np.uint8)
    for at, row in enumerate(rows):
        address, length = _value_at(table, row, column)
        _copy(address, length, data[offsets[at] :])
    return data


@kernel(TABLE, reads(np.int64))
def _sizes(table: Array, rows: Array) -> Array:
    sizes = np.full(len(rows), _HEAD_BYTES)
    for at, row in enumerate(rows):
        for column in (_LABELS, _TEXT, _VECTORS):
            sizes[at] += _value_at(table, row, column)[1]
    return sizes


@kernel(_BYTES, reads(np.int64, 2), _BYTES, _BYTES, _BYTES)
def _are_intact(heads: Array, offsets: Array, labels: Array, text: Array, vectors: Array) -> bool:
    """As `Events.intact`, without a call to Python for each event."""
    for at in range(offsets.shape[1] - 1):
        head = heads[at * _HEAD_BYTES : (at + 1) * _HEAD_BYTES]
        checksum = crc32(head[4:], 0)
        for column, data in enumerate((labels, text, vectors)):
            checksum = crc32(data[offsets[column, at] : offsets[column, at + 1]], checksum)
        if checksum != view(head.ctypes.data, 1, np.uint32)[0]:
            return False
    return True


@kernel(TABLE, reads(np.int64))
def _gather(table: Array, rows: Array) -> Any:
    head = np.empty(len(rows) * _HEAD_BYTES, np.uint8)
    for at, row in enumerate(rows):
        batch = _batch_of(table, row)
        _copy(table[batch, 1] + _HEAD_BYTES * (row - table[batch, 0]), _HEAD_BYTES, head[at * _HEAD_BYTES :])
    offsets = np.zeros((3, len(rows) + 1), np.int64)
    labels = _gather_column(table, rows, _LABELS, offsets[0])
    text = _gather_column(table, rows, _TEXT, offsets[1])
    return head, offsets, labels, text, _gather_column(table, rows, _VECTORS, offsets[2])
