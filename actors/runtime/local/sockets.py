"""A store's Unix socket, `run/socket` in its folder. Only its owner can reach it, or stand behind it."""

import os
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from longhold.adapters.forks import closed_in_child
from longhold.domain.errors import Held

_FOLDER, _NAME = "run", "socket"
_DESCRIPTORS = Path("/proc/self/fd")


class Peer(NamedTuple):
    """The process at the other end of a socket."""

    pid: int  # 0 if this process cannot see it
    user: int


class Listener:
    """The socket's listening end. Only the holder of the folder's lock makes one."""

    def __init__(self, folder: Path) -> None:
        (folder / _FOLDER).mkdir(0o700, exist_ok=True)
        self.socket = closed_in_child(socket.socket(socket.AF_UNIX))
        self._folder = _open_private(folder)  # the store's folder may be moved while it runs
        try:
            os.fchmod(self._folder, 0o700)  # a copy may have lost its mode
            self._unlink()
            with _address(self._folder, folder) as address:
                self.socket.bind(address)
            self.socket.listen(socket.SOMAXCONN)
        except OSError:
            self.socket.close()
            os.close(self._folder)
            raise

    def close(self) -> None:
        """Leaves no socket in the folder, since most ways to copy a folder fail on one."""
        self._unlink()
        os.close(self._folder)
        self.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
        self.socket.close()

    def _unlink(self) -> None:
        if _NAME in os.listdir(self._folder):  # noqa: PTH208
            os.unlink(_NAME, dir_fd=self._folder)


def connect(folder: Path, timeout: float) -> socket.socket | None:
    """None if no one listens."""
    line = closed_in_child(socket.socket(socket.AF_UNIX))
    try:
        descriptor = _open_private(folder)
        try:
            line.settimeout(timeout)
            with _address(descriptor, folder) as address:
                line.connect(address)
        finally:
            os.close(descriptor)
        if (user := peer_of(line).user) != os.geteuid():
            raise _of_another_user(folder, user)
    except BaseException as error:
        line.close()
        if isinstance(error, FileNotFoundError | ConnectionError | BlockingIOError):
            return None
        raise
    return line


def peer_of(line: socket.socket) -> Peer:
    if sys.platform == "linux":
        return Peer(*struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[:2])
    return Peer(0, struct.unpack_from("II", line.getsockopt(0, socket.LOCAL_PEERCRED, 76))[1])


def _open_private(folder: Path) -> int:
    """The store's own folder may be open to all, so another user could have made this one."""
    if (owner := (folder / _FOLDER).lstat().st_uid) == os.geteuid():
        descriptor = os.open(folder / _FOLDER, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        if (owner := os.fstat(descriptor).st_uid) == os.geteuid():
            return descriptor
        os.close(descriptor)
    raise _of_another_user(folder, owner)


@contextmanager
def _address(descriptor: int, folder: Path) -> Iterator[str]:
    """A short name for the socket, whose whole path must fit in about a hundred bytes."""
    if _DESCRIPTORS.is_dir():
        yield f"{_DESCRIPTORS}/{descriptor}/{_NAME}"
    else:
        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            Path(short, _FOLDER).symlink_to(folder / _FOLDER)
            yield f"{short}/{_FOLDER}/{_NAME}"


def _of_another_user(folder: Path, user: int) -> Held:
    return Held(
        f"{folder / _FOLDER} belongs to user {user}, and this program runs as user {os.geteuid()}: "
        "open the store as its owner. If the store is yours and is not running, delete that folder"
    )
