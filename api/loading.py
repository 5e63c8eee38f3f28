"""A bulk load: rows stream through embedding on the cluster's nodes into the store, and a rerun goes on."""

import json
import os
import sys
import time
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from longhold import bulk
from longhold.actors.client.connection import Connection
from longhold.actors.protocols import RouterCalls
from longhold.actors.runtime.calls import Call
from longhold.actors.runtime.protocol import Gone
from longhold.actors.runtime.ray.presence import is_on_ray
from longhold.adapters.models import OnnxModel
from longhold.adapters.transfer.arrow_rows import rows_of
from longhold.adapters.transfer.dates import with_dates
from longhold.adapters.transfer.record_files import Dialect, Row, format_of, name_of, path_of, read_rows
from longhold.domain.errors import InvalidInput
from longhold.domain.history.commands import Command, Remember
from longhold.domain.history.exported import is_exported
from longhold.domain.model import times
from longhold.domain.model.drafts import Draft, new_draft, to_events
from longhold.domain.model.labels import key_of
from longhold.domain.model.records import RowReader
from longhold.domain.ragged import Array
from longhold.embedding import Embedding

PART_ROWS = 512  # one task and one write
_PARTS_A_CPU = 2


@dataclass
class Loaded:
    """What a load did."""

    stored: int = 0
    skipped: int = 0  # the store has their ids, or has forgotten them


class _Part(NamedTuple):
    """Rows that are being embedded."""

    rows: int
    drafts: dict[bytes, Draft]  # those that are new, by key
    vectors: Call[list[Array]] | None
    deadline: float


class Load:
    """One run of a load."""

    def __init__(
        self, connection: Connection, embedding: Embedding, reader: RowReader, namespace: str
    ) -> None:
        self._connection, self._embedding = connection, embedding
        self._reader, self._namespace, self._now = reader, namespace, times.now()
        self._repeats = Counter[bytes]()
        self._under_way: deque[_Part] = deque()
        self._spreading = True

    def run(self, source: Any, dialect: Dialect) -> Loaded:
        (writer := bulk.BatchWriter(self._connection)).write_all(self._batches(_rows(source, dialect)))
        return Loaded(writer.events, writer.records - writer.events)

    def _batches(self, rows: Iterator[Row]) -> Iterator[tuple[Command | None, int]]:
        rows = with_dates(rows, self._reader.time_columns, self._reader.date_format)
        for drafts in bulk.checked(rows, self._draft, str, self._embedding):
            for at in range(0, len(drafts), PART_ROWS):
                cpus = self._cluster_cpus()  # nodes come and go
                self._begin(drafts[at : at + PART_ROWS], spread=cpus > 0)
                yield from self._embedded_until(_PARTS_A_CPU * cpus)  # reading waits for the store
        yield from self._embedded_until(0)

    def _draft(self, _: str, row: Any) -> Draft:
        if is_exported(row):
            raise InvalidInput("it is a row of an export: read that with import_file")
        self._now += 1  # so that `browse` keeps the rows' order
        record = self._reader.record(row)
        draft = new_draft(record, self._namespace, self._now)
        if "id" not in record:
            draft["id"] = self._lasting_id(draft, dated="created_at" in record)
        return draft

    def _lasting_id(self, draft: Draft, dated: bool) -> str:
        """The same in every run, whatever the rows' order. Rows that are alike are numbered."""
        fields = {**draft, "id": None, "vector": None, "created_at": draft["created_at"] if dated else None}
        del fields["sources"]  # a loaded row has none
        if draft["speaker"] is None:
            del fields["speaker"]  # so that rows loaded into a store of format 1 are still known
        vector = b"" if draft["vector"] is None else draft["vector"].tobytes()
        digest = blake2b(json.dumps(fields, sort_keys=True).encode() + vector, digest_size=16).digest()
        self._repeats[digest] += 1
        return digest.hex() + (f"-{repeat}" if (repeat := self._repeats[digest]) > 1 else "")

    def _new_ones(self, drafts: list[Draft]) -> dict[bytes, Draft]:
        keys = [key_of(draft["namespace"], draft["id"]) for draft in drafts]
        new: dict[bytes, Draft] = {}
        for key, draft, used in zip(keys, drafts, self._connection.ask(RouterCalls.used, keys), strict=True):
            if not used and not any(key in part.drafts for part in self._under_way):
                new.setdefault(key, draft)
        return new

    def _cluster_cpus(self) -> int:
        if not (self._spreading and self._embedding.is_by_name and is_on_ray()):
            return 0
        from longhold.actors.runtime.ray import tasks  # it loads Ray

        return tasks.cluster_cpus()

    def _begin(self, rows: list[Draft], spread: bool) -> None:
        drafts = self._new_ones(rows)
        call, texts = None, [draft["text"] for draft in _lacking(drafts)]
        if spread and texts and self._embedding.name:
            from longhold.actors.runtime.ray import tasks

            self._embedding.check_model()
            model = self._embedding.name, self._embedding.probe
            call = self._connection.persistently(lambda _: tasks.spread(embed, *model, texts))
        self._under_way.append(_Part(len(rows), drafts, call, time.monotonic() + self._connection.timeout))

    def _embedded_until(self, left: int) -> Iterator[tuple[Command | None, int]]:
        while len(self._under_way) > left:
            self._collect(part := self._under_way.popleft())
            self._embedding.fill(drafts := list(part.drafts.values()))
            yield Remember(to_events(drafts), only_new=True) if drafts else None, part.rows

    def _collect(self, part: _Part) -> None:
        """What the cluster fails to embed is left to this process."""
        if part.vectors:
            try:
                vectors = part.vectors.result(max(part.deadline - time.monotonic(), 0))
            except (Gone, TimeoutError) as error:
                self._spreading = self._spreading and isinstance(error, Gone)
                cause = str(error).strip().rpartition("\n")[2] or "no CPU of the cluster came free"
                warnings.warn(f"Longhold embeds part of the load in this process: {cause}", stacklevel=1)
            else:
                for draft, vector in zip(_lacking(part.drafts), vectors, strict=True):
                    draft["vector"] = vector


