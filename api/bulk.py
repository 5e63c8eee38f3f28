"""Many records at once: all are checked and embedded before the first is written, in bounded memory."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import filterfalse
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from longhold import cancelling
from longhold.actors.client.connection import Connection
from longhold.actors.client.reader import Reader
from longhold.actors.protocols import RouterCalls
from longhold.adapters.transfer.arrow_rows import rows_of
from longhold.domain.errors import InvalidInput, LongholdError, NotFound, VersionMismatch, WriteFailed
from longhold.domain.history.commands import Command, Forget, remember_all
from longhold.domain.history.marks import is_mark
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import Draft, linked_draft, size_of
from longhold.domain.model.labels import key_of
from longhold.domain.model.memory import to_memories
from longhold.domain.query.queries import Scope
from longhold.domain.query.searches import Searches
from longhold.domain.ragged import Array
from longhold.domain.replication.reconciliation import BATCH_BYTES, BATCH_EVENTS
from longhold.domain.reports import Progress
from longhold.embedding import Embedding

_IN_MEMORY_BYTES = 64 << 20
_UNWRITTEN = "Nothing was written"


def remember_many(connection: Connection, embedding: Embedding, records: Any, namespace: str) -> list[str]:
    total, now = len(records) if hasattr(records, "__len__") else 0, times.now()
    drafts = checked(
        enumerate(_records(records)),
        lambda place, record: linked_draft(record, namespace, now + place),  # so `browse` keeps their order
        "record {}".format,
        embedding,
    )
    ids: list[str] = []

    def batches() -> Iterator[list[Draft]]:
        for batch in _with_links_checked(connection, drafts):
            if ids:
                connection.show(Progress("checking and embedding", len(ids), total))
            ids.extend(draft["id"] for draft in batch)
            yield batch

    write_all(connection, embedding, batches(), remember_all)
    return ids


def _with_links_checked(connection: Connection, batches: Iterator[list[Draft]]) -> Iterator[list[Draft]]:
    """The router refuses a batch whole, but only once those before it are stored. So this looks ahead."""
    successors: dict[tuple[str, str], str | None] = {}  # of the memories so far, by namespace and id
    for number, drafts in enumerate(batches):
        for draft in drafts:
            namespace, retired = draft["namespace"], draft.get("supersedes", ())
            for id in (*retired, *draft["sources"]):
                if number and (namespace, id) not in successors:
                    if not (found := to_memories(connection.ask(RouterCalls.history, key_of(namespace, id)))):
                        raise NotFound(f"there is no memory {id!r} in namespace {namespace!r}. {_UNWRITTEN}")
                    successors[namespace, id] = found[-1].superseded_by
            for id in retired:
                if number and successors[namespace, id] not in (None, draft["id"]):
                    memory = f"memory {id!r} in namespace {namespace!r}"
                    raise VersionMismatch(f"{memory} was already superseded. {_UNWRITTEN}")
                successors[namespace, id] = draft["id"]
            successors[namespace, draft["id"]] = None
        yield drafts


def forget_all(connection: Connection, reader: Reader, scope: Scope) -> int:
    total = 0
    while True:
        keys, numbers = keys_in(reader, scope)
        ended: set[bytes] = set()
        for at in range(0, len(keys), BATCH_EVENTS):
            command = Forget(keys[at : at + BATCH_EVENTS].tolist(), numbers[at : at + BATCH_EVENTS].tolist())
            with cancelling.batch():
                ended.update(filterfalse(is_mark, connection.write(command).head["key"].tolist()))
        total += len(ended)
        if ended.issuperset(keys.tolist()):  # else some were changed meanwhile, and may no longer match
            return total


def keys_in(reader: Reader, scope: Scope) -> tuple[Array, Array]:
    """The key and the event number of each memory."""
    found = reader.read(scope, lambda at: at.ask(at.frozen, Searches.keys))
    keys, numbers = map(np.concatenate, zip(*found, strict=True))
    return keys, numbers


def write_all(
    connection: Connection, embedding: Embedding, batches: Iterable[list[Draft]],
    to_command: Callable[[list[Draft]], Command],
    revise: Callable[[Command], Command] = lambda command: command,
) -> int:  # fmt: skip
    """How many events the drafts made. `revise` sees each command once all are made."""
    counts, is_storing = [], False
    try:
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            for drafts in batches:
                embedding.fill(drafts)
                try:
                    pickle.dump(to_command(drafts), spool, pickle.HIGHEST_PROTOCOL)
                except OSError as error:
                    raise WriteFailed(
                        f"cannot write a temporary file: {error}. Nothing was written"
                    ) from error
                counts.append(len(drafts))
            spool.seek(0)
            is_storing = True
            writer = BatchWriter(connection, sum(counts))
            writer.write_all((revise(pickle.load(spool)), count) for count in counts)
            return writer.events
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


class BatchWriter:
    """Writes a long call's batches in turn. Its errors say how far it got."""

    def __init__(self, connection: Connection, total: int = 0) -> None:
        """`total` is 0 if the number of records is not known."""
        self.records = self.events = 0
        self._connection, self._total = connection, total

    def write_all(self, batches: Iterable[tuple[Command | None, int]]) -> None:
        """Each batch is a command, unless there is nothing to write, and the number of its records."""
        count = 0
        try:
            for command, count in batches:
                if command:
                    self.events += write_batch(self._connection, command)
                self.records += count
                if self.records != self._total:
                    task = "storing" if self._total else f"loading: {self.records:,} records"
                    self._connection.show(Progress(task, self.records, self._total))
        except KeyboardInterrupt as stop:
            stop.add_note(f"{self._so_far}, and perhaps the next {count:,}")
            raise
        except LongholdError as error:
            if not self._total:
                cause = str(error).removesuffix(". Nothing was written")
                stopped = f"The load stopped after storing {self.events:,} records"
                raise type(error)(f"{cause}. {stopped}: run it again, and it goes on") from error
            if self.records:
                raise type(error)(f"{self._so_far}. Then: {error}") from error
            raise
        finally:
            self._connection.show(None)

    @property
    def _so_far(self) -> str:
        of_total = f" of {self._total:,}" if self._total else ""
        return f"the first {self.records:,}{of_total} records were stored"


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
