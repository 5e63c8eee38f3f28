"""Notes in Markdown or plain text: one memory for each section."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, TextIO

from longhold.adapters.transfer.dates import read_time
from longhold.adapters.transfer.readers.entries import Entry, LeftOut, filled, lasting_id
from longhold.adapters.transfer.readers.sections import LONG, sections
from longhold.adapters.transfer.tally import Tally
from longhold.domain.conversation.overlap import numbered_id
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks, times

_FRONT_MATTER_CHARACTERS = 8_000  # the parser recurses as deep as the text is nested
_TAGS = ("tags", "tag")
_DATES = ("created_at", "created", "date")


def read_note(text: TextIO, file: str, tally: Tally) -> Iterator[tuple[int, Entry]]:
    """Each entry after its line. `file` is the note's path within the imported folder."""
    lines = iter(partial(text.readline, LONG), "")
    front, skipped, top = _front_matter(lines)
    fields, path, is_empty = _fields(front), PurePosixPath(file), True
    title = own if isinstance(own := front.get("title"), str) and own.strip() else path.stem
    bare_level = bare = 0  # of the last heading if no text has followed it, and how many stayed so
    for line, headings, body in sections(chain(top, lines), skipped + 1):
        if body.count("\0") > len(body) / 4:
            raise UnicodeError  # UTF-16 without a mark passes for UTF-8
        level = max(headings, default=0)
        bare, bare_level = bare + (0 < level <= bare_level), 0 if body else level
        if not body:
            continue
        trail, is_empty = list(filter(None, headings.values())), False
        # The headings and the title are often the only words that say what a section is about.
        about = " > ".join(trail if headings.get(1) or title in trail[:1] else [title, *trail])
        digest = lasting_id(path.stem, *trail, " ".join(body.split()))
        metadata = fields["metadata"] | {"file": file, "headings": trail}
        id = numbered_id(digest, tally.add("section", digest))
        yield line, fields | {"id": id, "text": f"{about}\n\n{body}", "metadata": metadata}
    bare += bare_level > 0
    yield 1, LeftOut("notes without text") if is_empty else LeftOut("headings without text", bare)


def _front_matter(lines: Iterator[str]) -> tuple[dict[str, Any], int, list[str]]:
    """Its values, its number of lines, and the lines that were read and are text after all.

    What is not a YAML mapping stays in the text, where nothing of it is lost.
    """
    import yaml

    top, size = [next(lines, "")], 0
    while top[0].rstrip() == "---" and size < _FRONT_MATTER_CHARACTERS and (line := next(lines, "")):
        top.append(line)
        size += len(line)
        if line.rstrip() in ("---", "...") and size < _FRONT_MATTER_CHARACTERS:
            with suppress(yaml.YAMLError, InvalidInput):
                # This loader leaves every value as text, so `007` and `no` stay as they are.
                front = yaml.load(source := "".join(top[1:-1]), yaml.CBaseLoader)
                return checks.check_metadata(front if source.strip() else {}), len(top), []
            break
    return {}, 0, top


def _fields(front: dict[str, Any]) -> dict[str, Any]:
    """Tags and a date. The other values are metadata, as is a date that cannot be read in only one way."""
    rest, tags, created_at = dict(front), [], None
    for key, value in front.items():
        if key.lower() in _TAGS and isinstance(value, str):
            tags += re.split("," if "," in value else " ", rest.pop(key))
        elif key.lower() in _TAGS and isinstance(value, list) and all(isinstance(tag, str) for tag in value):
            tags += rest.pop(key)
    for key in (key for name in _DATES for key in front if key.lower() == name):
        with suppress(InvalidInput):
            created_at = times.to_datetime(times.to_microseconds(read_time(front[key]), key))
            del rest[key]
            break
    tags = list(filter(None, (tag.strip().removeprefix("#") for tag in tags)))
    return {"tags": tags, "created_at": created_at, "metadata": filled(rest)}
