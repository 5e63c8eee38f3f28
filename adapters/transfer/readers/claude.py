"""Claude's export: conversations, each with a list of messages."""

import re
from collections.abc import Iterator
from typing import Any

from longhold.adapters.transfer.readers import entries
from longhold.adapters.transfer.readers.entries import Entry, LeftOut
from longhold.domain.conversation.messages import Message

_NOT_SAID = ("thinking", "tool_use", "tool_result")
# What an export writes in the place of a tool's block.
_STAND_IN = re.compile(r"```\s*This block is not supported on your current device yet\.\s*```\n?")


def fits(item: dict[str, Any]) -> bool:
    return isinstance(item.get("chat_messages"), list)


def read(item: dict[str, Any]) -> Iterator[Entry]:
    listed = (message or {} for message in item["chat_messages"])
    messages = {message.get("uuid") or at: message for at, message in enumerate(listed)}
    parents = {id: message.get("parent_message_uuid") for id, message in messages.items()}
    # The official export does not say which branch is the current one, so all are kept.
    leaf = item.get("current_leaf_message_uuid")
    path = entries.branch(parents, leaf) if leaf in parents and any(parents.values()) else list(messages)
    yield LeftOut(entries.BRANCH, len(messages) - len(path))
    yield LeftOut("attached files", sum(_attached(messages[id]) for id in path))
    title, began = item.get("name"), item.get("created_at")
    session = item.get("uuid") or item.get("id") or entries.lasting_id(began or title, path[:1])
    yield from entries.conversation(session, title, began, (_turn(id, messages[id]) for id in path))


def _turn(id: object, message: dict[str, Any]) -> Message | LeftOut:
    """The blocks come first, since `text` may hold the model's thinking too."""
    sender, blocks = message.get("sender") or message.get("role"), message.get("content") or ()
    if sender == "system":
        return entries.SYSTEM
    blocks = [{"text": blocks}] if isinstance(blocks, str) else list(filter(None, blocks))
    texts = (each.get("text") for each in blocks if each.get("type") not in _NOT_SAID)
    text = "\n".join(filter(None, (text and text.strip() for text in texts)))
    if not text:
        text = message.get("text") or ""
        for thinking in filter(None, (each.get("thinking") for each in blocks)):
            text = text.replace(thinking, "")
    if not (text := _STAND_IN.sub("", text).strip()):
        return entries.EMPTY
    return Message("user" if sender == "human" else sender or "unknown", text, id, message.get("created_at"))


def _attached(message: dict[str, Any]) -> int:
    """An export may list one file under both keys."""
    return max(len(message.get("attachments") or ()), len(message.get("files") or ()))
