"""Arrow files of one batch, named with their checksum and read by mapping."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from xxhash import xxh3_64, xxh3_64_hexdigest

from longhold.adapters.files import replacing
from longhold.domain.errors import check_format
from longhold.domain.ragged import Bytes

_PAGED_IN_TOGETHER = 1 << 16  # bytes, by Linux


def write_batch(folder: Path, stem: str, batch: pa.RecordBatch, format: int) -> Path:
    batch = batch.replace_schema_metadata({"longhold.format": str(format)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    data = sink.getvalue()
    path = folder / f"{stem}-{xxh3_64_hexdigest(data)}.arrow"
    with replacing(path) as file:
        file.write(data)
    del data, sink, writer
    pa.default_memory_pool().release_unused()
    return path


def is_sound(path: Path) -> bool:
    """Check this once before `map_batch`: Arrow trusts the file's offsets."""
    try:
        return path.stem.endswith(f"-{digest_of(path)}")
    except OSError:
        return False


def digest_of(path: Path) -> str:
    digest = xxh3_64()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


def map_batch(path: Path, known_format: int) -> tuple[pa.RecordBatch, int]:
    """The batch and its format. It holds no file descriptor."""
    with pa.memory_map(str(path)) as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    format = int(batch.schema.metadata[b"longhold.format"])
    check_format(str(path), format, known_format)
    return batch, format


def page_in(buffers: Iterable[Bytes]) -> None:
    """The first read of a mapped page costs more than searching it, so spare the first queries that."""
    for buffer in buffers:
        bytes(memoryview(buffer).cast("B")[::_PAGED_IN_TOGETHER])
