"""Import and export."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from longhold import bulk
from longhold.actors.client.connection import Connection
from longhold.actors.protocols import RouterCalls
from longhold.adapters.transfer.record_files import Dialect, File, Row, read_rows
from longhold.domain.errors import InvalidInput
from longhold.domain.history.commands import Command, Merge, Remember
from longhold.domain.history.events import Events
from longhold.domain.history.exported import Merger, is_exported, version_draft
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import Draft, new_draft, to_events
from longhold.domain.model.labels import name_hash
from longhold.domain.model.records import RowReader
from longhold.domain.reports import Progress
from longhold.embedding import Embedding


@dataclass(frozen=True)
class Imported:
    """What an import read and stored."""

    rows: int
    stored: int  # the other rows were exported versions that the store has, or has since forgotten
    namespaces: dict[str, int]  # rows in each
    metadata_columns: list[str]


def export_file(
    connection: Connection, embedder: str | None, pages: Iterable[Events], file: File,
    namespaces: Iterable[str] | None, format: str | None, overwrite: bool,
) -> int:  # fmt: skip
    from longhold.adapters.transfer.export_files import write_export  # it loads pyarrow

    written, total = 0, connection.ask(RouterCalls.size)
    hashes = None if namespaces is None else list(map(name_hash, namespaces))

    def chosen() -> Iterator[Events]:
        nonlocal written
        for events in pages:
            connection.show(Progress("exporting", int(events.numbers[0]), total))
            if hashes is not None:
                events = events.where(np.isin(events.head["namespace_hash"], hashes))
            if len(events):
                written += len(events)
                yield events

    try:
        write_export(file, format, overwrite, chosen(), embedder, connection.ask(RouterCalls.origins))
    finally:
        connection.show(None)
    return written


@dataclass
class Import:
    """One run of `import_file`. It checks every row, and only then stores them."""

    connection: Connection
    embedding: Embedding
    reader: RowReader
    namespace: str
    reembed: bool

    def run(self, file: File, dialect: Dialect, skip: int) -> Imported:
        rows = islice(_refusing_all(read_rows(file, dialect)), checks.check_integer(skip, "skip", 0), None)
        first = list(islice(rows, 1))
        self._exported = bool(first) and is_exported(first[0][1])
        self._now, self._namespaces = times.now(), Counter[str]()
        self._merger = Merger(lambda keys: self.connection.ask(RouterCalls.pasts, keys), self._now)
        drafts = bulk.checked(chain(first, rows), self._draft, str, self.embedding)
        ids, stored = bulk.write_all(
            self.connection, self.embedding, drafts, self._command, revise=self._revised
        )
        return Imported(len(ids), stored, dict(self._namespaces), list(self.reader.others))

    def _draft(self, _: str, row: Any) -> Draft:
        self._now += 1  # so that `browse` keeps the rows' order
        if self._exported:
            draft = version_draft(row)
            if (
                not self.reembed
                and draft["vector"] is not None
                and row.get("embedder") != self.embedding.name
            ):
                raise InvalidInput(
                    f"its vectors are of the embedder {row.get('embedder')!r:.200}, and the store's is "
                    f"{self.embedding.name!r}: import into a store with that embedder, or ask to reembed"
                )
        elif is_exported(row):
            raise InvalidInput("it is an exported row, and the first row is not: import them from two files")
        else:
            draft = new_draft(self.reader.record(row), self.namespace, self._now)
        if self.reembed:
            draft["vector"] = None
        self._namespaces[draft["namespace"]] += 1
        return draft

    def _command(self, drafts: list[Draft]) -> Command:
        return self._merger.merge(drafts) if self._exported else Remember(to_events(drafts))

    def _revised(self, command: Command) -> Command:
        return self._merger.without_forgotten(command) if isinstance(command, Merge) else command


def _refusing_all(rows: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from rows
    except InvalidInput as error:
        raise InvalidInput(f"{error}. Nothing was written") from error
