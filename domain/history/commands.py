"""What callers ask the router to change."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from longhold.domain.history.events import Events
from longhold.domain.model.drafts import Draft, to_events
from longhold.domain.ragged import Array


class Remember(NamedTuple):
    """Stores each draft as a new memory, or as the next version of the one with its id."""

    drafts: Events
    supersedes: dict[int, list[str]] | None = None  # by a draft's row, ids in its namespace
    only_new: bool = False  # whether to leave out ids that the store has, or has forgotten


class Update(NamedTuple):
    """Changes some fields of a memory, as a new version."""

    namespace: str
    id: str
    fields: Draft
    if_version: int | None


class Reinforce(NamedTuple):
    """Counts one more use of a memory, so that it fades more slowly."""

    namespace: str
    id: str


class Forget(NamedTuple):
    """Ends the lives of these memories, and of all that was made from them."""

    keys: list[bytes]
    only_if: list[int] | None = None  # for each, the event that must still be its current one


class Merge(NamedTuple):
    """Takes in versions that were recorded elsewhere, keeping their times and parents."""

    events: Events
    edited: Array | None = None  # a mask of those whose content cannot tell which version they are


class Consolidate(NamedTuple):
    """Stores versions of facts, and marks the episodes that they came from as seen."""

    facts: Events
    episodes: list[bytes]
    shown: dict[bytes, int]  # by key, the event that must still be each memory's current one


Command = Remember | Update | Reinforce | Forget | Merge | Consolidate


def remember_all(drafts: Sequence[Draft]) -> Remember:
    """Each retires the ids in its `supersedes`, if it has that."""
    supersedes = {row: ids for row, draft in enumerate(drafts) if (ids := draft.get("supersedes"))}
    return Remember(to_events(drafts), supersedes)


def new_command_id() -> int:
    return secrets.randbits(62) + 1
