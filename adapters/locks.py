"""Locks on files, which the kernel frees however their holder dies."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

from longhold.adapters.forks import closed_in_child, no_fork


def try_lock(path: Path) -> BinaryIO | None:
    """Locks the file until the result is closed or the process dies. None if another holds it."""
    with no_fork:
        file = closed_in_child(os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_still_at(path: Path, opened: os.stat_result) -> bool:
    """Whether `path` still names a file that was opened. One that was removed or replaced guards nothing."""
    with no_fork:
        try:
            descriptor = os.open(path, os.O_RDONLY)  # NFS would answer a bare `stat` from its cache
        except OSError:
            return False
        try:
            return os.path.samestat(os.fstat(descriptor), opened)
        finally:
            os.close(descriptor)
