"""A second set of partitions, with another model's vectors, that takes the place of the first in one step."""

import shutil
from contextlib import closing
from pathlib import Path

from longhold.adapters import settings_file
from longhold.adapters.arrow_files import is_sound
from longhold.adapters.files import sync_folder
from longhold.adapters.log import Log
from longhold.adapters.pieces import Piece, find_pieces
from longhold.domain.events import Events
from longhold.domain.labels import name_hash
from longhold.domain.settings import Settings

_NAME = "reembedding"


class Staging:
    def __init__(self, folder: Path, embedder: str | None) -> None:
        self._folder = folder / _NAME / f"{name_hash(repr(embedder)) % 2**64:016x}"

    def pieces(self, check: bool = False) -> list[Piece]:
        """As far as they follow one another from the first event."""
        pieces: list[Piece] = []
        for piece in find_pieces(self._folder / "partitions"):
            follows = piece.first == (pieces[-1].last if pieces else 0) + 1
            if follows and (not check or is_sound(Path(piece.path))):
                pieces.append(piece)
            else:
                Path(piece.path).unlink()
        return pieces

    def add(self, partition_folder: str, events: Events) -> None:
        Piece.write(self._folder / "partitions" / partition_folder, events)

    def commit(self, settings: Settings) -> None:
        """The backends will start afresh, so the new log holds every event until they have them."""
        pieces = self.pieces()
        shutil.rmtree(self._folder / "log", ignore_errors=True)
        with closing(Log(self._folder / "log")) as log:
            log.begin_segment(0)
            for piece in pieces:
                log.append(piece.map())
        settings_file.write_settings(self._folder, settings)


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


def discard(folder: Path) -> None:
    """What is not committed may hold the text of memories that have since been erased."""
    shutil.rmtree(folder / _NAME, ignore_errors=True)
