"""Tells which program wrote a JSON file, by the keys of its first items."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from longhold.adapters.transfer.readers import chatgpt, claude, transcript
from longhold.adapters.transfer.readers import memory_stores as stores
from longhold.adapters.transfer.readers.entries import Entry
from longhold.adapters.transfer.record_files import Row
from longhold.domain.model.records import field_named

_LOOKED_AT = 10  # items: some files begin with a few of another kind
# The keys under which an object may hold all the items.
_LISTS = ("results", "records", "memories", "conversations", "entities", "relations")
_OF_AN_ITEM = ("role", "mapping", "chat_messages", "entityType")


class Shape(NamedTuple):
    """How one program's items are known and read."""

    fits: Callable[[dict[str, Any]], bool]
    read: Callable[[dict[str, Any]], Iterator[Entry]] | None  # a transcript needs a reader for each file
    text_key: str | None = None  # which is enough to tell an item in a list such as "results"


SHAPES = {
    "chatgpt": Shape(chatgpt.fits, chatgpt.read),
    "claude": Shape(claude.fits, claude.read),
    "mem0": Shape(stores.fits_mem0, stores.read_mem0, "memory"),
    "mcp-memory": Shape(stores.fits_graph, stores.read_graph),
    "transcript": Shape(transcript.fits, None),
    "mcp-memory-service": Shape(stores.fits_memory_service, stores.read_memory_service, "content"),
}


def is_list(key: str, others: Iterable[str]) -> bool:
    """Whether a key holds the items. In an object that is an item itself, none does."""
    return key in _LISTS and not any(
        each in _OF_AN_ITEM or field_named(each, "text") == "text" for each in others
    )


def shape_of(values: Iterator[tuple[int, Any]]) -> tuple[str | None, Iterator[Row]]:
    """The name of the shape, or None for plain rows, and all the items with their places."""
    items, seen, name = _items(values), [], None
    for place, key, item in islice(items, _LOOKED_AT):
        seen.append((place, key, item))
        if isinstance(item, dict):
            if "text" in map(str.lower, item):
                break
            if name := next((name for name, shape in SHAPES.items() if _fits(shape, key, item)), None):
                break
    return name, ((place, item) for place, _, item in chain(seen, items))


def _fits(shape: Shape, key: str | None, item: dict[str, Any]) -> bool:
    return shape.fits(item) or (key is not None and shape.text_key in item)


def _items(values: Iterator[tuple[int, Any]]) -> Iterator[tuple[str, str | None, Any]]:
    """Each after its place and the key of its list. Items are counted, as all may be on one line."""
    last_line = count = 0
    for line, value in values:
        keys = [key for key in _LISTS if key in value] if isinstance(value, dict) else []
        lists = {key: value[key] for key in keys if isinstance(value[key], list) and is_list(key, value)}
        for key, items in lists.items() or [(None, [value])]:
            for item in items:
                count += 1
                yield f"line {line}, item {count}" if key or line == last_line else f"line {line}", key, item
        last_line = line
