"""Files that only their owner can read, and that a crash leaves whole or absent."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

UNFINISHED = ".unfinished"
_DESCRIPTORS = Path("/proc/self/fd")
_REMOVE_AT_END_OF_INPUT = 'trap "" HUP INT TERM; read _; rm -f -- "$0"'


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, durably, when the block ends without an error."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=UNFINISHED)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def publishing(path: Path) -> Iterator[BinaryIO]:
    """As `replacing`, for a folder that no store tidies: not even a kill leaves a part of the file there.

    On Linux it has no name until it is whole. Where it must have one, another process stands by to remove it.
    """
    unfinished = path.with_name(f".{os.urandom(8).hex()}{UNFINISHED}")
    with _removed_in_the_end(unfinished):
        nameless = _open_nameless(path.parent)
        with nameless or open(
            unfinished, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)
        ) as file:
            yield file
            file.flush()
            os.fsync(descriptor := file.fileno())
            if nameless:
                # Python follows the link only if it is given a `dir_fd`, which an absolute path ignores.
                os.link(_DESCRIPTORS / str(descriptor), unfinished, src_dir_fd=descriptor)
            unfinished.replace(path)
    sync_folder(path.parent)


def _open_nameless(folder: Path) -> BinaryIO | None:
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with suppress(OSError):  # not every file system can
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600), "wb")
    return None


@contextmanager
def _removed_in_the_end(path: Path) -> Iterator[None]:
    """A shell waits on a pipe, which closes however this process ends."""
    command, watcher = ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, str(path)], None
    with suppress(FileNotFoundError):  # some containers have no shell
        watcher = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            start_new_session=True,
        )  # fmt: skip
    try:
        yield
    finally:
        if watcher:
            watcher.kill()  # a forked child may hold the pipe open
            watcher.communicate()
        path.unlink(missing_ok=True)


def remove_unfinished(folder: Path) -> None:
    """Removes what crashed writers left behind. No one may be writing there."""
    for path in folder.rglob(f".*{UNFINISHED}"):
        path.unlink(missing_ok=True)
