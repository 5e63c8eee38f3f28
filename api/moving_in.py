"""The path that all other programs' files share: from a reader's entries to what the store has never had."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from longhold import bulk
from longhold.actors.client.connection import Connection
from longhold.actors.client.reader import Reader
from longhold.actors.protocols import RouterCalls
from longhold.adapters.transfer.intake import Intake
from longhold.adapters.transfer.readers.entries import Said, time_of
from longhold.adapters.transfer.record_files import Row
from longhold.domain.errors import InvalidInput, NotFound, VersionMismatch
from longhold.domain.history.commands import Update
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import Draft
from longhold.domain.model.labels import key_of
from longhold.domain.model.memory import to_memories
from longhold.embedding import Embedding
from longhold.transcripts import StoredSession

_MESSAGES_AT_ONCE = 1024
_CHARACTERS_AT_ONCE = 4 << 20
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")  # what is left of an emoji that a program cut in two


class Newcomers:
    """Every entry has a lasting id, so one that the store has or has forgotten is known by that."""

    def __init__(
        self, connection: Connection, searcher: Reader, intake: Intake, count: Callable[[str, int], None]
    ) -> None:
        """`count` is told of the records in a namespace, before the store is asked about them."""
        self._connection, self._searcher, self._intake, self._count = connection, searcher, intake, count
        self.edits: list[Update] = []

    def records(self, entries: Iterator[Row], namespace: str) -> Iterator[Row]:
        """Messages wait for others, so that one call looks them all up."""
        size = 0
        waiting: list[tuple[str, Said]] = []
        for place, entry in entries:
            if not self._can_store(entry.message.text if isinstance(entry, Said) else entry["text"]):
                continue
            if isinstance(entry, Said):
                waiting.append((place, entry))
                size += len(entry.message.text)
                if len(waiting) == _MESSAGES_AT_ONCE or size > _CHARACTERS_AT_ONCE:
                    yield from self._new_messages(waiting, namespace)
                    waiting, size = [], 0
            else:
                self._count(str(entry.get("namespace", namespace)), 1)
                yield place, _mended(entry)
        yield from self._new_messages(waiting, namespace)

    def only_new(self, batches: Iterator[list[Draft]]) -> Iterator[list[Draft]]:
        """Leaves out the others before they are embedded."""
        for drafts in batches:
            keys, new = [key_of(draft["namespace"], draft["id"]) for draft in drafts], []
            for key, draft, used in zip(
                keys, drafts, self._connection.ask(RouterCalls.used, keys), strict=True
            ):
                if self._intake.tally.add(key) > 1:
                    self._intake.left_out["repeats within the import"] += 1
                    self._count(draft["namespace"], -1)
                elif not used:
                    new.append(draft)
                elif self._intake.source == "mem0":
                    self._note_edit(key, draft)
            if new:
                yield new

    def write_edits(self, embedding: Embedding) -> int:
        """An update, unlike a new record, cannot bring back a memory that was forgotten meanwhile."""
        embedding.fill([edit.fields for edit in self.edits])
        written = 0
        for edit in self.edits:
            with suppress(NotFound, VersionMismatch):
                written += bulk.write_batch(self._connection, edit)
        return written

    def _can_store(self, text: Any) -> bool:
        if isinstance(text, str) and (not text or text.isspace()):
            self._intake.left_out["items without text"] += 1
        elif isinstance(text, str) and len(text.encode(errors="surrogatepass")) > checks.MAX_TEXT_BYTES:
            self._intake.left_out[f"texts over the limit of {checks.MAX_TEXT_BYTES:,} bytes"] += 1
        else:
            return True
        return False

    def _new_messages(self, waiting: list[tuple[str, Said]], namespace: str) -> Iterator[Row]:
        sessions = defaultdict(list)
        for place, said in waiting:
            sessions[said.session].append((place, said))
        if not waiting:
            return
        self._count(namespace, len(waiting))
        ids = [str(said.message.id) for _, said in waiting]
        found = StoredSession(self._connection, self._searcher, namespace, "").positions(
            list(map(_mended, ids))
        )
        known = dict(zip(ids, found, strict=True))
        for session, own in sessions.items():
            stored = _LookedUpSession(self._connection, self._searcher, namespace, session, known)
            try:
                records = stored.new_records([said.message for _, said in own])
            except InvalidInput as error:
                raise InvalidInput(f"{own[0][0]}: {error}") from None
            by_id = {said.message.id: (place, said.metadata) for place, said in own}
            for record in records:
                place, record["metadata"] = by_id[record["id"]]
                yield place, _mended(record)

    def _note_edit(self, key: bytes, draft: Draft) -> None:
        """mem0 rewrites a memory under its id. A later wording becomes the next version."""
        if (edited := _edited_at(draft["metadata"])) and (
            event := self._connection.ask(RouterCalls.get, key)
        ):
            [memory] = to_memories(event)
            if memory.text != draft["text"] and edited > _edited_at(memory.metadata):
                fields = {name: draft[name] for name in ("text", "tags", "metadata")}
                self.edits.append(Update(draft["namespace"], draft["id"], fields, memory.version))


@dataclass
class _LookedUpSession(StoredSession):
    """A session whose messages were looked up together with those of others."""

    known: dict[str, int]

    def positions(self, ids: list[str]) -> list[int]:
        return [self.known[id] for id in ids]


def _edited_at(metadata: dict[str, Any]) -> int:
    try:
        return times.to_microseconds(time_of(metadata.get("updated_at")), "updated_at")
    except InvalidInput:
        return 0


def _mended(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _HALF_A_CHARACTER.sub("\ufffd", value)
    if isinstance(value, list):
        return list(map(_mended, value))
    if isinstance(value, dict):
        return {key: _mended(item) for key, item in value.items()}
    return value
