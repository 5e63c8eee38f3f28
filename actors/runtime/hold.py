"""Makes sure that one router at a time runs a store, by three files in its folder.

Whoever has the lock on `lock` runs the store. It says who it is in `holder`, and locks that too: readers
ignore an unlocked notice, so a killed router misleads no one. A program that wants an idle router to leave
makes the file `wanted`.
"""

import fcntl
import json
import math
import os
import secrets
import socket
import tempfile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from longhold.actors.runtime.software import this_software
from longhold.adapters.files import replacing
from longhold.adapters.forks import closed_in_child, no_fork
from longhold.adapters.locks import is_still_at, try_lock
from longhold.domain.errors import Held, InvalidInput, Unavailable, WriteFailed

_FORMAT = 2


class Notice(NamedTuple):
    """Who holds a folder. Later versions may add fields, and earlier ones lack some."""

    id: str = ""  # different for each router
    software: str = "another version"
    machine: str = "another machine"
    pid: int = 0
    node: str = ""


class Hold:
    """A router's lock on the folder, and its notice. Both last until `release`, or until the process dies."""

    def __init__(self, folder: Path, lock: BinaryIO, node: str) -> None:
        self.notice = Notice(secrets.token_hex(8), this_software(), socket.gethostname(), os.getpid(), node)
        self._lock = lock
        try:
            wanted_file(folder).unlink(missing_ok=True)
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
    """Returns the folder's lock, or None if another process has it."""
    try:
        _keep_root_out(folder)
        return try_lock(folder / "lock")
    except OSError as error:
        raise _cannot_hold(folder, error) from error


def holder(folder: Path) -> Notice | None:
    """Returns the notice of the router that runs the store, if one does. It never touches `lock`."""
    try:
        with no_fork, (folder / "holder").open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return None
            except BlockingIOError:
                fields = json.load(file)
                return Notice(**{name: fields[name] for name in Notice._fields if name in fields})
    except FileNotFoundError, NotADirectoryError:
        return None
    except ValueError, TypeError:  # it is damaged, and its author alive
        return Notice()
    except OSError as error:
        raise Unavailable(f"cannot open the store in {folder}: {error.strerror}") from error


def is_wanted(folder: Path) -> bool:
    """Whether a program that cannot use this router is waiting for the store."""
    return wanted_file(folder).exists()


def wanted_file(folder: Path) -> Path:
    return folder / "wanted"


def idle_seconds() -> float:
    """How long a store that no one has open stays up, unless its runtime says otherwise."""
    text = os.environ.get("LONGHOLD_IDLE_SECONDS") or "60"
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InvalidInput(f"LONGHOLD_IDLE_SECONDS must be a number of seconds, not {text!r}")


def _keep_root_out(folder: Path) -> None:
    """Root could run another user's store, but would leave files in it that its owner cannot read."""
    if os.geteuid() == 0 and (folder / "lock").exists() and (owner := (folder / "lock").stat().st_uid):
        with tempfile.TemporaryFile(dir=folder) as new:  # a network mount may give root's files to that user
            if os.fstat(new.fileno()).st_uid != owner:
                raise Held(
                    f"the store in {folder} belongs to user {owner}, and this program runs as root: "
                    "open it as its owner, or `chown -R` the folder"
                )


def _post(path: Path, notice: Notice) -> BinaryIO:
    path.unlink(missing_ok=True)  # first, to make room on a full disk
    with no_fork:
        with replacing(path) as file:
            file.write(json.dumps({"format": _FORMAT, **notice._asdict()}).encode())
        posted = closed_in_child(path.open("r+b", buffering=0))
    fcntl.flock(posted, fcntl.LOCK_EX)
    return posted


def _cannot_hold(folder: Path, error: OSError) -> Exception:
    kind = WriteFailed if folder.is_dir() else Unavailable
    return kind(f"cannot hold the store in {folder}: {error.strerror}")
