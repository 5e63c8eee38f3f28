"""Every event of a store by number: the partitions' files, and a tail that is not in them yet.

Partition n has the events from n * capacity + 1 on, so an event's address is plain arithmetic.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from pathlib import Path

from longhold.adapters.storage.arrow_files import Unsound, is_sound
from longhold.adapters.storage.event_files import EventFile, map_event_file
from longhold.domain.history.events import Events
from longhold.domain.history.successors import Due
from longhold.domain.ragged import Array

FILE_EVENTS = 4096
FILE_BYTES = 16 << 20
_first = attrgetter("first")


class Archive:
    """Any thread may read or append. One at a time may `flush`, `insert` or `erase`."""

    def __init__(self, folder: Path, capacity: int) -> None:
        self.folder = folder
        self.capacity = capacity
        self.size = 0
        self.tail_bytes = 0
        self._event_files: list[EventFile] = []
        self._stamps: dict[EventFile, int | None] = {}
        self._tail: list[Events] = []
        self._tail_firsts: list[int] = []
        self._lock = threading.Lock()
        self._map = lru_cache(maxsize=64)(map_event_file)

    @property
    def flushed(self) -> int:
        """The last event that is in a file."""
        return self._event_files[-1].last if self._event_files else 0

    @property
    def event_files(self) -> list[EventFile]:
        return list(self._event_files)

    def partition_of(self, number: int) -> int:
        return max(number - 1, 0) // self.capacity

    def last_of(self, partition: int) -> int:
        return (partition + 1) * self.capacity

    def insert(self, event_file: EventFile) -> None:
        """While opening: takes the next file."""
        self._event_files.append(event_file)
        self._stamps[event_file] = _stamp(event_file)
        self.size = event_file.last

    def append(self, events: Events) -> None:
        with self._lock:
            self._tail.append(events)
            self._tail_firsts.append(self.size + 1)
            self.size += len(events)
            self.tail_bytes += events.nbytes

    def read(self, numbers: Array) -> Events:
        """The numbers must ascend."""
        batches, at = [], 0
        while at < len(numbers):
            first, events = self._holding(int(numbers[at]))
            end = int(numbers.searchsorted(first + len(events)))
            batches.append(events.take(numbers[at:end] - first))
            at = end
        events = Events.concat(batches)
        # Only a file can have been damaged.
        if at and numbers[0] <= self.flushed and len(events.intact()) < len(numbers):
            raise Unsound(self.folder)
        return events

    def batches(self, first: int, last: int) -> Iterator[Events]:
        while first <= last:
            start, events = self._holding(first)
            stop = min(len(events), last + 1 - start)
            yield events if stop - (first - start) == len(events) else events.slice(first - start, stop)
            first = start + stop

    def event_files_of(self, partition: int) -> list[EventFile]:
        with self._lock:
            start, end = (
                bisect_left(self._event_files, self.last_of(p) + 1, key=_first)
                for p in (partition - 1, partition)
            )
            return self._event_files[start:end]

    def flush(self, everything: bool) -> None:
        """Writes the tail to files: all of it, or as long as there is enough for a whole file."""
        end = self.size
        while (first := self.flushed + 1) <= end:
            partition = self.partition_of(first)
            last = min(first + FILE_EVENTS - 1, self.last_of(partition))
            if last > end and not everything and self.tail_bytes < FILE_BYTES:
                return
            events = Events.concat(list(self.batches(first, min(last, end))))
            # Many short runs of a store must not leave a file each.
            small = [p for p in self.event_files_of(partition)[-1:] if p.last - p.first < FILE_EVENTS // 8]
            small = [
                event_file
                for event_file in small
                if self._holding(event_file.first)[1].nbytes < FILE_BYTES // 8
            ]
            self._replace(small, Events.concat([*map(EventFile.read, small), events]))

    def erase(self, event_file: EventFile, due: Due) -> Events:
        """Returns what took these events' places."""
        self._replace([event_file], events := due.applied_to(event_file.read()))
        return events.take(due.numbers - event_file.first)

    def folder_of(self, partition: int) -> Path:
        """Named for its number and the second of its first event, which it must have."""
        if event_files := self.event_files_of(partition):
            return Path(event_files[0].path).parent
        first = self.last_of(partition - 1) + 1
        start, events = self._holding(first)
        return self.folder / f"{partition:03d}_{events.head['recorded_at'][first - start] // 1_000_000}"

    def damaged_indexes(self) -> list[Path]:
        """Reads the partitions' saved indexes and graphs through. One that is missing is no fault."""
        paths = [*self.folder.glob("*/index-*.arrow"), *self.folder.glob("*/graph-*.hnsw")]
        return [path for path in paths if not is_sound(path) and path.exists()]

    def is_untouched(self) -> bool:
        return all(_stamp(event_file) == self._stamps[event_file] for event_file in self.event_files)

    def _replace(self, old: list[EventFile], events: Events) -> None:
        event_file = EventFile.write(self.folder_of(self.partition_of(int(events.numbers[0]))), events)
        self._stamps[event_file] = _stamp(event_file)
        with self._lock:
            at = bisect_left(self._event_files, event_file.first, key=_first)
            self._event_files[at : at + len(old)] = [event_file]
            done = bisect_right([*self._tail_firsts[1:], self.size + 1], self.flushed + 1)
            self.tail_bytes -= sum(batch.nbytes for batch in self._tail[:done])
            del self._tail[:done], self._tail_firsts[:done]
            if old:
                self._map.cache_clear()
        for each in old:
            if each != event_file:
                Path(each.path).unlink(missing_ok=True)
                del self._stamps[each]

    def _holding(self, number: int) -> tuple[int, Events]:
        with self._lock:
            if number <= self.flushed:
                event_file = self._event_files[bisect_right(self._event_files, number, key=_first) - 1]
                try:
                    file, events = self._map(event_file.path)
                except FileNotFoundError:
                    raise Unsound(event_file.path) from None
                if not file.is_sound():
                    raise Unsound(event_file.path)
                return event_file.first, events
            at = bisect_right(self._tail_firsts, number) - 1
            return self._tail_firsts[at], self._tail[at]


def _stamp(event_file: EventFile) -> int | None:
    try:
        return Path(event_file.path).stat().st_ctime_ns
    except OSError:
        return None
