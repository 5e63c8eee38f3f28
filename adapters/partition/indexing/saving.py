"""Keeps an index's files in step with it. They are a cache, so a bad or outdated one is just removed."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from longhold.adapters.partition.indexing import segments
from longhold.adapters.partition.indexing.index import Index
from longhold.adapters.partition.indexing.index_file import ANY_INDEX, map_segment, stem_of, write_segment
from longhold.adapters.partition.indexing.segments import Segment
from longhold.adapters.storage.arrow_files import Unsound
from longhold.domain.health import TaskHealth


class _File(NamedTuple):
    path: Path
    size: int  # in rows


class IndexSaver:
    """Loads a partition's index, and saves the segments that have changed on a thread of its own."""

    def __init__(self, folder: str) -> None:
        self.folder, self.health = folder, TaskHealth()
        self._files: list[_File | None] = []  # by segment
        self._written: dict[int, Segment] = {}  # full ones, mapped, which the index still has on the heap
        self._thread = threading.Thread()
        self.index = Index(self._load() if folder else [])
        self.rows = len(self.index)  # how many should be on disk

    def save(self, rows: int = 0) -> None:
        """Starts to write what the disk lacks of so many rows, or of as many as were asked for before."""
        self.finish()
        index = self.index
        self.rows = min(max(self.rows, rows), len(index))
        self._files = [self._kept(number) for number in range(segments.count_of(self.rows))]
        due = {at: index.segment(at).in_memory() for at, file in enumerate(self._files) if not file}
        self._written = {at: each for at, each in self._written.items() if at not in due}
        if due or index.outdated or self.health.status.failing:
            index.outdated.clear()
            self._thread = threading.Thread(target=self._write, args=(due,))
            self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._thread.is_alive()

    def finish(self) -> None:
        if self.is_busy:
            self._thread.join()

    def leave_heap(self) -> bool:
        """Has the index read from their files the full segments that are saved by now. Whether any were."""
        if self.is_busy or self.index.outdated or not self._written:
            return False
        written, self._written = self._written, {}
        for segment in written.values():
            segment.check()
        self.index.replace(written)
        return True

    def remove_others(self) -> None:
        """Any index file but its own may hold words that have been erased."""
        for path in {*Path(self.folder).glob(ANY_INDEX)} - {file.path for file in self._files if file}:
            path.unlink(missing_ok=True)

    def _kept(self, number: int) -> _File | None:
        file = self._files[number] if number < len(self._files) else None
        wanted = min(self.rows - number * segments.ROWS, segments.ROWS)
        is_good = file and number not in self.index.outdated and file.size >= wanted and file.path.exists()
        return file if is_good else None

    def _write(self, due: dict[int, Segment]) -> None:
        """The old files go last, so that a crash leaves no gap, but also if the disk refuses the new."""
        with self.health.attempt():
            try:
                for number in sorted(due):
                    segment = due.pop(number)
                    path = write_segment(Path(self.folder), number, segment)
                    if segment.size == segments.ROWS:
                        with suppress(FileNotFoundError):  # another actor has replaced it
                            self._written[number] = map_segment(path)
                    self._files[number] = _File(path, segment.size)
            finally:
                self.remove_others()

    def _load(self) -> list[Segment]:
        """The segments up to the first that is missing, damaged, or coded around another centre."""
        paths, loaded = sorted(Path(self.folder).glob(ANY_INDEX)), list[Segment]()
        with suppress(OSError, Unsound):  # as when another actor has just replaced one
            while own := [path for path in paths if path.name.startswith(stem_of(len(loaded)))]:
                segment = map_segment(own[-1])  # a crash may leave two, and this has the most rows
                if loaded and not _follows(segment, loaded[-1]):
                    break
                loaded.append(segment)
                self._files.append(_File(own[-1], segment.size))
        with suppress(OSError):
            for path in {*paths} - {file.path for file in self._files if file}:
                path.unlink(missing_ok=True)
        return loaded


def _follows(segment: Segment, earlier: Segment) -> bool:
    centre, earlier_centre = (each.arrays.get("centre", ()) for each in (segment, earlier))
    return earlier.size == segments.ROWS and np.array_equal(centre, earlier_centre)
