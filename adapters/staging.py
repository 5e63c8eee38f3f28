"""A second set of partitions, with another model's vectors, that takes the place of the first in one step."""

import shutil
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from longhold.adapters import settings_file
from longhold.adapters.arrow_files import Unsound
from longhold.adapters.files import remove_unfinished, sync_folder
from longhold.adapters.log import Log
from longhold.adapters.pieces import Piece, find_pieces
from longhold.domain.events import Events
from longhold.domain.labels import name_hash
from longhold.domain.ragged import Array
from longhold.domain.settings import Settings
from longhold.domain.successors import Due

_NAME = "reembedding"


class Staging:
    def __init__(self, folder: Path, embedder: str | None) -> None:
        self._folder = folder / _NAME / f"{name_hash(repr(embedder)) % 2**64:016x}"

    def pieces(self, commands: Array | None = None) -> list[Piece]:
        """As far as they follow one another from the first event. It removes the others.

        With the ids of the store's `commands` by event number, each must also be sound and of that history.
        """
        pieces: list[Piece] = []
        for piece in find_pieces(self._folder / "partitions"):
            follows = piece.first == (pieces[-1].last if pieces else 0) + 1
            if follows and (commands is None or _is_true_copy(piece, commands)):
                pieces.append(piece)
            else:
                Path(piece.path).unlink()
        return pieces

    def last(self) -> int:
        """The last event that is staged."""
        return max((piece.last for piece in self.pieces()), default=0)

    def add(self, partition_folder: str, events: Events) -> None:
        Piece.write(self._folder / "partitions" / partition_folder, events)

    def commit(self, settings: Settings, size: int) -> None:
        """Commits if it holds all `size` events.

        The backends will start afresh, so the new log holds every event until they have them.
        """
        pieces = self.pieces()
        if sum(piece.last + 1 - piece.first for piece in pieces) != size:
            return
        shutil.rmtree(self._folder / "log", ignore_errors=True)
        with closing(Log(self._folder / "log")) as log:
            log.begin_segment(0)
            for piece in pieces:
                log.append(piece.read())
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
        for piece in find_pieces(staged / "partitions"):
            if len((own := due.between(piece.first, piece.last)).numbers):
                _erase_in(piece, own)


def _erase_in(piece: Piece, due: Due) -> None:
    """A damaged file is only removed, since a copy would get a fresh checksum."""
    path = Path(piece.path)
    with suppress(Unsound):
        erased = due.applied_to(events := piece.read())
        if np.array_equal(erased.head["checksum"], events.head["checksum"]):
            return
        Piece.write(path.parent, erased)
    path.unlink()
    sync_folder(path.parent)


def _is_true_copy(piece: Piece, commands: Array) -> bool:
    expected = commands[piece.first : piece.last + 1]
    with suppress(Unsound):
        return np.array_equal(piece.map().head["command"], expected)
    return False