def embed(model: str, probe: str | None, texts: list[str]) -> list[Array]:
    """A task, on any node."""
    drafts: list[Draft] = [{"text": text} for text in texts]
    _on_one_cpu(model, probe).fill(drafts)
    return [draft["vector"] for draft in drafts]


@lru_cache(maxsize=1)
def _on_one_cpu(model: str, probe: str | None) -> Embedding:
    return Embedding(model, OnnxModel(model, threads=1), None, probe)


def _lacking(drafts: dict[bytes, Draft]) -> list[Draft]:
    return [draft for draft in drafts.values() if draft["vector"] is None]


def _rows(source: Any, dialect: Dialect) -> Iterator[Row]:
    data = sys.modules.get("ray.data")  # whoever has a Dataset has imported it
    if data and isinstance(source, data.Dataset):
        batches = source.iter_batches(batch_size=PART_ROWS, batch_format="pyarrow")
        rows = (row for batch in batches for row in rows_of(batch))
        return ((f"row {number} of the Dataset", row) for number, row in enumerate(rows, 1))
    one = isinstance(source, str | bytes | os.PathLike | Mapping) or hasattr(source, "read")
    files = list(source) if isinstance(source, Iterable) and not one else [source]
    if not files:
        raise InvalidInput("there is no file to load")
    for file in files:  # before hours go into the first ones
        if (path := path_of(file)) and not os.access(path, os.R_OK):
            raise InvalidInput(f"cannot read {name_of(file)}: it is missing, or not readable")
        format_of(file, dialect.format)
    return (row for file in files for row in read_rows(file, dialect))
