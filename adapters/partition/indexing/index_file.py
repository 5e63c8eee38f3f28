"""A partition's index on disk: named arrays in one mapped Arrow file. A bad or outdated one is removed."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from longhold.adapters.files import make_folder
from longhold.adapters.storage.arrow_files import MappedFile, Unsound, write_batch
from longhold.adapters.text import analysis, keywords
from longhold.domain.ragged import Array

FORMAT = 4
_STEM = f"index-{FORMAT}.{keywords.VERSION}.{analysis.VERSION}"


class UnsoundIndex(Exception):
    """An index's file was damaged while in use. Opening the partition again makes a new index."""


def map_index(folder: Path) -> MappedFile | None:
    for path in folder.glob("index-*.arrow"):
        with suppress(OSError):  # as when another actor has just replaced it
            if path.name.startswith(f"{_STEM}-"):
                with suppress(Unsound):
                    return MappedFile(path, FORMAT)
            path.unlink()
    return None


def arrays_in(file: MappedFile) -> dict[str, Array]:
    return {
        field.name: np.frombuffer(column.buffers()[2], field.metadata[b"dtype"].decode(), -1)
        for field, column in zip(file.batch.schema, file.batch.columns, strict=True)
    }


def save_index(folder: Path, arrays: Mapping[str, Array]) -> Path:
    """If the disk refuses, no index is left: the old one may hold words that are now erased."""
    saved = None
    try:
        if folder.parents[1].is_dir():  # a store that was deleted stays so
            make_folder(folder)
        fields = [
            pa.field(name, pa.large_binary(), metadata={"dtype": a.dtype.str}) for name, a in arrays.items()
        ]
        batch = pa.record_batch(list(map(_as_one_value, arrays.values())), schema=pa.schema(fields))
        saved = write_batch(folder, _STEM, batch, FORMAT)
        return saved
    finally:
        remove_indexes(folder, but=saved)


def remove_indexes(folder: Path, but: Path | None) -> None:
    for path in set(folder.glob("index-*.arrow")) - {but}:
        path.unlink(missing_ok=True)


def _as_one_value(array: Array) -> pa.Array:
    buffers = [
        None,
        pa.py_buffer(np.array([0, array.nbytes], np.int64)),
        pa.py_buffer(array.reshape(-1).view(np.uint8)),
    ]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)
