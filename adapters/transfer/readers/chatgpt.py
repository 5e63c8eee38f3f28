"""ChatGPT's export. A conversation is a tree, in which each edit or retry begins a branch."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from longhold.adapters.transfer.readers import entries
from longhold.adapters.transfer.readers.entries import Entry, LeftOut
from longhold.domain.conversation.messages import Message

_HIDDEN = LeftOut("hidden messages")
_THOUGHT = LeftOut("messages of the model's reasoning")
_CONTEXTS = ("user_editable_context", "model_editable_context")  # custom instructions and saved memories
_THOUGHTS = ("thoughts", "reasoning_recap")
# A mark is its kind and its arguments, between private-use characters. Older ones are in brackets.
_MARK = re.compile(
    r"( ?)(?:\ue200([^\ue200\ue201]*)\ue201|\u200b?【[^【】†]{0,40}†[^【】]*】\u200b?"
    r"|:?contentReference\[oaicite:\d+\]\{index=\d+\})|[\ue200-\ue206]"
)
_MAY_HAVE_MARK = re.compile(r"[\ue200-\ue206†]")


def fits(item: dict[str, Any]) -> bool:
    return isinstance(item.get("mapping"), dict)


def read(item: dict[str, Any]) -> Iterator[Entry]:
    nodes = {id: node for id, node in item["mapping"].items() if node}
    parents = {id: node.get("parent") for id, node in nodes.items()}
    if not any(parents.values()):  # some tools write only each node's children, or no links at all
        parents |= {child: id for id, node in nodes.items() for child in node.get("children") or ()}
        parents = {id: parents[id] for id in nodes}
    path = entries.branch(parents, _leaf(item, nodes, parents)) if any(parents.values()) else list(nodes)
    messages = {id: node["message"] for id, node in nodes.items() if node.get("message")}
    turns = [_turn(id, messages[id]) for id in path if id in messages]
    yield LeftOut(entries.BRANCH, len(messages) - len(turns))
    began = item.get("create_time")
    session = item.get("conversation_id") or item.get("id")
    session = session or entries.lasting_id(began or item.get("title"), path[:1])
    yield from entries.conversation(session, item.get("title"), began, turns)


def _leaf(item: dict[str, Any], nodes: dict[str, Any], parents: dict[str, Any]) -> Any:
    """Where the conversation stands. If the export does not say, it is the latest end of a branch."""
    if (current := item.get("current_node")) in nodes:
        return current
    inner = set(parents.values())
    ends = [id for id in reversed(nodes) if id not in inner] or list(nodes)
    return max(ends, key=lambda id: float((nodes[id].get("message") or {}).get("create_time") or 0))


def _turn(id: str, message: dict[str, Any]) -> Message | LeftOut:
    role = (message.get("author") or {}).get("role") or message.get("role")
    content, metadata = message.get("content") or {}, message.get("metadata") or {}
    if role in ("system", "developer"):
        return entries.SYSTEM
    if role == "tool" or message.get("recipient") not in (None, "", "all"):
        return entries.TOOL
    if metadata.get("is_visually_hidden_from_conversation") or content.get("content_type") in _CONTEXTS:
        return _HIDDEN
    if content.get("content_type") in _THOUGHTS or message.get("channel") == "analysis":
        return _THOUGHT
    # A part that is an object is an image, a sound, or the text of something spoken.
    parts = content.get("parts") or [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    text = "\n".join(text for text in texts if isinstance(text, str) and text.strip())
    if _MAY_HAVE_MARK.search(text) or "oaicite" in text:
        text = _MARK.sub(_words_of_mark, text)
    text = text.strip()
    return Message(role or "unknown", text, id, message.get("create_time")) if text else entries.EMPTY


def _words_of_mark(mark: re.Match[str]) -> str:
    """A citation has none. The mark of a name or a link stands in for words of the sentence."""
    kind, _, arguments = (mark[2] or "").partition("\ue202")
    words = arguments.partition("\ue202")[0]
    if kind.endswith("entity") or kind == "product":
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            words = str(json.loads(words)[1])  # ["city", "Porto", "in Portugal"]
    elif kind not in ("url", "link_title", "video"):
        return ""
    return mark[1] + words
