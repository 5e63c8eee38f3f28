"""A store's Unix socket, `run/socket` in its folder. Only the store's owner can connect or listen."""

import os
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from longhold.adapters.forks import closed_in_child, no_fork
from longhold.domain.errors import Held, Unavailable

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
        self._folder = _open_private(folder)  # the store's folder may be moved while it runs
        self.socket = _new_socket()
        try:
            os.fchmod(self._folder, 0o700)  # a copy may have lost its mode
            with suppress(FileNotFoundError):
                os.unlink(_NAME, dir_fd=self._folder)
            with _address(self._folder, folder) as address:
                self.socket.bind(address)
            os.chmod(_NAME, 0o600, dir_fd=self._folder)
            self.socket.listen(socket.SOMAXCONN)
            self._file = os.stat(_NAME, dir_fd=self._folder)
        except OSError:
            self.socket.close()
            os.close(self._folder)
            raise

    def is_in_place(self) -> bool:
        """False once its file has been removed, or replaced by another router's."""
        with suppress(OSError):
            return os.path.samestat(os.stat(_NAME, dir_fd=self._folder), self._file)
        return False

    def close(self) -> None:
        """Leaves no socket in the folder, since most ways to copy a folder fail on one."""
        with suppress(OSError):
            if self.is_in_place():
                os.unlink(_NAME, dir_fd=self._folder)
        os.close(self._folder)
        with suppress(OSError), self.socket:
            self.socket.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts


def connect(folder: Path) -> socket.socket | None:
    """A connection that never blocks. None if no one listens."""
    try:
        with ExitStack() as always, ExitStack() as on_failure:
            always.callback(os.close, descriptor := _open_private(folder))
            line = on_failure.enter_context(_new_socket())
            line.setblocking(False)
            line.connect(always.enter_context(_address(descriptor, folder)))
            if (user := peer_of(line).user) != os.geteuid():
                raise _of_another_user(folder, user)
            on_failure.pop_all()
            return line
    except FileNotFoundError, NotADirectoryError, ConnectionError, BlockingIOError:
        return None
    except OSError as error:
        raise Unavailable(f"cannot reach the store in {folder}: {error.strerror}") from error


def peer_of(line: socket.socket) -> Peer:
    if sys.platform == "linux":
        return Peer(*struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[:2])
    return Peer(0, struct.unpack_from("II", line.getsockopt(0, socket.LOCAL_PEERCRED, 76))[1])


def _new_socket() -> socket.socket:
    with no_fork:
        return closed_in_child(socket.socket(socket.AF_UNIX))


def _open_private(folder: Path) -> int:
    """Opens the socket's folder, if it is this user's. Anyone may be able to make one in the store's."""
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
