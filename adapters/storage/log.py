"""The event log: segments of checksummed frames. An append is on disk when it returns."""

import mmap
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from longhold.adapters.files import make_folder, replacing, sync_folder
from longhold.adapters.locks import is_still_at
from longhold.adapters.storage.log_frames import Frame, pack_frame, scan_frames, unpack_frame
from longhold.domain.errors import Damaged, WriteFailed
from longhold.domain.history.events import Events
from longhold.domain.ragged import Array

_SEGMENT_BYTES = 32 << 20
_REWRITE_EVENTS = 256
_sync = getattr(os, "fdatasync", os.fsync)
Reader = Callable[[Array], Events]


@dataclass(eq=False)
class _Segment:
    path: Path  # named for the number that was next when it began, and its salt
    numbers: list[Array] = field(default_factory=list)  # for each frame
    frames: list[Frame] = field(default_factory=list)  # those found on opening
    flaws: set[str] = field(default_factory=set)
    size: int = 0

    @classmethod
    def new(cls, folder: Path, first: int) -> _Segment:
        return cls(folder / f"{first:012d}-{os.urandom(8).hex()}.log")

    @classmethod
    def read(cls, path: Path) -> _Segment:
        segment = cls(path)
        with segment.mapped() as data:
            segment.size = len(data)
            for found in scan_frames(data, segment.salt):
                if isinstance(found, Frame):
                    segment.frames.append(found)
                    segment.numbers.append(unpack_frame(data, found).numbers.copy())
                else:
                    segment.flaws.add(found)
        return segment

    @property
    def salt(self) -> int:
        return int(self.path.name[13:29], 16)

    def all_numbers(self) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *self.numbers])

    @contextmanager
    def mapped(self) -> Iterator[bytes | mmap.mmap]:
        with self.path.open("rb") as file:
            # A killed writer may have left its last frame in the page cache only.
            os.fsync(file.fileno())
            if os.fstat(file.fileno()).st_size == 0:
                yield b""
                return
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data


