"""A partition's index on disk: named arrays in one mapped Arrow file. A bad or outdated one is ignored."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from longhold.adapters import analysis, keywords
from longhold.adapters.arrow_files import is_sound, map_batch, write_batch
from longhold.domain.ragged import Array

FORMAT = 3
_STEM = f"index-{FORMAT}.{keywords.VERSION}.{analysis.VERSION}"


def load_index(folder: Path) -> dict[str, Array] | None:
    for path in folder.glob(f"{_STEM}-*.arrow"):
        with suppress(FileNotFoundError):  # another actor has just replaced it
            if _was_sound(path, path.stat().st_ctime_ns):
                batch, _ = map_batch(path, FORMAT)
                return {
                    field.name: np.frombuffer(column.buffers()[2], field.metadata[b"dtype"].decode(), -1)
                    for field, column in zip(batch.schema, batch.columns, strict=True)
                }
    return None


@lru_cache(maxsize=1 << 12)
def _was_sound(path: Path, changed_at: int) -> bool:
    """Actors that take turns at partitions open the same file again and again."""
    return is_sound(path)


def save_index(folder: Path, arrays: Mapping[str, Array]) -> None:
    """If the disk refuses, no index is left: the old one may hold words that are now erased."""
    saved = None
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        fields = [
            pa.field(name, pa.large_binary(), metadata={"dtype": a.dtype.str}) for name, a in arrays.items()
        ]
        batch = pa.record_batch(list(map(_as_one_value, arrays.values())), schema=pa.schema(fields))
        saved = write_batch(folder, _STEM, batch, FORMAT)
    for path in folder.glob("index-*.arrow"):
        if path != saved:
            path.unlink(missing_ok=True)


def _as_one_value(array: Array) -> pa.Array:
    buffers = [
        None,
        pa.py_buffer(np.array([0, array.nbytes], np.int64)),
        pa.py_buffer(array.reshape(-1).view(np.uint8)),
    ]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)
