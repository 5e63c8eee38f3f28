"""Every event of a store by number: the partitions' files, and a tail that is not in them yet.

Partition n has the events from n * capacity + 1 on, so an event's address is plain arithmetic.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from pathlib import Path

from longhold.adapters.arrow_files import Unsound, is_sound
from longhold.adapters.pieces import Piece, map_piece
from longhold.domain.events import Events
from longhold.domain.ragged import Array
from longhold.domain.successors import Due

PIECE_EVENTS = 4096
PIECE_BYTES = 16 << 20
_first = attrgetter("first")


class Archive:
    """Any thread may read or append. One at a time may `shelve`, `insert` or `erase`."""

    def __init__(self, folder: Path, capacity: int) -> None:
        self.folder = folder
        self.capacity = capacity
        self.size = 0
        self.tail_bytes = 0
        self._pieces: list[Piece] = []
        self._stamps: dict[Piece, int | None] = {}
        self._tail: list[Events] = []
        self._tail_firsts: list[int] = []
        self._lock = threading.Lock()
        self._map = lru_cache(maxsize=64)(map_piece)

    @property
    def shelved(self) -> int:
        """The last event that is in a file."""
        return self._pieces[-1].last if self._pieces else 0

    @property
    def pieces(self) -> list[Piece]:
        return list(self._pieces)

    def partition_of(self, number: int) -> int:
        return max(number - 1, 0) // self.capacity

    def last_of(self, partition: int) -> int:
        return (partition + 1) * self.capacity

    def insert(self, piece: Piece) -> None:
        """While opening: takes the next file."""
        self._pieces.append(piece)
        self._stamps[piece] = _stamp(piece)
        self.size = piece.last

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
        if len(events := Events.concat(batches).intact()) < len(numbers):
            raise Unsound(self.folder)
        return events

    def batches(self, first: int, last: int) -> Iterator[Events]:
        while first <= last:
            start, events = self._holding(first)
            stop = min(len(events), last + 1 - start)
            yield events if stop - (first - start) == len(events) else events.slice(first - start, stop)
            first = start + stop

    def pieces_of(self, partition: int) -> list[Piece]:
        with self._lock:
            start, end = (
                bisect_left(self._pieces, self.last_of(p) + 1, key=_first) for p in (partition - 1, partition)
            )
            return self._pieces[start:end]

    def shelve(self, everything: bool) -> None:
        """Writes the tail to files: all of it, or as long as there is enough for a whole file."""
        end = self.size
        while (first := self.shelved + 1) <= end:
            partition = self.partition_of(first)
            last = min(first + PIECE_EVENTS - 1, self.last_of(partition))
            if last > end and not everything and self.tail_bytes < PIECE_BYTES:
                return
            events = Events.concat(list(self.batches(first, min(last, end))))
            # Many short runs of a store must not leave a file each.
            small = [p for p in self.pieces_of(partition)[-1:] if p.last - p.first < PIECE_EVENTS // 8]
            small = [piece for piece in small if self._holding(piece.first)[1].nbytes < PIECE_BYTES // 8]
            self._replace(small, Events.concat([*map(Piece.read, small), events]))

    def erase(self, piece: Piece, due: Due) -> Events:
        """Returns what took these events' places."""
        self._replace([piece], events := due.applied_to(piece.read()))
        return events.take(due.numbers - piece.first)

    def folder_of(self, partition: int) -> Path:
        """Named for its number and the second of its first event, which it must have."""
        if pieces := self.pieces_of(partition):
            return Path(pieces[0].path).parent
        first = self.last_of(partition - 1) + 1
        start, events = self._holding(first)
        return self.folder / f"{partition:03d}_{events.head['recorded_at'][first - start] // 1_000_000}"

    def damaged_indexes(self) -> list[Path]:
        """Reads the partitions' saved indexes and graphs through. One that is missing is no fault."""
        paths = [*self.folder.glob("*/index-*.arrow"), *self.folder.glob("*/graph-*.hnsw")]
        return [path for path in paths if not is_sound(path) and path.exists()]

    def is_untouched(self) -> bool:
        return all(_stamp(piece) == self._stamps[piece] for piece in self.pieces)

    def _replace(self, old: list[Piece], events: Events) -> None:
        piece = Piece.write(self.folder_of(self.partition_of(int(events.numbers[0]))), events)
        self._stamps[piece] = _stamp(piece)
        with self._lock:
            at = bisect_left(self._pieces, piece.first, key=_first)
            self._pieces[at : at + len(old)] = [piece]
            done = bisect_right([*self._tail_firsts[1:], self.size + 1], self.shelved + 1)
            self.tail_bytes -= sum(batch.nbytes for batch in self._tail[:done])
            del self._tail[:done], self._tail_firsts[:done]
            if old:
                self._map.cache_clear()
        for each in old:
            if each != piece:
                Path(each.path).unlink(missing_ok=True)
                del self._stamps[each]

    def _holding(self, number: int) -> tuple[int, Events]:
        with self._lock:
            if number <= self.shelved:
                piece = self._pieces[bisect_right(self._pieces, number, key=_first) - 1]
                try:
                    file, events = self._map(piece.path)
                except FileNotFoundError:
                    raise Unsound(piece.path) from None
                if not file.is_sound():
                    raise Unsound(piece.path)
                return piece.first, events
            at = bisect_right(self._tail_firsts, number) - 1
            return self._tail_firsts[at], self._tail[at]


def _stamp(piece: Piece) -> int | None:
    try:
        return Path(piece.path).stat().st_ctime_ns
    except OSError:
        return None
