"""Opens a store's history from whatever copies are left. It is whole afterwards, or refused."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from longhold.adapters.files import remove_unfinished
from longhold.adapters.storage.archive import Archive
from longhold.adapters.storage.arrow_files import Unsound, is_sound
from longhold.adapters.storage.event_files import EventFile, find_event_files
from longhold.adapters.storage.log import Log
from longhold.domain.errors import Damaged
from longhold.domain.history.events import Events, Position

Source = Callable[[int, int], Events]  # what a copy holds from a first to a last number
_STEP = 2048


class Recovery:
    """Reads each event from the first copy that has it whole, and notes what it repaired."""

    def __init__(self, folder: Path, capacity: int) -> None:
        for part in ("log", "partitions", "reembedding"):
            remove_unfinished(folder / part)
        self.log = Log(folder / "log")
        self._archive = Archive(folder / "partitions", capacity)
        self._found = find_event_files(self._archive.folder)
        self._sound = [event_file for event_file in self._found if is_sound(Path(event_file.path))]
        self.reached = max([self.log.reached, *(event_file.last for event_file in self._found)])
        self.repairs = self.log.faults + [f"{p.path} is damaged" for p in set(self._found) - set(self._sound)]
        self._local: list[Source] = [self._from_event_files, self.log.query]

    def agrees_with(self, position: Position, source: Source) -> bool:
        """Whether a backend followed our history, and not a fork's, as far as we can tell."""
        if not (number := min(position.number, self.reached)):
            return True
        ours = gather(self._local, number, number).head["command"].tolist()
        theirs = (
            [position.lineage]
            if number == position.number
            else source(number, number).head["command"].tolist()
        )
        return not ours or ours == theirs

    def run(self, backends: Sequence[Source], progress: Callable[[int], None]) -> Archive:
        """Brings the archive as far as the folder is known to have got. A second run goes on from a crash."""
        archive = self._archive
        # A file is out of place after the capacity was changed, and then only serves as a source.
        usable = {
            event_file.first: event_file
            for event_file in reversed(self._sound)
            if self._is_in_place(event_file)
        }
        fetched = 0
        while (first := archive.size + 1) <= self.reached:
            progress(first)
            if first in usable:
                archive.insert(usable[first])
                continue
            following = min((start for start in usable if start > first), default=self.reached + 1)
            last = min(first + _STEP, archive.last_of(archive.partition_of(first)) + 1, following) - 1
            local = gather(self._local, first, last)
            events = gather(backends, first, last, local)
            self._refuse_holes(events, first, last)
            archive.append(events)
            fetched += len(events) - len(local)
            if len(events) > len(local) or self._found_from(first):
                archive.flush(everything=True)
            else:
                with suppress(OSError):  # a full disk must not stop reads
                    archive.flush(everything=False)
        if fetched:
            self.repairs.append(f"{fetched:,} events that the folder lacked were fetched from the backends")
        self._remove_unused()
        return archive

    def catch_up(self, backend: Source, last: int, complete: bool, progress: Callable[[int], None]) -> None:
        """After `run`, takes what a backend has beyond the folder, up to the first event that it lacks."""
        archive = self._archive
        while (first := archive.size + 1) <= last:
            progress(first)
            events = backend(first, end := min(first + _STEP - 1, last))
            if complete and self.log.faults:
                self._refuse_holes(events, first, end)
            if len(events := events.where(events.numbers == np.arange(len(events)) + first)):
                archive.append(events)
                archive.flush(everything=True)
            if archive.size < end:
                break
        if (fetched := archive.size - self.reached) > 0:
            self.repairs.append(
                f"{fetched:,} events that came after the folder's were fetched from a backend"
            )

    def _found_from(self, number: int) -> bool:
        return any(event_file.last >= number for event_file in self._found)

    def _is_in_place(self, event_file: EventFile) -> bool:
        partition = self._archive.partition_of(event_file.first)
        named = Path(event_file.path).parent.name.startswith(f"{partition:03d}_")
        return named and partition == self._archive.partition_of(event_file.last)

    def _from_event_files(self, first: int, last: int) -> Events:
        slices = []
        for event_file in self._sound:
            if event_file.first <= last and event_file.last >= first:
                with suppress(Unsound):  # as when it has been merged into another since
                    start, stop = max(first, event_file.first), min(last, event_file.last) + 1
                    slices.append(event_file.read().slice(start - event_file.first, stop - event_file.first))
        return Events.concat(slices).in_order()

    def _refuse_holes(self, events: Events, first: int, last: int) -> None:
        if len(missing := np.setdiff1d(np.arange(first, last + 1), events.numbers)):
            raise Damaged(
                f"event {missing[0]:,} of the store in {self._archive.folder.parent} is in no readable copy "
                f"({'; '.join(self.repairs) or 'files are missing from its partitions folder'}). "
                "Bring back a backend that is down, or make a new store with longhold.restore"
            )

    def _remove_unused(self) -> None:
        kept = self._archive.event_files
        for event_file in set(self._found) - set(kept):
            Path(event_file.path).unlink(missing_ok=True)
        for folder in set(self._archive.folder.glob("[0-9]*_[0-9]*/")) - {Path(p.path).parent for p in kept}:
            shutil.rmtree(folder)


def gather(sources: Iterable[Source], first: int, last: int, events: Events | None = None) -> Events:
    """Asks one source after another, until all of these events are there."""
    events = events or Events.empty()
    for source in sources:
        if len(events) > last - first:
            break
        events = Events.concat([events, source(first, last)]).in_order()
    return events
