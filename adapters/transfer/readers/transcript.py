"""Messages as `remember_messages` takes them: one on each line, or `{"messages": [...]}` on each."""

from collections.abc import Iterator
from typing import Any

from longhold.adapters.transfer.readers import entries
from longhold.adapters.transfer.readers.entries import Entry, LeftOut, Said
from longhold.adapters.transfer.tally import Tally
from longhold.domain.conversation.messages import Message, read_messages
from longhold.domain.conversation.overlap import SHORT, digest_of, numbered_id
from longhold.domain.errors import InvalidInput

TIMES = ("created_at", "timestamp")
_SESSIONS = ("session", "session_id", "conversation_id")
_OF_A_MESSAGE = ("role", "content", "text", "parts", "message")
_LEFT_OUT = {"system": entries.SYSTEM, "developer": entries.SYSTEM, "tool": entries.TOOL}


def fits(item: dict[str, Any]) -> bool:
    is_message = "role" in item and ("content" in item or "tool_calls" in item)
    return is_message or item.get("type") in ("human", "ai") or isinstance(item.get("messages"), list)


class Transcript:
    """Reads one file. Messages get the ids that `remember_messages` gives a session from its start.

    A session that is not named is called after its opening, which stays the same when the file grows or
    gets another name.
    """

    def __init__(self, session: str | None, tally: Tally) -> None:
        self._session, self._tally = session, tally
        self._opening: list[Message] = []

    def read(self, item: dict[str, Any]) -> Iterator[Entry]:
        if isinstance(messages := item.get("messages"), list):
            inner = Transcript(_session_of(item) or str(item.get("id") or "") or self._session, self._tally)
            for message in messages:
                yield from inner._add(message)
            yield from inner.end()
        else:
            try:
                yield from self._add(item)
            except InvalidInput:
                if item.keys().isdisjoint(_OF_A_MESSAGE):
                    raise LookupError("it is no message") from None  # such as a header: it is left out
                raise

    def _add(self, item: dict[str, Any]) -> Iterator[Entry]:
        if isinstance(message := _message(item), LeftOut):
            yield message
        elif session := _session_of(item) or self._session:
            yield self._said(session, message)
        else:
            self._opening.append(message)
            if len(message.text) > SHORT or message.created_at or len(self._opening) == 2:
                yield from self.end()

    def end(self) -> Iterator[Entry]:
        """The messages that were held back until the session had a name."""
        if opening := self._opening:
            name = entries.lasting_id(*(digest_of("", message) for message in opening))
            self._session, self._opening = numbered_id(name, self._tally.add("session", name)), []
            yield from (self._said(self._session, message) for message in opening)

    def _said(self, session: str, message: Message) -> Said:
        if (id := message.id) is None:
            digest = digest_of(session, message)
            id = numbered_id(digest, self._tally.add("said", digest))
        elif self._tally.add("id", id) > self._tally.add("id in", session, id):
            id = entries.lasting_id(session, id)  # the file numbers each conversation anew
        return Said(session, message._replace(id=id), {})


def _session_of(item: dict[str, Any]) -> str | None:
    return next((str(item[key]) for key in _SESSIONS if item.get(key) not in (None, "")), None)


def _message(item: dict[str, Any]) -> Message | LeftOut:
    if (role := str(item.get("role")).strip().lower()) in ("user", "assistant", *_LEFT_OUT):
        item = item | {"role": role}
    if item.get("created_at") is None and (time := item.get("timestamp")):
        item = item | {"created_at": time}
    try:
        messages = read_messages([item])
    except InvalidInput as error:
        raise InvalidInput(str(error).removeprefix("message 0: ")) from None
    if messages:
        return messages[0]
    role = item.get("role") or item.get("type") or ""
    return _LEFT_OUT.get(role, entries.TOOL if item.get("tool_calls") else entries.EMPTY)
