"""Writes versions of memories as JSON Lines or Parquet, with the same columns in both."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_json

from longhold.adapters.files import publishing
from longhold.adapters.transfer.arrow_rows import rows_of
from longhold.adapters.transfer.record_files import File, format_of, name_of, path_of
from longhold.adapters.transfer.tables import to_table
from longhold.domain.errors import InvalidInput, WriteFailed
from longhold.domain.history.events import Events
from longhold.domain.history.exported import FORMAT, MARK, ORIGIN, STORED
from longhold.domain.history.lineage import Origins
from longhold.domain.history.merging import contents_of

FORMATS = ("jsonl", "parquet")
_GROUP_BYTES = 32 << 20


def write_export(
    file: File, format: str | None, overwrite: bool, batches: Iterable[Events], embedder: str | None,
    origins: Origins, vectors: bool = True,
) -> None:  # fmt: skip
    """A file at a path appears whole or not at all."""
    write = _write_parquet if format_of(file, format, FORMATS) == "parquet" else _write_lines
    try:
        with _opened(path, overwrite) if (path := path_of(file)) else nullcontext(file) as stream:
            write(stream, batches, partial(_table, embedder, origins, vectors))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteFailed(f"cannot write {name_of(file)}: {error.strerror or error}") from error


def _opened(path: Path, overwrite: bool) -> AbstractContextManager[Any]:
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        return path.open("wb")
    if path.exists() and not overwrite:
        raise InvalidInput(f"{path} exists: choose another name, or ask to overwrite it")
    return publishing(path.resolve())


def _table(embedder: str | None, origins: Origins, vectors: bool, events: Events) -> pa.Table:
    table = to_table(events).select([name for name in STORED if vectors or name != "vectors"])
    table = table.add_column(0, MARK, pa.repeat(pa.scalar(FORMAT, pa.int32()), len(table)))
    for name, like, values in zip(ORIGIN, ("recorded_at", "version"), origins.of(events), strict=True):
        table = table.append_column(name, pa.array(values, table[like].type))
    table = table.append_column("digest", pa.array([each.digest for each in contents_of(events)], pa.int64()))
    return table.append_column("embedder", pa.repeat(pa.scalar(embedder, pa.string()), len(table)))


def _write_lines(stream: Any, batches: Iterable[Events], table_of: Callable[[Events], pa.Table]) -> None:
    for events in batches:
        for row in rows_of(table_of(events)):
            if "vectors" in row:
                row["vectors"] = [vector.tolist() for vector in row["vectors"]]
            stream.write(to_json(row) + b"\n")  # many times faster with floats than `json` is
    stream.flush()


def _write_parquet(stream: Any, batches: Iterable[Events], table_of: Callable[[Events], pa.Table]) -> None:
    schema = table_of(Events.empty()).schema
    repeating = ["namespace", "tier", "kind", "session", "speaker", "embedder"]
    writer = pq.ParquetWriter(
        stream, schema, compression="zstd", use_dictionary=repeating, write_page_checksum=True
    )
    with writer:
        for events in _grouped(batches):
            writer.write_table(table_of(events))


def _grouped(batches: Iterable[Events]) -> Iterator[Events]:
    group: list[Events] = []
    size = 0
    for events in batches:
        group.append(events)
        if (size := size + events.nbytes) >= _GROUP_BYTES:
            yield Events.concat(group)
            group, size = [], 0
    if group:
        yield Events.concat(group)
