"""Stores the messages of conversations, each once, and none that was forgotten."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from longhold import bulk, cancelling
from longhold.actors.client.connection import Connection
from longhold.actors.client.reader import Reader
from longhold.actors.protocols import RouterCalls
from longhold.domain.conversation.messages import Message, read_messages
from longhold.domain.conversation.overlap import new_messages
from longhold.domain.conversation.sent import Sent, hashes_of
from longhold.domain.errors import InvalidInput
from longhold.domain.history.commands import Remember
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import Draft, check_fields, new_draft, to_events
from longhold.domain.model.labels import decode_labels, key_of
from longhold.domain.model.memory import to_memories
from longhold.domain.query.searches import Searches
from longhold.embedding import Embedding
from longhold.recall import scope_of

_OF_ONE_MEMORY = ("text", "id", "vector", "supersedes")
_OVERLAP = 32  # stored messages that line a transcript up with its session


def remember_messages(
    stored: StoredSession, embedding: Embedding, sent: Sent, messages: object, include: Collection[str],
    fields: Mapping[str, Any],
) -> list[str]:  # fmt: skip
    """All are checked and embedded before the first is written."""
    if refused := [name for name in _OF_ONE_MEMORY if fields.get(name) is not None]:
        raise InvalidInput(f"{refused[0]} belongs to one memory, so it cannot be given for all the messages")
    fields = {name: value for name, value in fields.items() if name not in _OF_ONE_MEMORY}
    check_fields(fields)
    speaker = {} if fields.get("speaker") is None else {"speaker": fields["speaker"]}
    read, session = read_messages(messages, include), (stored.namespace, stored.name)
    hashes = hashes_of(read)
    records, now = stored.new_records(read, sent.known(session, hashes)), times.now()

    def to_draft(place: int, record: dict[str, Any]) -> Draft:
        return new_draft({**fields, **record, **speaker}, stored.namespace, now + place)

    batches = list(bulk.checked(enumerate(records), to_draft, "new message {}".format, embedding))
    for drafts in batches:
        embedding.fill(drafts)
    ids = []
    for drafts in batches:
        with cancelling.batch():  # another sender may have stored some of them meanwhile
            events = stored.connection.write(Remember(to_events(drafts), only_new=True))
        ids += [labels.id for labels in decode_labels(events.labels.values())]
    sent.note(session, hashes)
    return ids


@dataclass
class StoredSession:
    """What the store has of one conversation."""

    connection: Connection
    reader: Reader
    namespace: str
    name: str

    def new_records(self, messages: Sequence[Message], known: int = 0) -> list[dict[str, Any]]:
        """A record for each message that was never stored, in order. Write them with `only_new`.

        The first `known` are expected to be stored. If the end of the list bears that out, only it is read.
        """
        start = max(known - _OVERLAP, 0)
        ids = self._new_ids(messages, start)
        if start and sorted(ids) != list(range(known, len(messages))):
            ids = self._new_ids(messages, 0)
        records = []
        for at, time in zip(sorted(ids), _times(messages, sorted(ids)), strict=True):
            speaker, text, *_ = messages[at]
            record = {"id": ids[at], "text": text, "speaker": speaker, "session": self.name}
            records.append(record if time is None else record | {"created_at": time})
        return records

    def positions(self, ids: list[str]) -> list[int]:
        return self.connection.ask(RouterCalls.first_events, [key_of(self.namespace, id) for id in ids])

    def is_forgotten(self, id: str) -> bool:
        return not len(self.connection.ask(RouterCalls.history, key_of(self.namespace, id)))

    def id_at_end(self, last: bool) -> str | None:
        scope = scope_of(self.namespace, {"session": self.name}, hidden_too=True)
        ends = np.hstack(self.reader.read(scope, lambda at: at.ask(at.frozen, Searches.in_order, 1, last)))
        if not ends.size:
            return None
        _, number = (max if last else min)(ends.T.tolist())
        events, _ = self.connection.ask(RouterCalls.page, np.array([number]))
        return next((labels.id for labels in decode_labels(events.labels.values())), None)

    def _new_ids(self, messages: Sequence[Message], start: int) -> dict[int, str]:
        """By place, from `start` on."""
        unnamed = [at for at in range(start, len(messages)) if messages[at].id is None]
        new = new_messages([messages[at] for at in unnamed], self.name, self)
        own = self._unused_own_ids(messages[start:])
        return {unnamed[at]: id for at, id in new.items()} | {start + at: id for at, id in own.items()}

    def _unused_own_ids(self, messages: Sequence[Message]) -> dict[int, str]:
        """By place. Of two messages with one id the later counts, as it is an edit of the other."""
        places = {
            checks.check_name(message.id, "a message's id"): at
            for at, message in enumerate(messages)
            if message.id is not None
        }
        if not places:
            return {}
        positions = dict(zip(places, self.positions(list(places)), strict=True))
        if used := [id for id, position in positions.items() if position]:
            for id in {used[0], used[-1]}:
                self._check_is_same(id, messages[places[id]])
        return {places[id]: id for id, position in positions.items() if not position}

    def _check_is_same(self, id: str, message: Message) -> None:
        """Ids that start anew in each conversation would have its messages taken for resent ones."""
        event = self.connection.ask(RouterCalls.get, key_of(self.namespace, id))
        for memory in to_memories(event) if event else ():
            if memory.session != self.name and memory.text != message.text and memory.version == 1:
                raise InvalidInput(
                    f"the message id {id!r} is taken in session {memory.session!r}: ids must differ "
                    "within a namespace, or be left out. Nothing was written"
                )


def _times(messages: Sequence[Message], places: list[int]) -> Iterator[Any]:
    """One with no time takes that of the next that has one, so that it stays before it."""
    following = [None] * (len(messages) + 1)
    for at in range(len(messages) - 1, min(places, default=len(messages)) - 1, -1):
        following[at] = messages[at].created_at or following[at + 1]
    return map(following.__getitem__, places)
