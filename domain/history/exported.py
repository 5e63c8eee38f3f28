"""The rows of an export: each is one version of a memory, whole."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from longhold.domain.errors import InvalidInput, check_format
from longhold.domain.history.commands import Merge
from longhold.domain.history.ledger import Past
from longhold.domain.history.merging import contents_of
from longhold.domain.history.successors import FORGOTTEN
from longhold.domain.model import checks
from longhold.domain.model.drafts import FIELDS, Draft, check_fields, to_events
from longhold.domain.model.times import to_microseconds

MARK = "longhold_export"  # the column that holds the format's number
FORMAT = 2
_FIELDS = tuple(name for name in FIELDS if name != "vector")
_PLACE = ("version", "life", "recorded_at", "parent")
STORED = (*_FIELDS, "reinforcements", "reinforced_at", "superseded_by", *_PLACE, "vectors")
_COLUMNS = {MARK, "embedder", "digest", *STORED}
_MAY_BE_ABSENT = {
    "session", "speaker", "expires_at", "reinforced_at", "superseded_by", "parent", "vectors", "embedder",
    "digest",
}  # fmt: skip
_MAX_COUNT = 1 << 30
_LAST_TIME = 2**63 // 1000  # in 2262: no system clock shows a later one


def is_exported(row: object) -> bool:
    return isinstance(row, dict) and any(str(column).strip().lower() == MARK for column in row)


def version_draft(row: Any) -> Draft:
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
    draft["superseded_by"] = by if by in (None, FORGOTTEN) else checks.check_id(by, "superseded_by")
    for name, least in (("version", 1), ("life", 0), ("reinforcements", 0)):
        draft[name] = checks.check_integer(row[name], name, least, _MAX_COUNT)
    for name in ("parent", "reinforced_at"):
        draft[name] = 0 if row.get(name) is None else to_microseconds(row[name], name)
    draft["recorded_at"] = to_microseconds(row["recorded_at"], "recorded_at")
    if not 0 < draft["recorded_at"] < _LAST_TIME:
        raise InvalidInput(f"recorded_at must lie between 1970 and 2262, not at {row['recorded_at']}")
    digest = row.get("digest")
    draft["digest"] = None if digest is None else checks.check_integer(digest, "digest", 0, 2**32)
    return draft


class Merger:
    """Fits an export's rows, batch after batch, into the lives that their ids have had in the store.

    Two stores count lives apart. So a row stays forgotten only if it is, or descends from, a version that was
    forgotten here. Any other joins the present life, where it can conflict but erases nothing.
    """

    def __init__(self, pasts_of: Callable[[list[bytes]], dict[bytes, Past]], now: int) -> None:
        self._pasts_of, self._now = pasts_of, now
        self._forgotten_ids: dict[bytes, Past] = {}

    def merge(self, drafts: Sequence[Draft]) -> Merge:
        events = to_events(drafts)
        for name in _PLACE:
            events.head[name] = [draft[name] for draft in drafts]
        keys = events.head["key"].tolist()
        pasts, kept = self._pasts_of(keys), np.ones(len(drafts), bool)
        for row, (key, draft) in enumerate(zip(keys, drafts, strict=True)):
            if past := pasts.get(key):
                own = past.standing
                events.head["life"][row] = own.life if own.exists else max(draft["life"], own.life + 1)
                if past.versions:
                    kept[row] = not _note_if_forgotten(draft, self._forgotten_ids.setdefault(key, past))
        edited = [
            # Format 1 has no digest. Its forks gave two versions one stamp only by dating them ahead.
            draft["recorded_at"] <= self._now
            if draft["digest"] is None
            else draft["digest"] != content.digest
            for draft, content in zip(drafts, contents_of(events), strict=True)
        ]
        return Merge(events.where(kept), np.array(edited)[kept])


def _note_if_forgotten(draft: Draft, past: Past) -> bool:
    """Adds the row to the past, so that its descendants share its fate."""
    stamp, parent = (draft["recorded_at"], draft["version"]), (draft["parent"], draft["version"] - 1)
    if stamp in past.versions:
        is_forgotten = past.versions[stamp] is not None
    else:
        # A first life whose beginning was cut from the file may be the one that ended here.
        ended = past.versions.get(parent, 0 if draft["parent"] else None)
        is_forgotten = ended is not None and draft["life"] <= ended
    past.versions[stamp] = draft["life"] if is_forgotten else None
    return is_forgotten


def _vectors(value: Any) -> Any:
    if value is not None and not isinstance(value, list | np.ndarray):
        raise InvalidInput(f"vectors must be a list of vectors, not {type(value).__name__}")
    if value is None or not len(value):
        return None
    vectors = [checks.check_vector(vector, "each of vectors") for vector in value]
    if len({len(vector) for vector in vectors}) > 1:
        raise InvalidInput("vectors must all have one length")
    return np.array(vectors)
