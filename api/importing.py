"""One import: it checks every row, and only then stores them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from longhold import bulk, cancelling
from longhold.actors.client.connection import Connection
from longhold.actors.client.reader import Reader
from longhold.actors.protocols import RouterCalls
from longhold.adapters.transfer.dates import with_dates
from longhold.adapters.transfer.intake import Intake
from longhold.adapters.transfer.record_files import Dialect, File, Row
from longhold.domain.errors import InvalidInput
from longhold.domain.history.commands import Command, Merge, Remember
from longhold.domain.history.events import Events
from longhold.domain.history.exported import Merger, is_exported, version_draft
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import Draft, new_draft, to_events
from longhold.domain.model.labels import key_of
from longhold.domain.model.records import RowReader
from longhold.domain.reports import Progress
from longhold.embedding import Embedding
from longhold.moving_in import Newcomers
from longhold.transfer import Imported

_SAMPLE = 5
_SECONDS_A_STEP = 0.2  # of the progress


@dataclass
class Import:
    """One run of `import_file`."""

    connection: Connection
    searcher: Reader
    embedding: Embedding
    reader: RowReader
    namespace: str
    reembed: bool
    check_namespace: Callable[[str], object] | None
    dialect: Dialect
    session: str | None
    _namespaces: Counter[str] = field(default_factory=Counter)

    def run(self, files: Sequence[File], skip: int, dry_run: bool) -> Imported:
        try:
            with Intake(self.dialect, self.reader.date_format, self.session) as self.intake:
                batches = self._batches(files, checks.check_integer(skip, "skip", 0))
                stored, sample = self._preview(batches) if dry_run else (self._store(batches), [])
        finally:
            self.connection.show(None)
        namespaces, left_out = dict(self._namespaces), dict((+self.intake.left_out).most_common())
        rows, columns = self._namespaces.total(), list(self.reader.others)
        return Imported(rows, stored, namespaces, columns, self.intake.source, left_out, sample)

    def _batches(self, files: Sequence[File], skip: int) -> Iterator[list[Draft]]:
        rows = _refusing_all(self._with_progress(self.intake.read(files)))
        first = list(islice(rows, 1))
        rows, self._now = chain(first, rows), times.now()
        self._merger, self._newcomers = None, None
        if self.intake.source:
            if skip:
                raise InvalidInput("skip is for tables: import this file again, and only what is new goes in")
            self._newcomers = Newcomers(self.connection, self.searcher, self.intake, self._count)
            rows = _refusing_all(self._newcomers.records(rows, self.namespace))
            return self._newcomers.only_new(bulk.checked(rows, self._of_entry, str, self.embedding))
        if first and is_exported(first[0][1]):
            self._merger = Merger(lambda keys: self.connection.ask(RouterCalls.pasts, keys), self._now)
        else:
            rows = with_dates(rows, self.reader.time_columns, self.reader.date_format)
        return bulk.checked(islice(_refusing_all(rows), skip, None), self._of_row, str, self.embedding)

    def _with_progress(self, rows: Iterator[Row]) -> Iterator[Row]:
        due = time.monotonic() + _SECONDS_A_STEP
        for row in rows:
            cancelling.check()
            if time.monotonic() > due:
                done, size = self.intake.position, self.intake.size
                self.connection.show(Progress("checking and embedding", done, size))
                due = time.monotonic() + _SECONDS_A_STEP
            yield row

    def _of_entry(self, _: str, record: dict[str, Any]) -> Draft:
        self._now += 1  # so that `browse` keeps the rows' order
        return new_draft(record, self.namespace, self._now)

    def _of_row(self, place: str, row: Any) -> Draft:
        if self._merger:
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
            draft = self._of_entry(place, self.reader.record(row))
        if self.reembed:
            draft["vector"] = None
        self._count(draft["namespace"], 1)
        return draft

    def _count(self, namespace: str, rows: int) -> None:
        if self.check_namespace and namespace not in self._namespaces:
            self.check_namespace(namespace)
        self._namespaces[namespace] += rows

    def _store(self, batches: Iterator[list[Draft]]) -> int:
        stored = bulk.write_all(self.connection, self.embedding, batches, self._command, revise=self._revised)
        return stored + (self._newcomers.write_edits(self.embedding) if self._newcomers else 0)

    def _command(self, drafts: list[Draft]) -> Command:
        if self._merger:
            return self._merger.merge(drafts)
        return Remember(to_events(drafts), only_new=self._newcomers is not None)

    def _revised(self, command: Command) -> Command:
        if self._merger and isinstance(command, Merge):
            return self._merger.without_forgotten(command, self.intake.left_out)
        return command

    def _preview(self, batches: Iterator[list[Draft]]) -> tuple[int, list[str]]:
        """How many would be stored, and the first few texts. Nothing is embedded."""
        count, sample = 0, list[str]()
        for drafts in batches:
            texts = self._new_versions(drafts) if self._merger else [draft["text"] for draft in drafts]
            count, sample = count + len(texts), (sample + texts)[:_SAMPLE]
        return count + (len(self._newcomers.edits) if self._newcomers else 0), sample

    def _new_versions(self, drafts: list[Draft]) -> list[str]:
        """The texts of those exported rows that the store neither has nor has forgotten."""
        keys = list({key_of(draft["namespace"], draft["id"]) for draft in drafts})
        used = (
            key
            for key, is_used in zip(keys, self.connection.ask(RouterCalls.used, keys), strict=True)
            if is_used
        )
        known = {stamp for key in used for stamp in _stamps(self.connection.ask(RouterCalls.history, key))}
        events = self._revised(self._command(drafts))[0]
        assert isinstance(events, Events)
        new = events.where(np.array([stamp not in known for stamp in _stamps(events)], bool))
        return [str(text, "utf-8") for text in new.text.values()]


def _stamps(events: Events) -> Iterator[tuple[Any, ...]]:
    return zip(*(events.head[name].tolist() for name in ("key", "recorded_at", "version")), strict=True)


def _refusing_all(rows: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from rows
    except InvalidInput as error:
        raise InvalidInput(
            f"{str(error).removesuffix('. Nothing was written')}. Nothing was written"
        ) from error
