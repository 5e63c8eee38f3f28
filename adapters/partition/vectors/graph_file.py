"""Makes, saves and loads a full partition's hnswlib graph. A bad or outdated file is ignored."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from longhold.adapters.files import UNFINISHED
from longhold.adapters.partition.vectors.hnsw import new_index
from longhold.adapters.storage.arrow_files import digest_of, is_sound
from longhold.domain.ragged import Array

FORMAT = 1
LINKS = 16
_BUILD_EFFORT = 100
_VECTORS_AT_ONCE = 512


class GraphFile:
    """`contents` is a digest of the partition's events, so an erasure outdates the file."""

    def __init__(self, folder: Path, contents: str) -> None:
        self._folder, self._stem = folder, f"graph-{FORMAT}-{contents}"
        self._saving = threading.Lock()
        self._abandoned = False

    def exists(self) -> bool:
        return any(self._paths())

    def load(self, dimensions: int) -> Any:
        for path in self._paths():
            if is_sound(path):  # a damaged one can crash hnswlib
                index = new_index(dimensions)
                index.load_index(str(path))
                return index
            path.unlink(missing_ok=True)
        return None

    def build(self, batches: Sequence[Array]) -> Any:
        """Labels the vectors by their order. Takes minutes, of the time that no one else wants."""
        index = new_index(batches[0].shape[1])
        index.init_index(sum(map(len, batches)), LINKS, _BUILD_EFFORT)
        with ThreadPoolExecutor(1, initializer=_run_when_idle) as idle:
            for vectors in batches:
                for at in range(0, len(vectors), _VECTORS_AT_ONCE):
                    if self._abandoned:
                        return None
                    idle.submit(index.add_items, vectors[at : at + _VECTORS_AT_ONCE], num_threads=1).result()
        return index

    def save(self, index: Any) -> None:
        """Does nothing if it is saved already."""
        with self._saving:
            if not (self._abandoned or self.exists()):
                self._save(index)

    def abandon(self) -> None:
        """Nothing is written after this returns."""
        with self._saving:
            self._abandoned = True

    def remove_outdated(self) -> None:
        """They may hold vectors that have been erased."""
        for path in {*self._folder.glob("graph-*")} - {*self._paths()}:
            path.unlink(missing_ok=True)

    def _paths(self) -> Iterator[Path]:
        return self._folder.glob(f"{self._stem}-*.hnsw")

    def _save(self, index: Any) -> None:
        unfinished = self._folder / f"graph-{os.urandom(8).hex()}{UNFINISHED}"
        try:
            unfinished.touch(mode=0o600)
            index.save_index(str(unfinished))
            if unfinished.stat().st_size != index.index_file_size():  # hnswlib reports no write error
                raise OSError(f"the graph in {self._folder} was saved only in part: is the disk full?")
            unfinished.rename(self._folder / f"{self._stem}-{digest_of(unfinished)}.hnsw")
        finally:
            unfinished.unlink(missing_ok=True)


def _run_when_idle() -> None:
    with suppress(AttributeError, OSError):  # Linux only, where it applies to this thread
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
