"""What callers ask the router to change."""

import secrets
from typing import NamedTuple

from longhold.domain.history.events import Events
from longhold.domain.model.drafts import Draft
from longhold.domain.ragged import Array


class Remember(NamedTuple):
    drafts: Events
    supersedes: str | None = None  # an id in the namespace of the one draft
    only_new: bool = False  # whether to leave out ids that the store has, or has forgotten


class Update(NamedTuple):
    namespace: str
    id: str
    fields: Draft
    if_version: int | None


class Reinforce(NamedTuple):
    namespace: str
    id: str


class Forget(NamedTuple):
    keys: list[bytes]
    only_if: list[int] | None = None  # for each, the event that must still be its current one


class Merge(NamedTuple):
    """Takes in versions that were recorded elsewhere, keeping their times and parents."""

    events: Events
    edited: Array | None = None  # a mask of those whose content cannot tell which version they are


Command = Remember | Update | Reinforce | Forget | Merge


def new_command_id() -> int:
    return secrets.randbits(62) + 1
