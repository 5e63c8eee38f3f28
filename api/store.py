"""A handle to a store."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, Self
from uuid import UUID

import numpy as np

from longhold import bulk, cancelling, loading, transcripts, transfer
from longhold.actors.client.connection import Connection
from longhold.actors.client.reader import Reader
from longhold.actors.protocols import RouterCalls
from longhold.actors.runtime.calls import request
from longhold.adapters.backends.registry import check_url
from longhold.adapters.transfer.record_files import Dialect, File
from longhold.adapters.zones import zone_of
from longhold.browsing import places_of
from longhold.calibration import Calibration
from longhold.consolidation import Consolidator, LanguageModel
from longhold.context import ContextCall
from longhold.domain.config.urls import without_secrets
from longhold.domain.consolidation.report import Consolidation
from longhold.domain.context.block import Context
from longhold.domain.conversation.sent import Sent
from longhold.domain.errors import InvalidInput, NotFound
from longhold.domain.history.commands import Forget, Reinforce, Update, remember_all
from longhold.domain.history.events import Events
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import check_fields, linked_draft
from longhold.domain.model.labels import key_of
from longhold.domain.model.memory import Conflict, Memory, to_memories
from longhold.domain.model.records import RowReader
from longhold.domain.query.queries import Scope
from longhold.domain.query.searches import Searches
from longhold.domain.ragged import Array
from longhold.domain.reports import Inspection, Status, Verification
from longhold.embedding import Embedding
from longhold.hits import Hit
from longhold.recall import Recall, Reranker, scope_of
from longhold.similar import similar

DEFAULT_NAMESPACE = "default"
Name = str | UUID
Namespaces = Name | Sequence[Name]
Where = Mapping[str, Any] | None
_PAGE = 1024


class Store:
    """Made by `longhold.open`. Any number of threads may share one."""

    def __init__(self, connection: Connection, embedding: Embedding, zone: tzinfo) -> None:
        self._connection, self._embedding, self._zone = connection, embedding, zone
        self._reader, self._calibration = Reader(connection), Calibration(embedding)
        self._sent = Sent()

    @property
    def path(self) -> Path:
        return self._connection.folder

    def remember(
        self,
        text: str,
        *,
        namespace: Name = DEFAULT_NAMESPACE,
        supersedes: Name | Sequence[Name] | None = None,
        sources: Sequence[Name] | None = None,
        **fields: Any,
    ) -> Memory:
        """Stores a memory, in place of any with its `id`. `supersedes` retires the memories with those ids.

        It is forgotten along with any of its `sources`. The fields are id, tier, kind, importance, tags,
        metadata, session, speaker, created_at, expires_at and vector.
        """
        record = {**fields, "text": text, "supersedes": supersedes, "sources": sources}
        draft = linked_draft(record, _checked_namespace(namespace), times.now())
        self._add_vector(draft)
        return to_memories(self._connection.write(remember_all([draft])))[0]

    def remember_many(self, records: Any, *, namespace: Name = DEFAULT_NAMESPACE) -> list[str]:
        """Stores dicts of fields, or an Arrow table's rows, and returns their ids. A bad one stops all."""
        return bulk.remember_many(self._connection, self._embedding, records, _checked_namespace(namespace))

    def remember_messages(
        self,
        messages: Iterable[Any],
        *,
        session: Name,
        namespace: Name = DEFAULT_NAMESPACE,
        include: Collection[str] = (),
        **fields: Any,
    ) -> list[str]:
        """Stores the messages of a conversation that it has not had yet, and returns their ids.

        They are dicts or objects of the OpenAI, Anthropic or LangChain library. `include` may list
        "system", "tools" and "media", which are left out otherwise. The fields are for all of them.
        """
        namespace, session = _checked_namespace(namespace), checks.check_id(session, "session")
        stored = transcripts.StoredSession(self._connection, self._reader, namespace, session)
        return transcripts.remember_messages(stored, self._embedding, self._sent, messages, include, fields)

    def update(
        self, id: Name, *, namespace: Name = DEFAULT_NAMESPACE, if_version: int | None = None, **fields: Any
    ) -> Memory:
        """Changes the given fields only. Metadata merges by key, and new text is embedded anew."""
        namespace, id = _checked_namespace(namespace), checks.check_id(id)
        if if_version is not None:
            if_version = checks.check_integer(if_version, "if_version", 1)
        patch = check_fields(fields, clearable=("session", "speaker", "expires_at"))
        self._add_vector(patch)
        return to_memories(self._connection.write(Update(namespace, id, patch, if_version)))[0]

    def reinforce(self, id: Name, *, namespace: Name = DEFAULT_NAMESPACE) -> Memory:
        """Makes a memory stronger, and slower to fade."""
        namespace, id = _checked_namespace(namespace), checks.check_id(id)
        return to_memories(self._connection.write(Reinforce(namespace, id)))[0]

    def forget(self, id: Name, *, namespace: Name = DEFAULT_NAMESPACE) -> bool:
        """Hides a memory for good, with all that was made from it. Returns whether it existed.

        Compaction then erases them.
        """
        return bool(self._connection.write(Forget([_key(namespace, id)])))

    def forget_all(self, *, namespace: Namespaces, where: Where = None) -> int:
        """Forgets every memory of a namespace that matches, and all made from them. Returns how many."""
        return bulk.forget_all(self._connection, self._reader, scope_of(namespace, where, hidden_too=True))

    def recall(
        self,
        query: str | None = None,
        *,
        vector: Any = None,
        namespace: Namespaces = DEFAULT_NAMESPACE,
        k: int = 10,
        where: Where = None,
        as_of: datetime | str | None = None,
        min_similarity: float | None = None,
        rerank: Reranker | None = None,
        timezone: str | tzinfo | None = None,
    ) -> list[Hit]:
        """The `k` memories that best answer a text, a vector or both, best first.

        A day that the query names, such as "yesterday", is a day in `timezone`: by default, the handle's.
        """
        scope, zone = scope_of(namespace, where, as_of), self._zone_for(timezone)
        recall = Recall(self._reader, self._embedding, scope, k, min_similarity, rerank, zone)
        return recall.hits(None if query is None else [query], None if vector is None else [vector])[0]

    def recall_many(
        self,
        queries: Iterable[str] | None = None,
        *,
        vectors: Iterable[Any] | None = None,
        namespace: Namespaces = DEFAULT_NAMESPACE,
        k: int = 10,
        where: Where = None,
        as_of: datetime | str | None = None,
        min_similarity: float | None = None,
        rerank: Reranker | None = None,
        timezone: str | tzinfo | None = None,
    ) -> list[list[Hit]]:
        """`recall` for each query or vector, in few calls."""
        scope, zone = scope_of(namespace, where, as_of), self._zone_for(timezone)
        recall = Recall(self._reader, self._embedding, scope, k, min_similarity, rerank, zone)
        return recall.hits(_listed(queries, "queries"), _listed(vectors, "vectors"))

    def context(
        self,
        query: str | Sequence[Any] | None = None,
        *,
        namespace: Namespaces = DEFAULT_NAMESPACE,
        max_tokens: int = 2000,
        count_tokens: Callable[[str], int] | None = None,
        where: Where = None,
        exclude_session: Name | None = None,
        timezone: str | tzinfo | None = None,
    ) -> Context:
        """A block for a prompt: the identity core, and what is relevant to a text or the last few messages.

        With no query it has the strongest memories. Unless `count_tokens` is given, a token is 4 bytes.
        """
        scope, zone = scope_of(namespace, where), self._zone_for(timezone)
        options = max_tokens, count_tokens, exclude_session
        return ContextCall(self._reader, self._calibration, scope, zone, *options).run(query)

    def similar(
        self, text: str, *, namespace: Namespaces = DEFAULT_NAMESPACE, k: int = 5, where: Where = None
    ) -> list[Hit]:
        """The memories that a text repeats or may replace, likeliest first. Often there are none."""
        return similar(self._reader, self._calibration, scope_of(namespace, where), text, k)

    def consolidate(
        self,
        llm: LanguageModel,
        *,
        namespace: Name = DEFAULT_NAMESPACE,
        instructions: str | None = None,
        dry_run: bool = False,
        where: Where = None,
        limit: int | None = None,
        batch_size: int = 20,
        timezone: str | tzinfo | None = None,
    ) -> Consolidation:
        """Turns the episodes that it has not yet seen into short facts. `llm` answers a prompt with text.

        A bad reply changes nothing, and is in the report's `failures`. `where` and `limit` choose episodes.
        """
        asking = self._zone_for(timezone), llm, instructions or "", bool(dry_run)
        job = Consolidator(
            self._connection, self._reader, self._embedding, _checked_namespace(namespace), *asking
        )
        return job.run(where, batch_size, limit)

    def get(self, id: Name, *, namespace: Name = DEFAULT_NAMESPACE) -> Memory | None:
        event = self._connection.ask(RouterCalls.get, _key(namespace, id))
        return to_memories(event)[0] if event else None

    def browse(
        self,
        where: Where = None,
        *,
        namespace: Namespaces = DEFAULT_NAMESPACE,
        limit: int | None = None,
        newest_first: bool = False,
        include_hidden: bool = False,
    ) -> Iterator[Memory]:
        """The memories that match now, by `created_at`. They are fetched as the iterator advances.

        `include_hidden` adds expired and superseded ones, and so lists what `forget_all` would take.
        """
        if limit is not None:
            limit = checks.check_integer(limit, "limit", 0)
        numbers = places_of(self._reader, namespace, where, include_hidden, bool(newest_first), limit)[:, 1]
        return (memory for events in self._pages(numbers) for memory in to_memories(events))

    def count(
        self, where: Where = None, *, namespace: Namespaces = DEFAULT_NAMESPACE, include_hidden: bool = False
    ) -> int:
        """How many memories `browse` would list."""
        scope = scope_of(namespace, where, hidden_too=include_hidden)
        return sum(self._reader.read(scope, lambda at: at.ask(at.frozen, Searches.count)))

    def namespaces(self, *, include_hidden: bool = True) -> list[str]:
        """Those that hold a memory, sorted. By default an expired or superseded one counts too."""
        scope = Scope(None, None, times.now(), hidden_too=bool(include_hidden))
        return sorted(
            set().union(*self._reader.read(scope, lambda at: at.ask(at.frozen, Searches.namespaces)))
        )

    def history(self, id: Name, *, namespace: Name = DEFAULT_NAMESPACE) -> list[Memory]:
        """A memory's versions, oldest first. Empty once it is forgotten."""
        return to_memories(self._connection.ask(RouterCalls.history, _key(namespace, id)))

    def inspect(self, id: Name, *, namespace: Name = DEFAULT_NAMESPACE) -> Inspection:
        """Where a memory is, how strong it is, and which version each backend has."""
        namespace, id = _checked_namespace(namespace), checks.check_id(id)
        inspection = self._connection.ask(RouterCalls.inspect, _key(namespace, id))
        if inspection is None:
            raise NotFound(f"there is no memory {id!r} in namespace {namespace!r}")
        return inspection

    def status(self) -> Status:
        return self._connection.status()

    def conflicts(self) -> list[Conflict]:
        return self._connection.ask(RouterCalls.conflicts)

    def sync(self, timeout: float | None = None) -> None:
        """Returns when every backend has caught up. Without a timeout, it gives up on one that stays down."""
        seconds = None if timeout is None else checks.check_number(timeout, "timeout", 0, float("inf"))
        self._connection.run(lambda _: request(RouterCalls.sync, seconds))

    def verify(self, repair: bool = False) -> Verification:
        """Reads every copy through. With `repair`, reports what is left after mending them."""
        report = self._connection.run(lambda _: request(RouterCalls.verify))
        if report.ok or not repair:
            return report
        self._connection.run(
            lambda retried: request(RouterCalls.repair, bool(report.partitions) and not retried)
        )
        left = self._connection.run(lambda _: request(RouterCalls.verify))
        return left.after(report)

    def compact(self) -> None:
        """Erases forgotten memories from every copy now, and merges small files."""
        self._connection.run(lambda _: request(RouterCalls.compact))

    def attach(self, name: str, url: str) -> None:
        """Adds a backend and fills it. Memories that another store left there are merged in first."""
        name, url = checks.check_string(name, "name"), checks.check_string(url, "url", 4096)
        credentials = self._connection.credentials_with(url)
        check_url(credentials.urls[without_secrets(url)])
        self._connection.run(lambda _: request(RouterCalls.attach, name, without_secrets(url), credentials))

    def detach(self, name: str) -> None:
        """Stops using a backend, and leaves its data as it is."""
        name = checks.check_string(name, "name")
        self._connection.run(lambda retried: request(RouterCalls.detach, name, retried))

    def unload(self, namespace: Name) -> None:
        """Closes the frozen partitions that only this namespace was using. They reopen when needed."""
        self._connection.ask(RouterCalls.unload, _checked_namespace(namespace))

    def converge(self, on: bool = True) -> None:
        """Copies everything to every backend, and writes through to all of them until `converge(False)`."""
        self._connection.run(lambda _: request(RouterCalls.converge, bool(on)))

    def shutdown(self) -> None:
        """Converges, then stops the store's actors. Every handle is closed afterwards."""
        self._connection.shut_down()

    def close(self) -> None:
        self._connection.close()

    def import_file(
        self,
        file: File | list[File] | tuple[File, ...],
        *,
        namespace: Name = DEFAULT_NAMESPACE,
        format: str | None = None,
        text_column: str = "text",
        metadata_columns: Iterable[str] = (),
        date_format: str | None = None,
        delimiter: str | None = None,
        encoding: str = "utf-8-sig",
        reembed: bool = False,
        skip: int = 0,
        session: Name | None = None,
        dry_run: bool = False,
        check_namespace: Callable[[str], object] | None = None,
    ) -> transfer.Imported:
        """Stores an export, a table, notes, or another program's chats or memories. A bad row stops all.

        `check_namespace` is called with each namespace that they name, and may raise to refuse them.
        """
        from longhold import importing  # its readers are slow to load

        session = None if session is None else checks.check_id(session, "session")
        reader = RowReader(text_column, _listed(metadata_columns, "metadata_columns") or (), date_format)
        job = importing.Import(
            self._connection, self._reader, self._embedding, reader, _checked_namespace(namespace), reembed,
            check_namespace, Dialect(format, encoding, delimiter, text_column), session,
        )  # fmt: skip
        return job.run(file if isinstance(file, list | tuple) else [file], skip, dry_run)

    def load(
        self,
        source: Any,
        *,
        namespace: Name = DEFAULT_NAMESPACE,
        format: str | None = None,
        text_column: str = "text",
        metadata_columns: Iterable[str] = (),
        date_format: str | None = None,
        delimiter: str | None = None,
        encoding: str = "utf-8-sig",
    ) -> loading.Loaded:
        """Streams in the rows of a Ray Dataset or of files that the store lacks, embedding on every node."""
        reader = RowReader(text_column, _listed(metadata_columns, "metadata_columns") or (), date_format)
        job = loading.Load(self._connection, self._embedding, reader, _checked_namespace(namespace))
        return job.run(source, Dialect(format, encoding, delimiter, text_column))

    def export_file(
        self,
        file: File,
        *,
        namespace: Namespaces | None = None,
        format: str | None = None,
        overwrite: bool = False,
        vectors: bool = True,
    ) -> int:
        """Writes every version of every memory as JSON Lines or Parquet, and returns how many rows."""
        names = None if namespace is None else scope_of(namespace, None).namespaces
        pages, embedder = self.read_events(), self._embedding.name
        return transfer.export_file(
            self._connection, embedder, pages, file, names, format, overwrite, vectors
        )

    def read_events(self) -> Iterator[Events]:
        """Every version of every memory that is not forgotten, in the order of the log. For export."""
        return self._pages(np.arange(1, self._connection.ask(RouterCalls.size) + 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<longhold.Store {str(self.path)!r}>"

    def _add_vector(self, draft: dict[str, Any]) -> None:
        if draft.get("vector") is None:
            self._embedding.fill([draft])
        else:
            self._embedding.check(draft["vector"])

    def _zone_for(self, timezone: str | tzinfo | None) -> tzinfo:
        return self._zone if timezone is None else zone_of(timezone)

    def _pages(self, numbers: Array) -> Iterator[Events]:
        while len(numbers):
            cancelling.check()
            events, taken = self._connection.ask(RouterCalls.page, numbers[:_PAGE])
            numbers = numbers[taken:]
            if len(events):
                yield events


def _checked_namespace(namespace: object) -> str:
    return checks.check_name(namespace, "namespace")


def _key(namespace: object, id: object) -> bytes:
    return key_of(_checked_namespace(namespace), checks.check_id(id))


def _listed(values: object, name: str) -> list[Any] | None:
    if values is None:
        return None
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InvalidInput(f"{name} must be a list, not {type(values).__name__}")
    return list(values)
