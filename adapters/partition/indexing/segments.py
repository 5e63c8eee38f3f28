"""An index is saved in segments of so many rows, so that a change rewrites only the segment that it is in.

Searches want each column as one array. `joined` makes those by mapping the segments' files side by side.
"""

import ctypes
import mmap
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import numpy as np

from longhold.adapters.partition.kernels.native import address_of
from longhold.adapters.storage.arrow_files import MappedFile
from longhold.domain.ragged import Array

ROWS = 1 << 15  # a multiple of the page size, so that each column of a full segment is whole pages
_MAP_FIXED = 0x10  # on Linux, macOS and the BSDs
_mmap = ctypes.CDLL(None, use_errno=True).mmap  # Python's own cannot choose the address
_mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64)
_mmap.restype = ctypes.c_void_p


class UnsoundIndex(Exception):
    """An index's file was damaged while in use. Opening the partition again makes a new one."""


class Source(NamedTuple):
    """The file that a segment's arrays are mapped from."""

    file: MappedFile
    inode: int
    address: int  # of its first byte


class Segment(NamedTuple):
    """The index of some consecutive rows, as named arrays."""

    arrays: Mapping[str, Array]
    source: Source | None = None

    @property
    def size(self) -> int:
        return len(self.arrays["checksum"])

    def check(self, reread: bool = False) -> None:
        if self.source and not self.source.file.is_sound(reread):
            raise UnsoundIndex(self.source.file.path)

    def in_memory(self) -> Segment:
        """One that may be saved again. A copy is checked once it is made, so it takes in no damage."""
        if not self.source:
            return self
        self.check()
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        self.check(reread=True)
        return Segment(arrays)


def count_of(rows: int) -> int:
    """How many segments so many rows take."""
    return -(-rows // ROWS)


def joined(segments: Sequence[Segment], names: Collection[str]) -> dict[str, tuple[Array, int]]:
    """For each name, one array of all the segments' values with room for more, and how many there are.

    The values must not be written to. Those that fill whole pages of a file take no private memory.
    """
    wholes = {name: _reserve([each.arrays[name] for each in segments]) for name in names}
    sizes = dict.fromkeys(names, 0)
    for segment in segments:
        with _opened(segment.source) as descriptor:
            for name, whole in wholes.items():
                part = segment.arrays[name]
                place = whole[sizes[name] : sizes[name] + len(part)]
                offset = address_of(part) - (segment.source.address if segment.source else 0)
                if descriptor is None or not _map_over(place, descriptor, offset):
                    place[:] = part
                sizes[name] += len(part)
    return {name: (wholes[name], sizes[name]) for name in names}


def _reserve(parts: list[Array]) -> Array:
    """Zeros, which take memory only once written. Freeing them also frees what was mapped over them."""
    shape = 2 * sum(map(len, parts)) + ROWS, *parts[0].shape[1:]
    area = mmap.mmap(-1, int(np.prod(shape)) * parts[0].itemsize, mmap.MAP_PRIVATE)
    return np.frombuffer(area, parts[0].dtype).reshape(shape)


@contextmanager
def _opened(source: Source | None) -> Iterator[int | None]:
    """A descriptor of the very file that is mapped, unless that has been removed or replaced."""
    with ExitStack() as stack:
        descriptor = None
        if source:
            with suppress(FileNotFoundError):
                found = stack.enter_context(source.file.path.open("rb", buffering=0)).fileno()
                descriptor = found if os.fstat(found).st_ino == source.inode else None
        yield descriptor


def _map_over(place: Array, descriptor: int, offset: int) -> bool:
    """Whether it could: only whole pages can be mapped."""
    address, size = address_of(place), place.nbytes
    if not size or any(each % mmap.PAGESIZE for each in (address, size, offset)):
        return False
    if _mmap(address, size, mmap.PROT_READ, mmap.MAP_SHARED | _MAP_FIXED, descriptor, offset) != address:
        raise OSError(ctypes.get_errno(), "cannot map a partition's index")
    return True
