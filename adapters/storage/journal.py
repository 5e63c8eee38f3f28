"""An open store's history: the log, the partitions' files, and the ledger that indexes them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from longhold.adapters.files import replacing
from longhold.adapters.storage.archive import Archive
from longhold.adapters.storage.arrow_files import is_sound
from longhold.adapters.storage.event_files import Changes
from longhold.adapters.storage.log import Log
from longhold.domain.errors import Unavailable, WriteFailed
from longhold.domain.history.events import Events
from longhold.domain.history.ledger import Ledger
from longhold.domain.history.successors import Due
from longhold.domain.model.strength import Fading
from longhold.domain.query.layout import Marks, Summary
from longhold.domain.ragged import Array

Mask = Callable[[], Array]  # by event number


class Journal:
    """Keeps the log, the partitions' files and the ledger in step."""

    def __init__(self, folder: Path, log: Log, archive: Archive) -> None:
        self.log, self.archive = log, archive
        self.lock = threading.RLock()  # for the ledger, and all that must keep in step with it
        self.ledger = Ledger(archive.size)
        self.summaries = [Summary()]
        self.marks = Marks(0, 0)
        self._folder = folder
        self._erasing = folder / "erasing"  # there while an index may hold words that its events have lost
        self._files = threading.Lock()
        self._closed = False
        for events in archive.batches(1, archive.size):
            self._index(events)

    def take_in(self, events: Events) -> None:
        """Once the log has them."""
        with self.lock:
            self.archive.append(events)
            self._index(events)

    def read(self, numbers: Array) -> Events:
        ascending, places = np.unique(numbers, return_inverse=True)
        events = self.archive.read(ascending)
        return self.ledger.links.redacted(events).take(places)

    def changes(self, partition: int, since: int, fading: Fading) -> Changes:
        archive = self.archive
        with self.lock:
            first, last = archive.last_of(partition - 1) + 1, min(archive.last_of(partition), archive.size)
            event_files = archive.event_files_of(partition)
            start = max(first, since + 1, event_files[-1].last + 1 if event_files else 0)
            tail = Events.concat(list(archive.batches(start, last)))
            folder = str(archive.folder_of(partition)) if first <= last else ""
            overlay = self.ledger.overlay(first, last, since)
            return Changes(
                partition,
                archive.capacity,
                since,
                archive.size,
                folder,
                [event_file.path for event_file in event_files],
                tail,
                overlay,
                fading,
                self.marks,
            )

    def flush(self, everything: bool) -> None:
        with self.changing_files():
            self.archive.flush(everything)

    def restock_log(self, numbers: Array) -> None:
        """Puts back those of these events that the log has dropped."""
        with self.changing_files():
            self.log.restock(numbers[numbers <= self.archive.flushed], self.archive.read)

    def trim_log(self, durably_held: Mask, seal: bool) -> None:
        """Leaves in the log what lacks two other copies on disk. `seal` reaches its newest events too."""
        with self.changing_files():
            if seal:
                self.log.begin_segment(self.archive.size)
            if self.log.has_sealed_segments:  # the mask takes time in a large store
                self.log.trim(self._needed(durably_held), self.archive.read)

    def erase(self, due: Due, durably_held: Mask, reindex: Callable[[list[int]], None]) -> None:
        """Rewrites these events in the log, the partitions and their indexes. One thread at a time.

        The log goes first: the ledger is made from the partitions, so after a crash the rest is still due.
        """
        with self.changing_files():
            numbers = due.numbers
            partitions = np.unique((numbers - 1) // self.archive.capacity).tolist()
            if self._erasing.exists():
                partitions = list(range(len(self.summaries)))
            if not partitions:
                return
            with replacing(self._erasing):
                pass
            self.archive.flush(everything=True)
            self.log.begin_segment(self.archive.size)
            self.log.trim(
                self._needed(durably_held), lambda some: due.applied_to(self.archive.read(some)), numbers
            )
            for event_file in self.archive.event_files:
                if len((own := due.between(event_file.first, event_file.last)).numbers):
                    rewritten = self.archive.erase(event_file, own)
                    with self.lock:
                        self.ledger.erased(rewritten)
        reindex(partitions)  # it waits for other actors, so flushing and trimming go on meanwhile
        with self.changing_files():
            self._erasing.unlink(missing_ok=True)

    def check(self) -> tuple[list[str], list[str]]:
        """Reads every file again. Returns the faults of the log, and those of the partitions."""
        with self._files:
            damaged = (
                event_file.path
                for event_file in self.archive.event_files
                if not is_sound(Path(event_file.path))
            )
            return self.log.check(), [f"{path} is damaged or missing" for path in damaged]

    def is_untouched(self) -> bool:
        """A quick look at whether anyone else has changed the files."""
        with self._files:
            return self.log.is_current() and self.archive.is_untouched()

    @contextmanager
    def changing_files(self) -> Iterator[None]:
        """Keeps other changes to the files out, and `close` waiting. Taken before `lock`, never after."""
        with writing_in(self._folder), self._files:
            if self._closed:
                raise Unavailable("the store is stopping")
            yield

    def close(self) -> None:
        """Returns once no file is being changed, and none will be."""
        with self._files:
            self._closed = True
            self.log.close()

    def _needed(self, durably_held: Mask) -> Array:
        spare = durably_held()[: self.archive.flushed + 1]
        needed = np.ones(self.log.reached + 1, bool)
        needed[: len(spare)] = ~spare
        return needed

    def _index(self, events: Events) -> None:
        archive, before = self.archive, self.ledger.size
        earliest_changed = self.ledger.append(events)
        active = archive.partition_of(self.ledger.size)
        self.summaries += [Summary() for _ in range(len(self.summaries), active + 1)]
        for partition in range(archive.partition_of(before + 1), active + 1):
            start = max(archive.last_of(partition - 1) - before, 0)
            self.summaries[partition].add(events.head[start : archive.last_of(partition) - before])
        if active != self.marks.active or earliest_changed <= archive.last_of(active - 1):
            self.marks = Marks(active, self.ledger.size)


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turns the disk's refusal into `WriteFailed`."""
    try:
        yield
    except OSError as error:
        raise WriteFailed(f"cannot write in {folder}: {error.strerror or error}") from error
