"""What readers give: records as dicts of a memory's fields, messages, and notice of what they leave out."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from longhold.adapters.transfer.dates import read_time
from longhold.domain.conversation.messages import Message, from_unix


class Said(NamedTuple):
    """A message of a conversation. It always has an id."""

    session: str
    message: Message
    metadata: dict[str, Any]


class LeftOut(NamedTuple):
    """Some things of a file that do not become memories."""

    reason: str  # what the report calls them
    number: int = 1


Entry = dict[str, Any] | Said | LeftOut
EMPTY = LeftOut("messages without text")
SYSTEM = LeftOut("system messages")
TOOL = LeftOut("messages to or from a tool")
BRANCH = "messages on branches that were edited away"


def lasting_id(*identity: object) -> str:
    """The same in every export, so that a store knows what it has had."""
    text = "\0".join(map(str, identity))
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def time_of(value: Any) -> Any:
    """Programs write any number as a Unix time, and 0 or "" for none."""
    if not value:
        return None
    return from_unix(value) if type(value) in (int, float) else read_time(value)


def conversation(
    session: object, title: object, began: Any, turns: Iterable[Message | LeftOut]
) -> Iterator[Entry]:
    """A message with no time takes that of the one before it, or of the conversation."""
    metadata, time = {"title": title} if title else {}, time_of(began)
    for turn in turns:
        if isinstance(turn, LeftOut):
            yield turn
        else:
            time = time_of(turn.created_at) or time
            message = Message(turn.speaker, turn.text, lasting_id(session, turn.id), time)
            yield Said(str(session), message, metadata)


def branch(parents: dict[Any, Any], leaf: Any) -> list[Any]:
    """The ids from the root of a tree down to a leaf."""
    path: dict[Any, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf], leaf = None, parents[leaf]
    return list(reversed(path))


def filled(item: dict[str, Any], but: Iterable[str] = ()) -> dict[str, Any]:
    return {key: value for key, value in item.items() if key not in but and value not in (None, "", [], {})}
