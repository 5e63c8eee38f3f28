"""The rows of an export: each is one version of a memory, whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from longhold.domain import checks
from longhold.domain.drafts import FIELDS, Draft, check_fields, to_events
from longhold.domain.errors import InvalidInput, check_format
from longhold.domain.events import Events
from longhold.domain.times import to_microseconds

MARK = "longhold_export"  # the column that holds the format's number
FORMAT = 2
_FIELDS = tuple(name for name in FIELDS if name != "vector")
_PLACE = ("version", "life", "recorded_at", "parent")
STORED = (*_FIELDS, "reinforcements", "reinforced_at", "superseded_by", *_PLACE, "vectors")
_COLUMNS = {MARK, "embedder", *STORED}
_MAY_BE_ABSENT = {
    "session", "speaker", "expires_at", "reinforced_at", "superseded_by", "parent", "vectors", "embedder",
}  # fmt: skip
_MAX_COUNT = 1 << 30
_CLOCK_SKEW = 86_400 * 10**6


def is_exported(row: object) -> bool:
    return isinstance(row, dict) and any(str(column).strip().lower() == MARK for column in row)


def version_draft(row: Any, now: int) -> Draft:
    """The row may have been edited, so it is checked as any other input is."""
    if not is_exported(row):
        raise InvalidInput(f"it lacks {MARK}, which the first row has: import other rows from another file")
    if missing := _COLUMNS - _MAY_BE_ABSENT - row.keys():
        raise InvalidInput(f"an exported row needs {', '.join(sorted(missing))}")
    check_format("the export", checks.check_integer(row[MARK], MARK, 1), FORMAT)
    if unknown := row.keys() - _COLUMNS:
        raise InvalidInput(f"an exported row has no column {min(unknown)!r:.80}: your own go in metadata")
    draft = check_fields({name: row.get(name) for name in _FIELDS if name != "text"}, clearable=_FIELDS)
    draft["text"] = checks.check_string(row["text"], "text", checks.MAX_TEXT_BYTES)
    draft["vector"] = _vectors(row.get("vectors"))
    by = row.get("superseded_by")
    draft["superseded_by"] = None if by is None else checks.check_id(by, "superseded_by")
    for name, least in (("version", 1), ("life", 0), ("reinforcements", 0)):
        draft[name] = checks.check_integer(row[name], name, least, _MAX_COUNT)
    for name in ("parent", "reinforced_at"):
        draft[name] = 0 if row.get(name) is None else to_microseconds(row[name], name)
    draft["recorded_at"] = to_microseconds(row["recorded_at"], "recorded_at")
    if not 0 < draft["recorded_at"] < now + _CLOCK_SKEW:  # every later write would be dated after it
        raise InvalidInput(f"recorded_at must lie between 1970 and now, not at {row['recorded_at']}")
    return draft


def to_versions(drafts: Sequence[Draft]) -> Events:
    events = to_events(drafts)
    for name in _PLACE:
        events.head[name] = [draft[name] for draft in drafts]
    return events


def _vectors(value: Any) -> Any:
    if value is not None and not isinstance(value, list | np.ndarray):
        raise InvalidInput(f"vectors must be a list of vectors, not {type(value).__name__}")
    if value is None or not len(value):
        return None
    vectors = [checks.check_vector(vector, "each of vectors") for vector in value]
    if len({len(vector) for vector in vectors}) > 1:
        raise InvalidInput("vectors must all have one length")
    return np.array(vectors)
