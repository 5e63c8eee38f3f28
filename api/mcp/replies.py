"""Replies that cannot flood a model's context. Each says how to get what it leaves out."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from pydantic_core import to_json

from longhold.json_form import plain

if TYPE_CHECKING:
    from longhold import Memory

Reply = dict[str, Any]
Part = Literal["text", "metadata", "tags"]
MAX_BYTES = 16_000  # of a reply's JSON: about 4,000 tokens
_EXCERPT = 600  # characters of each part of a listed memory
_PAGE = 8_000
_NOTE_BYTES = 300
_USUAL = {"tier": "long_term", "kind": "episodic", "importance": 0.5, "reinforcements": 0}


def brief(memory: Memory, passage: str | None = None) -> Reply:
    """Without its empty and default fields. A long text shows as this passage, or as its start."""
    shown = passage if passage and len(memory.text) > _EXCERPT else memory.text
    reply: Reply = {"id": memory.id, "text": shown[:_EXCERPT]}
    reply.update(created_at=plain(memory.created_at.replace(microsecond=0)), version=memory.version)
    for name in ("session", "speaker", "expires_at", "superseded_by", *_USUAL):
        if (value := getattr(memory, name)) != _USUAL.get(name):
            reply[name] = plain(value)
    cut = ["text"] if len(memory.text) > _EXCERPT else []
    for name in ("tags", "metadata"):
        if value := getattr(memory, name):
            if size_of(value) <= _EXCERPT:
                reply[name] = value
            else:
                cut.append(name)
    if cut:
        reply["more"] = f"Not shown in full: call get with this id and part={' or '.join(cut)}."
    return reply


def page(reply: Reply, memory: Memory, part: Part, offset: int) -> Reply:
    """The memory's `brief`, with a stretch of one part. Tags and metadata come as stretches of JSON."""
    whole = memory.text if part == "text" else to_json(getattr(memory, part)).decode()
    cut = [
        name for name in ("tags", "metadata") if name != part and getattr(memory, name) and name not in reply
    ]
    name, size = "text" if part == "text" else f"{part}_json", _PAGE
    for each in (part, "text", "more"):
        reply.pop(each, None)
    while size_of(reply | {name: whole[offset : offset + size]}) > MAX_BYTES - _NOTE_BYTES:
        size //= 2
    reply[name] = whole[offset : offset + size]
    notes = [f"For its {each}, call get with part={each}." for each in cut]
    if offset + size < len(whole):
        reply["next_offset"] = offset + size
        notes.insert(
            0, f"Its {part} has {len(whole)} characters: call get with offset={offset + size} to go on."
        )
    return reply | {"more": " ".join(notes)} if notes else reply


def fitting(items: Iterable[Any], room: int = MAX_BYTES - _NOTE_BYTES) -> list[Any]:
    """As many of the first as fit. One `brief` always does."""
    kept = []
    for item in items:
        if (room := room - size_of(item) - 1) < 0:
            break
        kept.append(item)
    return kept


def size_of(value: object) -> int:
    return len(to_json(value))
