"""Arrow files of one batch, named with their checksum and read by mapping."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pyarrow as pa
from xxhash import xxh3_64, xxh3_64_hexdigest

from longhold.adapters.files import replacing
from longhold.domain.errors import check_format
from longhold.domain.ragged import Bytes

_PAGED_IN_TOGETHER = 1 << 16  # bytes, by Linux
_TICK_NANOSECONDS = 20_000_000  # two writes this close together may leave a file the same ctime
_MOST_REMEMBERED = 1 << 16


class Unsound(Exception):
    """A file was damaged or removed while in use. Opening the store again repairs it."""


class _Stamp(NamedTuple):
    inode: int
    size: int
    changed_at: int


_MISSING = _Stamp(0, 0, 0)
_found_sound: dict[Path, _Stamp] = {}  # so that opening a file again does not read it through again


class MappedFile:
    """A file that was sound when it was mapped. Later writes show through, so its users ask `is_sound`."""

    def __init__(self, path: Path, known_format: int) -> None:
        self.path, stamp = path, _stamp_of(path)
        self._inode, self._stamp = stamp.inode, _settled(stamp)
        with pa.memory_map(str(path)) as file:  # the mapping holds no file descriptor
            self._data = file.read_buffer()
        if _found_sound.get(path) != stamp and not is_sound(path):
            path.stat()  # one that has just been replaced is missing, and not damaged
            raise Unsound(path)
        self.batch = _batch_in(self._data, path, known_format)

    def is_sound(self, reread: bool = False) -> bool:
        """Of what is mapped. Unless told to `reread`, it reads only a file that has been touched."""
        if (stamp := _stamp_of(self.path)) == self._stamp and not reread:
            return True
        is_cut_short = stamp.inode == self._inode and stamp.size < self._data.size  # reading it would crash
        self._stamp, settled = None, _settled(stamp)
        if is_cut_short or not _is_named(self.path, xxh3_64_hexdigest(self._data)):
            _found_sound.pop(self.path, None)
            return False
        self._stamp = settled
        return True


def write_batch(folder: Path, stem: str, batch: pa.RecordBatch, format: int) -> Path:
    """It is written out twice, first only for its checksum, so that no copy of it is held in memory."""
    batch, digest = batch.replace_schema_metadata({"longhold.format": str(format)}), xxh3_64()
    _write(batch, digest.update)
    path = folder / f"{stem}-{digest.hexdigest()}.arrow"
    with replacing(path) as file:
        _write(batch, file.write)
    return path


def _write(batch: pa.RecordBatch, write: Callable[[pa.Buffer], object]) -> None:
    sink = pa.PythonFile(SimpleNamespace(write=write, closed=False), mode="w")
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)


def read_batch(path: Path, known_format: int) -> pa.RecordBatch:
    """Into memory, where later damage cannot reach it. This is the way to read what will be saved again."""
    try:
        data = path.read_bytes()
    except OSError:
        raise Unsound(path) from None
    if not _is_named(path, xxh3_64_hexdigest(data)):
        raise Unsound(path)
    return _batch_in(pa.py_buffer(data), path, known_format)


def is_sound(path: Path) -> bool:
    """Reads the file through."""
    try:
        stamp = _settled(_stamp_of(path))
        sound = _is_named(path, digest_of(path))
    except OSError:
        stamp, sound = None, False
    if len(_found_sound) >= _MOST_REMEMBERED:
        _found_sound.clear()
    if sound and stamp:
        _found_sound[path] = stamp
    else:
        _found_sound.pop(path, None)
    return sound


def digest_of(path: Path) -> str:
    digest = xxh3_64()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


def page_in(buffers: Iterable[Bytes]) -> None:
    """The first read of a mapped page costs more than searching it, so spare the first queries that."""
    for buffer in buffers:
        bytes(memoryview(buffer).cast("B")[::_PAGED_IN_TOGETHER])


def _batch_in(data: pa.Buffer, path: Path, known_format: int) -> pa.RecordBatch:
    """The data must be sound: Arrow trusts its offsets."""
    batch = pa.ipc.open_file(data).get_batch(0)
    check_format(str(path), int(batch.schema.metadata[b"longhold.format"]), known_format)
    return batch


def _is_named(path: Path, digest: str) -> bool:
    return path.stem.endswith(f"-{digest}")


def _stamp_of(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except FileNotFoundError:
        return _MISSING
    return _Stamp(status.st_ino, status.st_size, status.st_ctime_ns)


def _settled(stamp: _Stamp) -> _Stamp | None:
    """The stamp, if any later write is sure to change it."""
    return stamp if abs(time.time_ns() - stamp.changed_at) > _TICK_NANOSECONDS else None