class Log:
    """Once other copies hold an event it is dropped here, so older segments have holes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._sealed = [
            _Segment.read(path) for path in sorted(folder.glob(f"{'[0-9]' * 12}-{'[0-9a-f]' * 16}.log"))
        ]
        self._open: tuple[_Segment, int] | None = None
        self._unfenced = [s for s in self._sealed if s.path.name[:12] == self._sealed[-1].path.name[:12]]
        self.reached = max(
            (max(int(s.path.name[:12]) - 1, int(s.all_numbers().max(initial=0))) for s in self._sealed),
            default=0,
        )
        self.faults = [f"{s.path} is damaged" for s in self._sealed if "damaged" in s.flaws]
        if not self._sealed:
            self.faults.append(f"{folder} is missing or empty")

    @property
    def has_sealed_segments(self) -> bool:
        return bool(self._sealed)

    def query(self, first: int, last: int) -> Events:
        """What it held of these events when it was opened."""
        found = []
        for segment in reversed(self._sealed):
            frames = zip(segment.frames, segment.numbers, strict=False)
            if wanted := [frame for frame, numbers in frames if numbers[0] <= last and numbers[-1] >= first]:
                with segment.mapped() as data:
                    found += [unpack_frame(data, frame) for frame in wanted]
        events = Events.concat(found)
        return events.where((events.numbers >= first) & (events.numbers <= last)).in_order()

    def begin_segment(self, reached: int) -> None:
        with self._lock:
            self.reached = max(self.reached, reached)
            self._begin_segment()

    def append(self, events: Events) -> None:
        """After `WriteFailed` the log is as it was. After another OSError, only reopening can tell."""
        with self._lock:
            if not self.is_current():
                raise Damaged(f"the log in {self._folder} was changed or removed while in use")
            segment, descriptor = self._open or self._begin_segment()
            if segment.size >= _SEGMENT_BYTES:
                segment, descriptor = self._begin_segment()
            frame = memoryview(pack_frame(events, segment.salt))
            try:
                written = 0
                while written < len(frame):
                    written += os.pwrite(descriptor, frame[written:], segment.size + written)
            except OSError as error:
                os.ftruncate(descriptor, segment.size)
                raise self._refusal(error) from None
            _sync(descriptor)
            segment.size += len(frame)
            segment.numbers.append(events.numbers.copy())
            self.reached = int(events.numbers[-1])

    def is_current(self) -> bool:
        """False if the segment being written was removed or replaced, as when a backup is put back."""
        if self._open is None:
            return True
        segment, descriptor = self._open
        opened = os.fstat(descriptor)
        return opened.st_size == segment.size and is_still_at(segment.path, opened)

    def trim(self, needed: Array, read: Reader, erased: Array | None = None) -> None:
        """Drops from sealed segments what is not `needed` (a mask by number), and rewrites the `erased`."""
        with self._lock:
            sealed = list(self._sealed) if self._open else []  # a last segment must tell how far we got
        for segment in sealed:
            numbers = segment.all_numbers()
            if numbers.max(initial=0) >= len(needed):
                continue
            kept = numbers[needed[numbers]]
            if not len(kept):
                segment.path.unlink(missing_ok=True)
                with self._lock:
                    self._sealed.remove(segment)
                sync_folder(self._folder)
            elif (
                segment.flaws
                or 2 * len(kept) < len(numbers)
                or (erased is not None and np.isin(erased, numbers).any())
            ):
                self._rewrite(segment, kept, read)

    def restock(self, numbers: Array, read: Reader) -> None:
        """Makes sure that it holds these events."""
        with self._lock:
            held = [segment.all_numbers() for segment in self._segments()]
        missing = np.setdiff1d(numbers, np.concatenate([numbers[:0], *held]))
        for start in range(0, len(missing), 64 * _REWRITE_EVENTS):
            segment = _Segment.new(self._folder, int(missing[start]))
            self._rewrite(segment, missing[start : start + 64 * _REWRITE_EVENTS], read)
            with self._lock:
                self._sealed.append(segment)

    def check(self) -> list[str]:
        """Reads every segment again. The next `trim` rewrites a sealed one that is damaged."""
        with self._lock:
            expected = {segment: len(segment.all_numbers()) for segment in self._segments()}
        faults = []
        for segment, count in expected.items():
            if not segment.path.exists() or len(_Segment.read(segment.path).all_numbers()) < count:
                segment.flaws.add("damaged")
            if "damaged" in segment.flaws:
                faults.append(f"{segment.path} is damaged or missing")
        return faults

    def close(self) -> None:
        if self._open:
            segment, descriptor = self._open
            self._open = None
            self._sealed.append(segment)
            with suppress(OSError):
                os.close(descriptor)

    def _segments(self) -> list[_Segment]:
        return [*self._sealed, *(self._open[:1] if self._open else [])]

    def _begin_segment(self) -> tuple[_Segment, int]:
        segment = _Segment.new(self._folder, self.reached + 1)
        try:
            make_folder(self._folder)
            self._fence()
            descriptor = os.open(segment.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            sync_folder(self._folder)
        except OSError as error:
            raise self._refusal(error) from None
        self.close()
        self._open = segment, descriptor
        return self._open

    def _fence(self) -> None:
        """An earlier writer may wake with its segment open. A copy takes that file's place."""
        for segment in self._unfenced:
            with suppress(FileNotFoundError), segment.mapped() as data, replacing(segment.path) as file:
                file.write(data[: segment.size])
        self._unfenced = []

    def _rewrite(self, segment: _Segment, numbers: Array, read: Reader) -> None:
        batches = np.split(numbers, range(_REWRITE_EVENTS, len(numbers), _REWRITE_EVENTS))
        with replacing(segment.path) as file:
            for batch in batches:
                file.write(pack_frame(read(batch), segment.salt))
        segment.numbers, segment.frames, segment.flaws = batches, [], set()

    def _refusal(self, error: OSError) -> WriteFailed:
        return WriteFailed(f"cannot write the log in {self._folder}: {error.strerror}. Nothing was written")
