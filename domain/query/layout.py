"""A client's map of the partitions: which can be skipped, and which actor to ask for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from longhold.domain.history.events import NEVER
from longhold.domain.model.labels import name_hash
from longhold.domain.query.filters import may_match
from longhold.domain.query.queries import Scope
from longhold.domain.ragged import Array


class Marks(NamedTuple):
    """The active partition sends these with every answer, so that a client sees when its map is stale."""

    active: int
    frozen_as_of: int  # no later event has changed a frozen partition


@dataclass
class Summary:
    """What a partition was ever given."""

    namespaces: set[int] = field(default_factory=set)
    earliest: int = NEVER
    latest: int = -NEVER

    def add(self, head: Array) -> None:
        remembered = ~head["forgotten"]
        if len(times := head["created_at"][remembered]):
            self.namespaces.update(head["namespace_hash"][remembered].tolist())
            self.earliest, self.latest = (
                min(self.earliest, int(times.min())),
                max(self.latest, int(times.max())),
            )


class Layout(NamedTuple):
    marks: Marks
    frozen: Sequence[Summary]
    capacity: int
    slots: int  # how many partition actors there may be

    def frozen_for(self, scope: Scope) -> list[int]:
        if not self.frozen:
            return []
        hashes = None if scope.namespaces is None else set(map(name_hash, scope.namespaces))
        return [
            partition
            for partition, summary in enumerate(self.frozen)
            if (hashes is None or not hashes.isdisjoint(summary.namespaces))
            and (scope.where is None or may_match(scope.where, summary.earliest, summary.latest))
        ]


def home_slot(partition: int, active: int, slots: int) -> int:
    """Within the bound each partition has its own actor. Past it, the last slot is the active one's."""
    return min(active, slots - 1) if partition == active else partition % max(slots - 1, 1)


class SlotAssignment:
    """Past the bound, gives a frozen partition the slot that was least recently used.

    Any actor can open any partition, so clients need not agree.
    """

    def __init__(self, active: int, slots: int) -> None:
        self._bounded = active >= slots
        self._holds = {slot: slot for slot in range(max(slots - 1, 1))}  # least recently used first

    def assign(self, partitions: Sequence[int]) -> dict[int, list[int]]:
        """For each slot, its partitions in turn."""
        if not self._bounded:
            return {partition: [partition] for partition in partitions}
        holds, wanted = dict(self._holds), set(partitions)
        turns = {slot: [held] for slot, held in holds.items() if held in wanted}
        holds = {slot: held for slot, held in holds.items() if slot not in turns} | {
            slot: holds[slot] for slot in turns
        }
        for partition in sorted(wanted - set(holds.values())):
            slot = next(iter(holds))
            turns.setdefault(slot, []).append(partition)
            del holds[slot]
            holds[slot] = partition
        self._holds = holds
        return turns
