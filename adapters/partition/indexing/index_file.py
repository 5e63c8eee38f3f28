"""A segment of an index on disk: an Arrow file with the bytes of its arrays, and a list of where each is."""

import json
import mmap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from longhold.adapters.files import make_folder
from longhold.adapters.partition.indexing.segments import Segment, Source
from longhold.adapters.storage.arrow_files import MappedFile, write_batch
from longhold.adapters.text import analysis, keywords
from longhold.domain.ragged import Array

FORMAT = 5
ANY_INDEX = "index-*.arrow"  # of any version
_STEM = f"index-{FORMAT}.{keywords.VERSION}.{analysis.VERSION}"


def stem_of(number: int) -> str:
    """How the names of this segment's files begin. The count of its rows and the checksum follow."""
    return f"{_STEM}-{number:04d}-"


def map_segment(path: Path) -> Segment:
    """Raises `Unsound` if the file is damaged."""
    inode, file = path.stat().st_ino, MappedFile(path, FORMAT)
    data = file.batch["data"].buffers()[2]
    arrays = {
        name: np.ndarray(shape, dtype, memoryview(data).toreadonly(), offset)
        for name, dtype, shape, offset in json.loads(file.batch["arrays"][0].as_py())
    }
    return Segment(arrays, Source(file, inode, data.address - data.address % mmap.PAGESIZE))


def write_segment(folder: Path, number: int, segment: Segment) -> Path:
    if folder.parents[1].is_dir():  # a store that was deleted stays so
        make_folder(folder)
    stem = f"{stem_of(number)}{segment.size:05d}"
    return write_batch(folder, stem, _batch_of(*_laid_out(segment.arrays, _header_bytes())), FORMAT)


def _laid_out(arrays: Mapping[str, Array], header: int) -> tuple[bytes, str]:
    """An array of whole pages begins on a page of the file, so that it can be mapped by itself."""
    parts, listed, end = [], [], 0
    for name, array in arrays.items():
        gap = -(header + end) % (8 if array.nbytes % mmap.PAGESIZE else mmap.PAGESIZE)
        parts += [np.zeros(gap, np.uint8), array]
        listed.append((name, array.dtype.str, array.shape, end + gap))
        end += gap + array.nbytes
    return b"".join(part.data for part in parts), json.dumps(listed)


def _batch_of(data: bytes, listed: str) -> pa.RecordBatch:
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    columns = {"data": pa.Array.from_buffers(pa.large_binary(), 1, buffers), "arrays": pa.array([listed])}
    return pa.record_batch(columns, metadata={"longhold.format": str(FORMAT)})


def _header_bytes() -> int:
    """What Arrow writes before the data: the same in every file, and less than a page."""
    batch, sink = _batch_of(mark := b"the data", ""), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue()).index(mark)
