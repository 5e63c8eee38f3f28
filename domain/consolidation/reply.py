"""Reads a model's reply. It is not trusted: one fault refuses all of it."""

import json
from collections.abc import Container
from typing import Any, NamedTuple

from longhold.domain.consolidation.prompt import FACT_CHARACTERS, Batch
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks

MAX_ENTRIES = 100
_KEYS = ("text", "sources", "supersedes", "reinforces")


class Entry(NamedTuple):
    """A new fact, or a known one that is reinforced. Memories are named by their labels."""

    text: str
    sources: list[str]
    supersedes: list[str]
    reinforces: list[str]


def read_reply(reply: object, batch: Batch) -> list[Entry]:
    """Raises `InvalidInput`, which says what is wrong with it."""
    text = checks.check_string(reply, "the reply", checks.MAX_TEXT_BYTES)
    if text.lstrip().startswith("<think>"):  # a draft in there is not the answer
        text = text.partition("</think>")[2]
    try:
        # Models put a code fence or a few words around it.
        value = json.loads(text[max(text.find("{"), 0) : text.rfind("}") + 1])
    except ValueError, RecursionError:
        raise InvalidInput("the reply is not one JSON object") from None
    if not isinstance(value, dict) or value.keys() != {"facts"} or not isinstance(value["facts"], list):
        raise InvalidInput('the reply must have a list under "facts", and no other key')
    if len(value["facts"]) > MAX_ENTRIES:
        raise InvalidInput(f"the reply has more than {MAX_ENTRIES} facts")
    return [_entry(each, batch) for each in value["facts"]]


def _entry(value: Any, batch: Batch) -> Entry:
    if not isinstance(value, dict) or not value.keys() <= set(_KEYS):
        raise InvalidInput(f"a fact must be an object whose keys are among {', '.join(_KEYS)}")
    sources = _labels(value, "sources", batch.episodes | batch.facts)
    supersedes, reinforces = (_labels(value, key, batch.facts) for key in ("supersedes", "reinforces"))
    if batch.episodes.keys().isdisjoint(sources):
        raise InvalidInput("a fact has no episode among its sources")
    if reinforces and supersedes:
        raise InvalidInput("a fact both reinforces and supersedes")
    return Entry("" if reinforces else _text(value.get("text")), sources, supersedes, reinforces)


def _labels(entry: dict[str, Any], key: str, shown: Container[str]) -> list[str]:
    given = entry.get(key) or []
    labels = given if isinstance(given, list) else [given]
    for label in labels:
        if not isinstance(label, str) or label not in shown:
            raise InvalidInput(f"{key} names {label!r:.40}, which the prompt did not offer for that")
    return list(dict.fromkeys(labels))


def _text(value: object) -> str:
    text = " ".join(checks.check_string(value, "a fact's text", checks.MAX_TEXT_BYTES).split())
    if not any(map(str.isalnum, text)):
        raise InvalidInput("a fact's text has no words")
    if len(text) > FACT_CHARACTERS:
        raise InvalidInput(f"a fact's text is over {FACT_CHARACTERS} characters")
    return text
