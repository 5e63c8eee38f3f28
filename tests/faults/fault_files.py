"""Damage to the files of a running store."""

import os
import random
from contextlib import suppress
from fnmatch import fnmatch

# The first pattern that fits a file says what it is.
PARTS = {
    "the log": "log/*",
    "an index": "partitions/*/index-*",
    "a partition": "partitions/*/*",
    "the database": "memories.db*",
    "the cold folder": "cold/*",
    "the settings": "longhold.toml",
    "another file": "*",
}


def flip_in(folder, part):
    """Flips bits of one byte, in place. Says which, or returns None if that part has no file now."""
    paths = sorted(path for path in _files(folder) if _part_of(path) == part)
    for path in random.sample(paths, len(paths)):
        with suppress(FileNotFoundError):
            at = random.randrange((folder / path).stat().st_size or 1)
            if _flip(folder / path, at, random.randrange(1, 256)):
                return f"byte {at} of {path}"
    return None


def _flip(path, at, bits):
    """False if the file is too short."""
    with path.open("r+b", buffering=0) as file:
        byte = os.pread(file.fileno(), 1, at)
        return bool(byte and os.pwrite(file.fileno(), bytes([byte[0] ^ bits]), at))


def _files(folder):
    for parent, _, names in os.walk(folder):
        yield from ((folder / parent / name).relative_to(folder) for name in names if name != "socket")


def _part_of(path):
    return next(part for part, pattern in PARTS.items() if fnmatch(str(path), pattern))
