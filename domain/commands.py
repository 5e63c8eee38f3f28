"""What callers ask the router to change."""

import secrets
from typing import NamedTuple

from longhold.domain.drafts import Draft
from longhold.domain.events import Events


class Remember(NamedTuple):
    drafts: Events
    supersedes: str | None = None  # an id in the namespace of the one draft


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


Command = Remember | Update | Reinforce | Forget | Merge


def new_command_id() -> int:
    return secrets.randbits(62) + 1
