"""Stores what a model made of some episodes, unless they have changed while it was answering."""

from longhold.domain.errors import VersionMismatch
from longhold.domain.history.commands import Consolidate
from longhold.domain.history.events import Events
from longhold.domain.history.forgetting import tombstones
from longhold.domain.history.marks import is_seen, seen_mark
from longhold.domain.history.pending import Pending


def consolidating(history: Pending, command: Consolidate) -> Events:
    """All that was shown counts, since a fact may repeat a memory that it does not name as a source."""
    if any(history.standing(key).number != number for key, number in command.shown.items()):
        raise VersionMismatch("a memory changed while the model was answering")
    if any(is_seen(history, key) for key in command.episodes):
        raise VersionMismatch("another run consolidated these episodes first")
    return Events.concat([command.facts, tombstones(list(map(seen_mark, command.episodes)))])
