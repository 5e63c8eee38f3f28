"""A SQLite file with one writer, and readers that leave no trace.

The writer keeps SQLite's exclusive lock. The WAL's index then lives in its own memory, not in a shared
map, and that makes WAL mode safe on network file systems. SQLite would let no reader in beside it, so
readers go without SQLite's locks, and take turns with the writer through a file lock of ours.
"""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from longhold.adapters.backends.claims import PATIENCE_SECONDS, FileClaim, patiently
from longhold.adapters.files import sync_folder
from longhold.adapters.forks import closed_in_child
from longhold.domain.errors import Damaged, Unavailable

_DOWN = {
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_NOLFS, sqlite3.SQLITE_PERM, sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}  # fmt: skip


class SqliteFile:
    """A database with one writer, which readers in other processes take turns with."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # SQLite puts the WAL beside a link's target
        self._wal, self._turn_path = self._beside("-wal"), self._beside(".turn")
        self._claim = FileClaim(self._beside(".lock"), str(path))
        self._turn: BinaryIO | None = None
        self._writer: sqlite3.Connection | None = None
        self._left_as: tuple[tuple[int, ...], ...] = ((), ())

    def claim(self) -> None:
        with self._errors():
            self._claim.take()
            if self._turn is None:
                self._turn_path.touch(0o600)
                self._turn = closed_in_child(self._turn_path.open("r+b", buffering=0))

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._errors(), self._as_writer() if self._claim.taken else self._as_guest() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._errors(), self._writers_turn(), self._as_writer() as connection:
            yield connection

    def remove(self) -> None:
        with self._errors(), self._writers_turn():
            self._disconnect()
            for path in (self.path, self._wal, self._beside("-shm"), self._beside("-journal")):
                path.unlink(missing_ok=True)
            sync_folder(self.path.parent)

    def close(self) -> None:
        turn, self._turn = self._turn, None
        if turn is not None:
            with suppress(OSError, sqlite3.Error), turn:
                patiently(lambda: _try_lock(turn, fcntl.LOCK_EX))  # closing writes a checkpoint
                self._disconnect()
        self._claim.release()

    @contextmanager
    def _as_writer(self) -> Iterator[sqlite3.Connection]:
        if self._writer is None:
            os.close(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600))  # the WAL inherits this mode
            sync_folder(self.path.parent)
            self._writer = self._connect("mode=rw")
        elif self._look() != self._left_as:
            raise Unavailable(f"{self.path} was deleted, replaced or changed while in use")
        try:
            yield self._writer
        finally:
            self._left_as = self._look()

    @contextmanager
    def _as_guest(self) -> Iterator[sqlite3.Connection]:
        with ExitStack() as stack:
            if self._turn_path.exists():
                self._wait_for_turn(stack.enter_context(self._turn_path.open("rb")), fcntl.LOCK_SH)
            if not _size(self.path):
                connection = sqlite3.connect(":memory:")
            else:  # unless it is told that the file is immutable, SQLite creates a missing WAL
                connection = self._connect("mode=ro&vfs=unix-none" if _size(self._wal) else "immutable=1")
            yield stack.enter_context(closing(connection))

    @contextmanager
    def _writers_turn(self) -> Iterator[None]:
        self._claim.check()
        assert self._turn is not None
        self._wait_for_turn(self._turn, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._turn, fcntl.LOCK_UN)

    def _wait_for_turn(self, file: BinaryIO, mode: int) -> None:
        if not patiently(lambda: _try_lock(file, mode)):
            raise Unavailable(f"{self.path} is busy in another process")

    def _connect(self, options: str) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?{options}"
        connection = sqlite3.connect(
            uri, uri=True, timeout=PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.text_factory = bytes  # damage can turn any value into text that is not UTF-8
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    def _disconnect(self) -> None:
        if self._writer is not None:
            writer, self._writer = self._writer, None
            writer.close()
            (file, wal), (our_file, our_wal) = self._look(), self._left_as
            if file[:1] != our_file[:1] and wal == our_wal:
                self._wal.unlink(missing_ok=True)  # or SQLite would apply it to the file that is there now

    def _look(self) -> tuple[tuple[int, ...], ...]:
        return _identity(self.path), _identity(self._wal)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"{self.path}: {error}") from error
        except (sqlite3.Error, UnicodeDecodeError) as error:  # the latter: a message quotes a damaged schema
            code = getattr(error, "sqlite_errorcode", 0)
            # SQLite also takes a file for read-only when the version in its header is damaged.
            bad_header = code == sqlite3.SQLITE_READONLY and os.access(self.path, os.W_OK)
            if code & 0xFF in _DOWN and not bad_header:
                raise Unavailable(f"{self.path}: {error}") from error
            raise Damaged(f"{self.path} is damaged: {error}") from error


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _identity(path: Path) -> tuple[int, ...]:
    """Inode, size and time of change. Empty if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
