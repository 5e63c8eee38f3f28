"""Where cold storage keeps its files."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from longhold.adapters.backends.claims import FileClaim
from longhold.adapters.files import UNFINISHED, replacing, sync_folder
from longhold.domain.ragged import Bytes


class Folder(Protocol):
    """Whole files by name, with one writer."""

    where: str

    def claim(self, writer: str) -> None: ...

    def check_claim(self) -> None: ...

    def release(self) -> None:
        """Never raises."""

    def sizes(self) -> dict[str, int]: ...

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def write(self, name: str, content: Bytes) -> None:
        """Durably, and whole or not at all."""

    def remove(self, names: list[str]) -> None: ...

    def sweep(self, names: list[str]) -> None:
        """Removes these files, and what interrupted writes left behind, for good."""


class LocalFolder:
    """Cold storage in a folder of this machine."""

    def __init__(self, path: Path) -> None:
        self.where = str(path)
        self._path = path
        self._claim = FileClaim(path / "_longhold.lock", self.where)

    def claim(self, writer: str) -> None:
        self._claim.take()

    def check_claim(self) -> None:
        self._claim.check()

    def release(self) -> None:
        self._claim.release()

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with suppress(FileNotFoundError), os.scandir(self._path) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    sizes[entry.name] = entry.stat().st_size
        return sizes

    def read(self, name: str) -> bytes | None:
        try:
            return (self._path / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: Bytes) -> None:
        with replacing(self._path / name) as file:
            file.write(content)

    def remove(self, names: list[str]) -> None:
        for name in names:
            (self._path / name).unlink(missing_ok=True)

    def sweep(self, names: list[str]) -> None:
        # Not below this folder: another writer may be at work there.
        self.remove(names + [path.name for path in self._path.glob(f".*{UNFINISHED}")])
        sync_folder(self._path)
