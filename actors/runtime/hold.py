"""A router's sole right to a store's folder, and how others learn of it and ask for it.

The file `lock` decides. Its holder posts a notice in `holder`, which counts only while it is locked, so no
kill leaves one that misleads. Another program asks an idle holder to leave by making the file `wanted`.
"""

import fcntl
import json
import math
import os
import secrets
import socket
from pathlib import Path
from typing import BinaryIO, NamedTuple

from longhold.actors.runtime.software import this_software
from longhold.adapters.files import replacing
from longhold.adapters.forks import closed_in_child, no_fork
from longhold.adapters.locks import is_still_at, try_lock
from longhold.domain.errors import InvalidInput, Unavailable, WriteFailed

_FORMAT = 2


class Notice(NamedTuple):
    """Who holds a folder. Later versions may add fields, and earlier ones lack some."""

    id: str = ""  # another for each router
    software: str = "another version"
    machine: str = "another machine"
    pid: int = 0
    node: str = ""


class Hold:
    """Lasts until it is released or the process dies."""

    def __init__(self, folder: Path, lock: BinaryIO, node: str) -> None:
        self.notice = Notice(secrets.token_hex(8), this_software(), socket.gethostname(), os.getpid(), node)
        self._lock = lock
        try:
            (folder / "wanted").unlink(missing_ok=True)
            self._posted = _post(folder / "holder", self.notice)
        except OSError as error:
            lock.close()
            raise _cannot_hold(folder, error) from error
        self._lock_file = folder / "lock", os.fstat(lock.fileno())
        self._notice_file = folder / "holder", os.fstat(self._posted.fileno())

    def is_current(self) -> bool:
        """False once the folder or its lock has been moved, removed or replaced: another may take it then."""
        return not self.has_successor() and is_still_at(*self._lock_file)

    def has_successor(self) -> bool:
        """Whether another router may have begun. Each posts its notice before it reads or writes anything.

        This also shows when a network file system has taken the lock from a silent node.
        """
        return self._lock.closed or not is_still_at(*self._notice_file)

    def release(self) -> None:
        with no_fork:
            self._posted.close()
            self._lock.close()


def lock_folder(folder: Path) -> BinaryIO | None:
    """None if another process has the lock."""
    try:
        return try_lock(folder / "lock")
    except OSError as error:
        raise _cannot_hold(folder, error) from error


def holder(folder: Path) -> Notice | None:
    """Never touches the lock, so it cannot get in a router's way."""
    try:
        with no_fork, (folder / "holder").open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return None
            except BlockingIOError:
                fields = json.load(file)
                return Notice(**{name: fields[name] for name in Notice._fields if name in fields})
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError):  # it is damaged, and its author alive
        return Notice()
    except OSError as error:
        raise Unavailable(f"cannot open the store in {folder}: {error.strerror}") from error


def is_wanted(folder: Path) -> bool:
    """Whether a program that cannot use this router is waiting for the store."""
    return (folder / "wanted").exists()


def idle_seconds() -> float:
    """How long a store that no one has open stays up, unless its runtime says otherwise."""
    text = os.environ.get("LONGHOLD_IDLE_SECONDS") or "60"
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InvalidInput(f"LONGHOLD_IDLE_SECONDS must be a number of seconds, not {text!r}")


def _post(path: Path, notice: Notice) -> BinaryIO:
    path.unlink(missing_ok=True)  # on a full disk, the last one's room is all there is
    with no_fork:
        with replacing(path) as file:
            file.write(json.dumps({"format": _FORMAT, **notice._asdict()}).encode())
        posted = closed_in_child(path.open("r+b", buffering=0))
    fcntl.flock(posted, fcntl.LOCK_EX)
    return posted


def _cannot_hold(folder: Path, error: OSError) -> Exception:
    kind = WriteFailed if folder.is_dir() else Unavailable
    return kind(f"cannot hold the store in {folder}: {error.strerror}")
