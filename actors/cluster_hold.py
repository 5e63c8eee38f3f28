"""A router's sole right to a store's folder, and how others learn of it and ask for it."""

import os
import time
from pathlib import Path
from typing import BinaryIO

from longhold.actors import cluster_driver, cluster_notice
from longhold.actors.cluster_notice import Cluster, this_network, this_software
from longhold.adapters.files import try_lock
from longhold.domain.errors import Held, Unavailable, WriteFailed

PATIENCE_SECONDS = 5.0
_POLL_SECONDS = 0.05


class Hold:
    """Lasts until it is released or the process dies."""

    def __init__(self, folder: Path, lock: BinaryIO, notice: BinaryIO) -> None:
        self._folder, self._lock, self._notice = folder, lock, notice
        self._locked, self._posted = os.fstat(lock.fileno()), os.fstat(notice.fileno())

    def is_current(self) -> bool:
        """False once the folder has been moved, removed or replaced: another router may have it then.

        A network file system also takes the lock from a silent node. The next holder's notice shows that.
        """
        return (
            not self._lock.closed
            and cluster_notice.is_still_at(self._folder / "lock", self._locked)
            and cluster_notice.is_still_at(self._folder / "holder", self._posted)
        )

    def release(self) -> None:
        self._notice.close()
        self._lock.close()


def hold(folder: Path) -> Hold:
    """Takes an existing folder for this actor, waiting a little for a predecessor that is dying."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    lock = None
    try:
        while not (lock := try_lock(folder / "lock")):
            if time.monotonic() > deadline:
                raise _refusal(folder, holder(folder))
            time.sleep(_POLL_SECONDS)
        (folder / "wanted").unlink(missing_ok=True)
        return Hold(folder, lock, cluster_notice.post(folder / "holder", cluster_driver.current_cluster()))
    except OSError as error:
        if lock:
            lock.close()
        kind = WriteFailed if folder.is_dir() else Unavailable
        raise kind(f"cannot hold the store in {folder}: {error.strerror}") from error


def holder(folder: Path) -> Cluster | None:
    """Never touches the lock, so it cannot get in a router's way."""
    return cluster_notice.read(folder / "holder")


def is_wanted(folder: Path) -> bool:
    """Whether a process of another cluster is waiting for the store."""
    return (folder / "wanted").exists()


def ask_to_let_go(folder: Path, other: Cluster) -> None:
    """Returns when `other` no longer holds the store, and raises `Held` if it keeps it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        while holder(folder) == other:
            if time.monotonic() > deadline:
                raise _refusal(folder, other)
            (folder / "wanted").touch(0o600)  # Again each time: another asker may have given up.
            time.sleep(_POLL_SECONDS)
    finally:
        (folder / "wanted").unlink(missing_ok=True)


def _refusal(folder: Path, other: Cluster | None) -> Held:
    if other is None:
        return Held(f"the store in {folder} is locked by another process")
    where = "" if other.network == this_network() else ", on another host or network namespace"
    what = "" if other.software == this_software() else f", which runs {other.software}"
    return Held(
        f"the store in {folder} is in use on the Ray cluster at {other.address}{where}{what}: "
        "close it there, or run this program on that cluster"
    )
