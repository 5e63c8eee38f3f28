"""New memories that name others: those that they supersede, and their sources."""

from collections.abc import Sequence

import numpy as np

from longhold.domain.errors import NotFound, VersionMismatch
from longhold.domain.history.commands import Remember
from longhold.domain.history.derivations import rows_with_sources
from longhold.domain.history.events import Events
from longhold.domain.history.merging import contents_of
from longhold.domain.history.pending import Pending
from longhold.domain.model.drafts import Draft, to_draft, to_events
from longhold.domain.model.labels import key_of


def remembering(history: Pending, command: Remember) -> Events:
    """The drafts that are to be stored, each followed by the versions that it retires."""
    drafts, supersedes = command.drafts, command.supersedes or {}
    rows: Sequence[int] = range(len(drafts))
    if command.only_new:
        first: dict[bytes, int] = {}
        for row, key in enumerate(drafts.head["key"].tolist()):
            first.setdefault(key, row)
        rows = [row for key, row in first.items() if not history.standing(key).number]
    if not supersedes and not len(rows_with_sources(drafts)):
        return drafts.take(np.array(rows, np.int64)) if command.only_new else drafts
    batch = _Batch(history)
    for row in rows:
        batch.add(drafts.slice(row, row + 1), supersedes.get(row, ()))
    return to_events(batch.drafts)


class _Batch:
    """Takes one command's drafts in turn, so that each can name those before it."""

    def __init__(self, history: Pending) -> None:
        self.drafts: list[Draft] = []
        self._history = history
        self._latest: dict[bytes, Draft] = {}

    def add(self, event: Events, supersedes: Sequence[str]) -> None:
        new = to_draft(event)
        namespace = new["namespace"]
        olds = [self._current(namespace, id) for id in supersedes]
        retiring = [{**old, "superseded_by": new["id"]} for old in olds if old["superseded_by"] is None]
        is_repeat = bool(olds) and not retiring and self._was_stored(event)
        for old in olds:
            self._check_successor(old, new["id"], is_repeat)
        if is_repeat:
            return
        for source in new["sources"]:
            if not self._exists(namespace, source):
                raise NotFound(f"there is no memory {source!r} in namespace {namespace!r} to be a source")
        for draft in (new, *retiring):
            self.drafts.append(draft)
            self._latest[key_of(namespace, draft["id"])] = draft

    def _check_successor(self, old: Draft, id: str, is_repeat: bool) -> None:
        """A memory has one successor. That may be written again, until it is superseded in turn."""
        if (by := old["superseded_by"]) is None:
            return
        namespace = old["namespace"]
        refusal = f"memory {old['id']!r} in namespace {namespace!r} was already superseded by"
        if not self._exists(namespace, by):
            raise VersionMismatch(f"{refusal} one that has since been forgotten")
        if by != id or not (is_repeat or self._current(namespace, by)["superseded_by"] is None):
            raise VersionMismatch(f"{refusal} {by!r}: supersede its latest successor instead")

    def _was_stored(self, draft: Events) -> bool:
        versions = self._history.present_life(draft.head["key"].item())
        return any(_is_alike(version, draft) for version in versions)

    def _exists(self, namespace: str, id: str) -> bool:
        return (key := key_of(namespace, id)) in self._latest or self._history.standing(key).exists

    def _current(self, namespace: str, id: str) -> Draft:
        return self._latest.get(key_of(namespace, id)) or self._history.current(
            namespace, id, hidden_too=True
        )


def _is_alike(version: Events, draft: Events) -> bool:
    """Whether the draft says the same, but for `created_at`, which each try takes from the clock."""
    redated = draft.editable()
    redated.head["created_at"] = version.head["created_at"]
    same_vectors = bytes(version.vectors.value(0)) == bytes(draft.vectors.value(0))
    return same_vectors and next(contents_of(version)) == next(contents_of(redated))
