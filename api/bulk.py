"""Many records at once: all are checked and embedded before the first is written, in bounded memory."""

import json
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import Any

from longhold.actors.connection import Connection
from longhold.domain import checks, times
from longhold.domain.commands import Remember
from longhold.domain.drafts import Draft, new_draft, to_events
from longhold.domain.errors import InvalidInput, LongholdError, WriteFailed
from longhold.domain.reconciliation import BATCH_BYTES, BATCH_EVENTS
from longhold.domain.reports import Progress
from longhold.embedding import Embedding

_IN_MEMORY_BYTES = 64 << 20
_VECTOR_BYTES_A_CHARACTER = 32  # about what the passages of a long text take


def remember_many(connection: Connection, embedding: Embedding, records: Any, namespace: str) -> list[str]:
    ids: list[str] = []
    counts, total = [], len(records) if hasattr(records, "__len__") else 0
    try:
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            for drafts in _checked(_records(records), embedding, namespace):
                if ids:
                    connection.show(Progress("checking and embedding", len(ids), total))
                embedding.fill(drafts)
                try:
                    pickle.dump(to_events(drafts), spool, pickle.HIGHEST_PROTOCOL)
                except OSError as error:
                    raise WriteFailed(
                        f"cannot write a temporary file: {error}. Nothing was written"
                    ) from error
                ids += [draft["id"] for draft in drafts]
                counts.append(len(drafts))
            spool.seek(0)
            _write(connection, (Remember(pickle.load(spool)) for _ in counts), len(ids))
    finally:
        connection.show(None)
    return ids


def _write(connection: Connection, commands: Iterable[Remember], total: int) -> None:
    written = 0
    for command in commands:
        try:
            written += connection.write(command, with_events=False)
        except LongholdError as error:
            if not written:
                raise
            raise type(error)(
                f"the first {written:,} of {total:,} records were stored. Then: {error}"
            ) from error
        if written < total:
            connection.show(Progress("storing", written, total))


def _checked(records: Iterable[Any], embedding: Embedding, namespace: str) -> Iterator[list[Draft]]:
    drafts: list[Draft] = []
    now, size, dimensions = times.now(), 0, None
    for place, record in enumerate(records):
        try:
            draft = new_draft(record, namespace, now + place)  # so that `browse` keeps their order
            if (vector := draft["vector"]) is not None and vector.size != dimensions:
                embedding.check(vector)
                dimensions = checks.check_dimensions(vector.size, dimensions)
        except InvalidInput as error:
            raise InvalidInput(f"record {place}: {error}. Nothing was written") from None
        drafts.append(draft)
        text = len(draft["text"])
        size += text * _VECTOR_BYTES_A_CHARACTER if vector is None else text + vector.nbytes
        size += len(str(draft["metadata"])) if draft["metadata"] else 0
        if len(drafts) == BATCH_EVENTS or size >= BATCH_BYTES:
            yield drafts
            drafts, size = [], 0
    if drafts:
        yield drafts


def _records(records: Any) -> Iterable[Any]:
    arrow = sys.modules.get("pyarrow")  # whoever has a table has imported it
    if arrow and isinstance(records, arrow.Table | arrow.RecordBatch):
        return (
            row
            for at in range(0, len(records), BATCH_EVENTS)
            for row in rows_of(records.slice(at, BATCH_EVENTS))
        )
    if arrow and isinstance(records, arrow.RecordBatchReader):
        return (row for batch in records for row in _records(batch))
    if isinstance(records, str | bytes | Mapping) or not isinstance(records, Iterable):
        raise InvalidInput(
            f"records must be dicts in a list, or an Arrow table, not {type(records).__name__}"
        )
    return records


def rows_of(table: Any) -> list[dict[str, Any]]:
    """An Arrow table's rows as records. Its metadata may be a struct, a map, or JSON text."""
    names = table.schema.names
    readers = {"vector": _vectors, "metadata": _metadata}
    columns = [readers.get(name, _plain)(column) for name, column in zip(names, table.columns, strict=True)]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _plain(column: Any) -> list[Any]:
    return list(column.to_pylist(maps_as_pydicts="lossy"))


def _vectors(column: Any) -> list[Any]:
    return list(column.to_numpy(zero_copy_only=False))


def _metadata(column: Any) -> list[Any]:
    import pyarrow as pa

    values = _plain(column)
    if pa.types.is_struct(column.type):  # a struct has a null for each key that only other rows have
        return [value and {key: item for key, item in value.items() if item is not None} for value in values]
    return [_parsed(value) if isinstance(value, str) else value for value in values]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text  # refused later, with its record's number
