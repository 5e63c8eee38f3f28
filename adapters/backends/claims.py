"""How a backend keeps to one writer: a file lock on a disk, a lease on a server."""

import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from longhold.adapters.files import make_folder
from longhold.adapters.locks import is_still_at, try_lock
from longhold.domain.errors import Held, Unavailable

LEASE_SECONDS = 10.0
TOKEN_LENGTH = 16
PATIENCE_SECONDS = 1.0  # a killed process takes a moment to let go of its locks


def held(where: str, writer: str | None = None) -> Held:
    return Held(f"{where} has another writer" + (f": {writer}" if writer else ""))


def unclaimed(where: str) -> Unavailable:
    return Unavailable(f"{where} is only read until it is claimed")


def new_token() -> str:
    """Tells a writer from its successor of the same name."""
    return secrets.token_hex(TOKEN_LENGTH // 2)


def patiently[T](attempt: Callable[[], T]) -> T:
    """Tries for a short while to get a true result."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := attempt()) and time.monotonic() < deadline:
        time.sleep(0.001)
    return result


class FileClaim:
    """A lock that ends with its process."""

    def __init__(self, path: Path, where: str) -> None:
        self._path, self._where = path, where
        self._file: BinaryIO | None = None

    @property
    def taken(self) -> bool:
        return self._file is not None

    def take(self) -> None:
        if self._file is None:
            make_folder(self._path.parent)
            self._file = patiently(lambda: try_lock(self._path))
            if self._file is None:
                raise held(self._where)
        self.check()

    def check(self) -> None:
        if self._file is None:
            raise unclaimed(self._where)
        if not is_still_at(self._path, os.fstat(self._file.fileno())):
            raise Unavailable(f"the lock of {self._where} was deleted or replaced while in use")

    def release(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
