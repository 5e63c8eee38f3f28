"""A forget also reaches all that was made from the memory."""

from collections.abc import Iterable, Mapping

import numpy as np

from longhold.domain.history.commands import Forget
from longhold.domain.history.events import HEAD, NEVER, Events
from longhold.domain.history.marks import is_seen, seen_mark, unseen_mark
from longhold.domain.history.pending import Pending


def forgetting(history: Pending, command: Forget) -> Events:
    keys, only_if = command
    if only_if is not None:
        keys = [key for key, at in zip(keys, only_if, strict=True) if history.standing(key).number == at]
    named = {key: NEVER for key in keys if history.standing(key).exists}
    # A fact that is itself forgotten must not be made again, also where it alone showed its sources as seen.
    unmarked = [
        source
        for source in sources_left(history, named, named)
        if not history.standing(seen_mark(source)).latest and is_seen(history, source)
    ]
    derived = derived_from(history, named)
    orphaned = sources_left(history, derived, named | derived)
    return tombstones([*named | derived, *map(seen_mark, unmarked), *map(unseen_mark, orphaned)])


def derived_from(history: Pending, ended: Mapping[bytes, int]) -> dict[bytes, int]:
    """All that was made from these memories before the events that ended them, and from that in turn."""
    found: dict[bytes, int] = {}
    waiting = list(ended.items())
    for source, end in waiting:
        for made in history.made_from(source):
            if made.number < end and made.key not in found:
                found[made.key] = NEVER
                waiting.append((made.key, NEVER))
    return found


def sources_left(history: Pending, facts: Iterable[bytes], going: Mapping[bytes, int]) -> list[bytes]:
    """The sources of these facts that stay."""
    sources = dict.fromkeys(source for fact in facts for source in history.sources(fact))
    return [source for source in sources if source not in going and history.standing(source).exists]


def is_from_forgotten(history: Pending, sources: Iterable[bytes], recorded_at: int) -> bool:
    """Whether a version from another history was made from a memory that this one has forgotten."""
    return any(_has_ended(history, source, recorded_at) for source in sources)


def _has_ended(history: Pending, source: bytes, since: int) -> bool:
    standing = history.standing(source)
    if standing.forgotten or not standing.life or standing.recorded_at <= since:
        return standing.forgotten
    # The id is in use again, and only the dates tell which of its lives was meant.
    begun = [version.head["recorded_at"][0] for version in history.present_life(source)]
    return min(begun, default=standing.recorded_at) > since


def tombstones(keys: list[bytes]) -> Events:
    head = np.zeros(len(keys), HEAD)
    head["key"] = keys
    return Events.tombstones(head)
