"""Many records at once: all are checked and embedded before the first is written, in bounded memory."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import Any

from longhold import cancelling
from longhold.actors.client.connection import Connection
from longhold.adapters.transfer.arrow_rows import rows_of
from longhold.domain.errors import InvalidInput, LongholdError, WriteFailed
from longhold.domain.history.commands import Command, Remember
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import Draft, new_draft, size_of, to_events
from longhold.domain.replication.reconciliation import BATCH_BYTES, BATCH_EVENTS
from longhold.domain.reports import Progress
from longhold.embedding import Embedding

_IN_MEMORY_BYTES = 64 << 20


def remember_many(connection: Connection, embedding: Embedding, records: Any, namespace: str) -> list[str]:
    total, now = len(records) if hasattr(records, "__len__") else 0, times.now()
    drafts = checked(
        enumerate(_records(records)),
        lambda place, record: new_draft(record, namespace, now + place),  # so that `browse` keeps their order
        "record {}".format,
        embedding,
    )
    return write_all(connection, embedding, drafts, lambda batch: Remember(to_events(batch)), total)[0]


def write_all(
    connection: Connection, embedding: Embedding, batches: Iterable[list[Draft]],
    to_command: Callable[[list[Draft]], Command], total: int = 0,
) -> tuple[list[str], int]:  # fmt: skip
    """The drafts' ids, and how many events they made."""
    ids: list[str] = []
    counts, is_storing = [], False
    try:
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            for drafts in batches:
                if ids:
                    connection.show(Progress("checking and embedding", len(ids), total))
                embedding.fill(drafts)
                try:
                    pickle.dump(to_command(drafts), spool, pickle.HIGHEST_PROTOCOL)
                except OSError as error:
                    raise WriteFailed(
                        f"cannot write a temporary file: {error}. Nothing was written"
                    ) from error
                ids += [draft["id"] for draft in drafts]
                counts.append(len(drafts))
            spool.seek(0)
            is_storing = True
            return ids, _write(connection, ((pickle.load(spool), count) for count in counts), len(ids))
    except KeyboardInterrupt as stop:
        if not is_storing:
            stop.add_note("nothing was written")
        raise
    finally:
        connection.show(None)


def write_batch(connection: Connection, command: Command) -> int:
    """One of a long call's writes, unless the call is cancelled. Returns how many events it made."""
    with cancelling.batch():
        events = connection.write_counting(command)
    return events


def _write(connection: Connection, commands: Iterable[tuple[Command, int]], total: int) -> int:
    written = events = count = 0
    try:
        for command, count in commands:
            events += write_batch(connection, command)
            if (written := written + count) < total:
                connection.show(Progress("storing", written, total))
    except KeyboardInterrupt as stop:
        stop.add_note(
            f"the first {written:,} of {total:,} records were stored, and perhaps the next {count:,}"
        )
        raise
    except LongholdError as error:
        if not written:
            raise
        raise type(error)(f"the first {written:,} of {total:,} records were stored. Then: {error}") from error
    return events


def checked(
    records: Iterable[tuple[Any, Any]], to_draft: Callable[[Any, Any], Draft], name: Callable[[Any], str],
    embedding: Embedding,
) -> Iterator[list[Draft]]:  # fmt: skip
    """Batches of drafts. Each record comes after its place, which `name` spells out if it is refused."""
    drafts: list[Draft] = []
    size, dimensions = 0, None
    for place, record in records:
        cancelling.check()
        try:
            draft = to_draft(place, record)
            if (vector := draft["vector"]) is not None and vector.shape[1] != dimensions:
                embedding.check(vector)
                dimensions = checks.check_dimensions(vector.shape[1], dimensions)
        except InvalidInput as error:
            raise InvalidInput(f"{name(place)}: {error}. Nothing was written") from None
        drafts.append(draft)
        size += size_of(draft)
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
    is_frame = hasattr(records, "columns")
    if is_frame or isinstance(records, str | bytes | Mapping) or not isinstance(records, Iterable):
        raise InvalidInput(
            f"records must be dicts in a list, or an Arrow table, not {type(records).__name__}"
        )
    return records
