"""The rows of an export: each is one version of a memory, whole."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from longhold.domain.errors import InvalidInput, check_format
from longhold.domain.history.commands import Merge
from longhold.domain.history.ledger import Stamp
from longhold.domain.history.lineage import Past
from longhold.domain.history.merging import contents_of
from longhold.domain.history.successors import FORGOTTEN
from longhold.domain.model import checks
from longhold.domain.model.drafts import FIELDS, Draft, check_fields, to_events
from longhold.domain.model.times import to_microseconds

MARK = "longhold_export"  # the column that holds the format's number
FORMAT = 2
_FIELDS = tuple(name for name in FIELDS if name != "vector")
_PLACE = ("version", "life", "recorded_at", "parent")
STORED = (*_FIELDS, "reinforcements", "reinforced_at", "superseded_by", "sources", *_PLACE, "vectors")
ORIGIN = ("origin", "origin_version")  # the stamp of the first version in the row's line
_COLUMNS = {MARK, "embedder", "digest", *ORIGIN, *STORED}
_MAY_BE_ABSENT = {
    "session", "speaker", "expires_at", "reinforced_at", "superseded_by", "parent", "vectors", "embedder",
    "sources", "digest", *ORIGIN,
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
    draft["sources"] = checks.check_ids(row.get("sources"), "sources")
    for name, least in (("version", 1), ("life", 0), ("reinforcements", 0)):
        draft[name] = checks.check_integer(row[name], name, least, _MAX_COUNT)
    for name in ("parent", "reinforced_at"):
        draft[name] = 0 if row.get(name) is None else to_microseconds(row[name], name)
    draft["recorded_at"] = to_microseconds(row["recorded_at"], "recorded_at")
    if not 0 < draft["recorded_at"] < _LAST_TIME:
        raise InvalidInput(f"recorded_at must lie between 1970 and 2262, not at {row['recorded_at']}")
    digest = row.get("digest")
    draft["digest"] = None if digest is None else checks.check_integer(digest, "digest", 0, 2**32)
    draft["origin"] = None  # format 1 has none
    if row.get("origin") is not None:
        version = checks.check_integer(row.get("origin_version"), "origin_version", 1, _MAX_COUNT)
        draft["origin"] = to_microseconds(row["origin"], "origin"), version
    return draft


class Merger:
    """Fits an export's rows, batch after batch, into the lives that their ids have had in the store.

    Two stores count lives apart. So a row stays forgotten only if it is in one line with a version that was
    forgotten here. Any other joins the present life, where it can conflict but erases nothing.
    """

    def __init__(self, pasts_of: Callable[[list[bytes]], dict[bytes, Past]], now: int) -> None:
        self._pasts_of, self._now = pasts_of, now
        self._lines: dict[bytes, _Lines] = {}

    def merge(self, drafts: Sequence[Draft]) -> Merge:
        events = to_events(drafts)
        for name in _PLACE:
            events.head[name] = [draft[name] for draft in drafts]
        keys = events.head["key"].tolist()
        pasts = self._pasts_of(keys)
        for row, (key, draft) in enumerate(zip(keys, drafts, strict=True)):
            if past := pasts.get(key):
                own = past.standing
                events.head["life"][row] = own.life if own.exists else max(draft["life"], own.life + 1)
                if past.forgotten:
                    if key not in self._lines:
                        self._lines[key] = _Lines(past)
                    self._lines[key].add(draft)
        edited = [
            # Format 1 has no digest. Its forks gave two versions one stamp only by dating them ahead.
            draft["recorded_at"] <= self._now
            if draft["digest"] is None
            else draft["digest"] != content.digest
            for draft, content in zip(drafts, contents_of(events), strict=True)
        ]
        return Merge(events, np.array(edited))

    def without_forgotten(self, command: Merge, left_out: Counter[str]) -> Merge:
        """The last step for each batch. A later row of the file can show that an earlier one is forgotten."""
        events, edited = command
        columns = (events.head[name].tolist() for name in ("key", "recorded_at", "version"))
        kept = np.ones(len(events), bool)
        for row, (key, time, version) in enumerate(zip(*columns, strict=True)):
            if lines := self._lines.get(key):
                if lines.is_forgotten((time, version)):
                    kept[row] = False
                elif lines.is_in_doubt((time, version)):
                    kept[row] = False
                    left_out["rows of format 1 that may be later versions of a forgotten memory"] += 1
        return Merge(events.where(kept), None if edited is None else edited[kept])


class _Lines:
    """Tells which of a file's rows are of a forgotten memory, for one id that the store has forgotten."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self._origins: dict[Stamp, Stamp] = {}  # of each row
        self._ended = set(past.forgotten)  # the origins of lines that were forgotten here
        self._has_begun = False  # whether the file has shown the version 1 of another memory
        self._doubted: set[Stamp] = set()  # the origins of lines that may go on from a forgotten version

    def add(self, draft: Draft) -> None:
        stamp, parent = (draft["recorded_at"], draft["version"]), (draft["parent"], draft["version"] - 1)
        past = self._past
        origin = self._origins[stamp] = draft["origin"] or self._origins.get(parent, stamp)
        self._has_begun |= draft["version"] == 1 and stamp not in past.forgotten
        is_edit = parent in past.forgotten and parent not in past.forgets  # a new life is made from a forget
        if stamp in past.forgotten or (is_edit and draft["life"] <= past.forgotten[parent]):
            self._ended.add(origin)
        elif (
            origin == stamp
            and not draft["origin"]
            and self._may_follow_a_forgotten(stamp, parent, draft["life"])
        ):
            self._doubted.add(origin)

    def _may_follow_a_forgotten(self, stamp: Stamp, parent: Stamp, life: int) -> bool:
        """Format 1 has no origin. So where a row's parent is unknown, any earlier version may lead to it."""
        past = self._past
        if self._has_begun or parent in past.forgotten or not past.remembered.isdisjoint([stamp, parent]):
            return False
        return any(
            own_life == life and own[1] < parent[1] and own not in past.forgets
            for own, own_life in past.forgotten.items()
        )

    def is_forgotten(self, stamp: Stamp) -> bool:
        return self._origins.get(stamp) in self._ended

    def is_in_doubt(self, stamp: Stamp) -> bool:
        return self._origins.get(stamp) in self._doubted


def _vectors(value: Any) -> Any:
    if value is not None and not isinstance(value, list | np.ndarray):
        raise InvalidInput(f"vectors must be a list of vectors, not {type(value).__name__}")
    if value is None or not len(value):
        return None
    vectors = [checks.check_vector(vector, "each of vectors") for vector in value]
    if len({len(vector) for vector in vectors}) > 1:
        raise InvalidInput("vectors must all have one length")
    return np.array(vectors)
