"""From a row of someone's file, with its own columns and spellings, to a record of a memory's fields."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from typing import Any
from unicodedata import normalize
from uuid import UUID

from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks
from longhold.domain.model.drafts import FIELDS
from longhold.domain.model.times import to_microseconds

_TIMES = ("created_at", "expires_at")
_ALSO_TEXT = ("content", "memory")  # where there is no column "text"


@dataclass(frozen=True)
class RowReader:
    """A column named as a field is that field, in any case and spacing. The others become metadata."""

    text_column: str = "text"
    metadata_columns: Collection[str] = ()  # metadata too, though they are named as fields
    date_format: str | None = None  # as for `strptime`
    others: dict[str, None] = field(default_factory=dict, init=False)  # the columns that became metadata

    def record(self, row: object) -> dict[str, Any]:
        if not isinstance(row, dict):
            raise InvalidInput(f"a row must be an object with named fields, not {row!r:.80}")
        record, others = {}, {}
        for name, (column, value) in zip(self._fields(row), row.items(), strict=True):
            if value is None or (isinstance(value, float) and value != value):  # pandas's gaps are NaN
                continue
            if name is None:
                others[column] = _as_json(value)
            elif name == "text" or not isinstance(value, str):
                record[name] = str(value) if name in _NAMES and type(value) in (int, UUID) else value
            elif value.strip() or name in ("namespace", "session"):
                record[name] = self._time(value, name) if name in _TIMES else _parsed(value, name)
        if "text" not in record:
            filled = ", ".join(repr(column) for column in row if row[column] is not None)
            raise InvalidInput(
                f"no text in a column {self.text_column!r:.80}: "
                f"it has {filled:.200}. Fill that in, or give the text column"
            )
        if others:
            self.others.update(dict.fromkeys(others))
            record["metadata"] = _joined(record.get("metadata", {}), others)
        return record

    def time_columns(self, row: dict[str, Any]) -> list[str]:
        return [column for column, name in zip(row, self._fields(row), strict=True) if name in _TIMES]

    def _fields(self, row: dict[str, Any]) -> list[str | None]:
        return _fields_of(tuple(row), self.text_column, tuple(self.metadata_columns))

    def _time(self, text: str, name: str) -> str:
        """Other ways to write a time have been read by now."""
        try:
            to_microseconds(text, name)
        except InvalidInput:
            advice = (
                f"nor written as {self.date_format!r}"
                if self.date_format
                else "such as 2026-05-01T09:30: give its date format, such as '%d/%m/%Y %H:%M'"
            )
            raise InvalidInput(f"{name} {text!r:.80} is not a whole date, {advice}") from None
        return text


def field_named(column: str, text_column: str) -> str | None:
    """The field that a column would be if it stood alone."""
    return _fields_of((column,), text_column, ())[0]


def _bare(column: str) -> str:
    return re.sub(r"[\s_\ufeff-]", "", column).casefold()


_FIELD_OF = {_bare(name): name for name in FIELDS if name != "text"}


@lru_cache(maxsize=256)
def _fields_of(columns: tuple[str, ...], text_column: str, kept: tuple[str, ...]) -> list[str | None]:
    """For each column its field, or None."""
    known: dict[str, str | None] = {
        **_FIELD_OF,
        **dict.fromkeys(map(_bare, kept)),
        _bare(text_column): "text",
    }
    if text_column == "text" and "text" not in map(_bare, columns):
        known = dict.fromkeys(_ALSO_TEXT, "text") | known
    fields = [known.get(_bare(column)) for column in columns]
    for name in filter(None, fields):
        if fields.count(name) > 1:
            twins = (column for column, its in zip(columns, fields, strict=True) if its == name)
            advice = ": give the text column" if name == "text" else ""
            raise InvalidInput(f"the columns {' and '.join(map(repr, twins))} both stand for {name}{advice}")
    return fields


def _tags(text: str) -> Any:
    if text.lstrip().startswith("["):
        return json.loads(text)
    return [tag.strip() for tag in re.split("[,;]", text) if tag.strip()]


def _choice(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def _fraction(text: str) -> float:
    """It is at most 1, so a comma can only be a decimal mark."""
    number = normalize("NFKC", text).strip().replace(",", ".")
    return float(number[:-1] + "e-2" if number.endswith("%") else number)


_NAMES = ("text", "id", "namespace", "session", "speaker")
_PARSERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "tier": (_choice, ""),
    "kind": (_choice, ""),
    "importance": (_fraction, "a number from 0 to 1"),
    "tags": (_tags, 'words between commas, or a JSON list such as ["a", "b"]'),
    "metadata": (json.loads, 'a JSON object such as {"topic": "food"}'),
    "vector": (json.loads, "a JSON list of numbers"),
}


def _parsed(text: str, name: str) -> Any:
    parse, expected = _PARSERS.get(name, (str, ""))
    try:
        return parse(text)
    except ValueError, RecursionError:
        raise InvalidInput(f"{name} must be {expected}, not {text!r:.80}") from None


def _joined(metadata: object, others: dict[str, Any]) -> dict[str, Any]:
    own = checks.check_metadata(metadata)
    if clashes := [key for key in others if own.get(key, others[key]) != others[key]]:
        raise InvalidInput(
            f"{clashes[0]!r:.80} is both a column and a key in metadata, with different values"
        )
    return own | others


def _as_json(value: Any) -> Any:
    """Parquet has types that JSON lacks."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(map(_as_json, value)) if isinstance(value, list) else value
