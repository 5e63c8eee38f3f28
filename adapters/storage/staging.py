"""A second set of partitions, with another model's vectors, that takes the place of the first in one step."""

import shutil
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from longhold.adapters.files import remove_unfinished, sync_folder
from longhold.adapters.storage import settings_file
from longhold.adapters.storage.arrow_files import Unsound
from longhold.adapters.storage.event_files import EventFile, find_event_files
from longhold.adapters.storage.log import Log
from longhold.domain.config.settings import Settings
from longhold.domain.history.events import Events
from longhold.domain.history.successors import Due
from longhold.domain.model.labels import name_hash
from longhold.domain.ragged import Array

_NAME = "reembedding"


class Staging:
    """The files that a reembed has made so far for one model."""

    def __init__(self, folder: Path, embedder: str | None) -> None:
        self._folder = folder / _NAME / f"{name_hash(repr(embedder)) % 2**64:016x}"

    def event_files(self, commands: Array | None = None) -> list[EventFile]:
        """As far as they follow one another from the first event. It removes the others.

        With the ids of the store's `commands` by event number, each must also be sound and of that history.
        """
        event_files: list[EventFile] = []
        for event_file in find_event_files(self._folder / "partitions"):
            follows = event_file.first == (event_files[-1].last if event_files else 0) + 1
            if follows and (commands is None or _is_true_copy(event_file, commands)):
                event_files.append(event_file)
            else:
                Path(event_file.path).unlink()
        return event_files

    def last(self) -> int:
        """The last event that is staged."""
        return max((event_file.last for event_file in self.event_files()), default=0)

    def add(self, partition_folder: str, events: Events) -> None:
        EventFile.write(self._folder / "partitions" / partition_folder, events)

    def commit(self, settings: Settings, size: int) -> None:
        """Commits if it holds all `size` events.

        The backends will start afresh, so the new log holds every event until they have them.
        """
        event_files = self.event_files()
        if sum(event_file.last + 1 - event_file.first for event_file in event_files) != size:
            return
        shutil.rmtree(self._folder / "log", ignore_errors=True)
        with closing(Log(self._folder / "log")) as log:
            log.begin_segment(0)
            for event_file in event_files:
                log.append(event_file.read())
        settings_file.write_settings(self._folder, settings)

    def is_committed(self) -> bool:
        return (self._folder / settings_file.NAME).exists()


def finish_switch(folder: Path) -> None:
    """Moves a committed set into place. After a crash, running it again goes on."""
    for settings in folder.glob(f"{_NAME}/*/{settings_file.NAME}"):
        for part in ("partitions", "log"):
            if (settings.parent / part).exists():
                if (folder / part).exists():
                    shutil.rmtree(folder / part)
                (settings.parent / part).rename(folder / part)
        sync_folder(folder)
        settings.replace(folder / settings_file.NAME)
        sync_folder(folder)
        shutil.rmtree(folder / _NAME)
        return


def exists(folder: Path) -> bool:
    return (folder / _NAME).exists()


def erase(folder: Path, due: Due) -> None:
    """Rewrites these events in every set that is not committed."""
    for staged in folder.glob(f"{_NAME}/*/"):
        if (staged / settings_file.NAME).exists():
            continue
        remove_unfinished(staged)
        if (staged / "log").exists():  # of a commit that was cut short
            shutil.rmtree(staged / "log")
        for event_file in find_event_files(staged / "partitions"):
            if len((own := due.between(event_file.first, event_file.last)).numbers):
                _erase_in(event_file, own)


def _erase_in(event_file: EventFile, due: Due) -> None:
    """A damaged file is only removed, since a copy would get a fresh checksum."""
    path = Path(event_file.path)
    with suppress(Unsound):
        erased = due.applied_to(events := event_file.read())
        if np.array_equal(erased.head["checksum"], events.head["checksum"]):
            return
        EventFile.write(path.parent, erased)
    path.unlink()
    sync_folder(path.parent)


def _is_true_copy(event_file: EventFile, commands: Array) -> bool:
    expected = commands[event_file.first : event_file.last + 1]
    with suppress(Unsound):
        return np.array_equal(event_file.map().head["command"], expected)
    return False
