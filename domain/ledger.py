"""The router's index of history: which versions each memory has, and which of them is current."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from longhold.domain.columns import Columns
from longhold.domain.events import HEAD, NEVER, Events, Position
from longhold.domain.ragged import Array

_FROM_HEAD = ("checksum", "forgotten", "command", "previous", "recorded_at", "parent", "version", "life")
_DERIVED = (
    "retired_by",  # the event that ended its time as the current version, or NEVER
    "until",  # when that was, or NEVER; 0 once its memory is forgotten
    "bytes_so_far",
)
_RECENT = 1 << 15


class Standing(NamedTuple):
    """A memory's current version, or its tombstone."""

    number: int = 0
    latest: int = 0  # a later event than `number` if that one lost a conflict
    life: int = 0
    forgotten: bool = False
    recorded_at: int = 0
    version: int = 0

    @property
    def exists(self) -> bool:
        return self.number > 0 and not self.forgotten

    @property
    def rank(self) -> tuple[int, bool, int]:
        """In a conflict the higher wins: a new life, then a forget, then the later write."""
        return self.life, self.forgotten, self.recorded_at


class Overlay(NamedTuple):
    """The events of a partition that are no longer current. One may be listed twice."""

    numbers: Array
    retired_by: Array
    until: Array


class Ledger:
    def __init__(self) -> None:
        # Indexed by event number, so row 0 is a blank.
        types = {**{name: HEAD[name] for name in _FROM_HEAD}, **dict.fromkeys(_DERIVED, np.int64)}
        self.events = Columns.zeros(types, 1)
        self._latest: dict[bytes, int] = {}
        self.clock = 0
        self._forks = Columns.zeros({"number": np.int64})
        self._retirements = Columns.zeros({"number": np.int64, "as_of": np.int64})  # in the order of the log

    @property
    def size(self) -> int:
        return len(self.events) - 1

    def position(self, number: int) -> Position:
        return Position(int(self.events["command"][number]), number)

    def passed_through(self, position: Position) -> bool:
        return position.number <= self.size and self.position(position.number) == position

    def standing(self, key: bytes) -> Standing:
        latest = number = self._latest.get(key, 0)
        if not latest:
            return _UNKNOWN
        events = self.events
        while events["retired_by"][number] == number:
            number = int(events["previous"][number])
        return Standing(number, latest, *(events[name].item(number) for name in Standing._fields[2:]))

    def chain(self, number: int) -> Iterator[int]:
        """This event and all earlier ones of its memory, latest first."""
        previous = self.events["previous"]
        while number:
            yield number
            number = int(previous[number])

    def history(self, key: bytes) -> Array:
        """The versions of a memory's present life, oldest first."""
        numbers = np.fromiter(self.chain(self._latest.get(key, 0)), np.int64)
        numbers = numbers[self.remembered(numbers)]
        return numbers[np.argsort(self.events["recorded_at"][numbers])]

    def remembered(self, numbers: Array) -> Array:
        mask: Array = ~self.events["forgotten"][numbers] & (self.events["until"][numbers] != 0)
        return mask

    def unerased(self) -> Array:
        """Versions of forgotten memories that still have their content."""
        return np.flatnonzero(~self.events["forgotten"] & (self.events["until"] == 0))[1:]

    def forks(self) -> Array:
        """Versions that were not made from the one logged before them: the only sign of a conflict."""
        forked = self._forks["number"]
        remembered: Array = forked[self.remembered(forked)]
        return remembered

    def clashes_with(self, other: Iterable[Events]) -> int:
        """How many memories a forget would take from the other side, if no version is in both histories."""
        theirs: dict[bytes, bool] = {}
        for events in other:
            columns = (events.head[name].tolist() for name in ("key", "recorded_at", "life", "forgotten"))
            for key, recorded_at, life, forgotten in zip(*columns, strict=True):
                if (ours := self.standing(key)).number:
                    if recorded_at in self.events["recorded_at"][list(self.chain(ours.latest))]:
                        return 0
                    theirs[key] = (life, forgotten) != (ours.life, ours.forgotten)
        return sum(theirs.values())

    def caused_by(self, command: int, retried: bool) -> Array:
        """A first try looks back a little, too: its own retry may have overtaken it."""
        start = 0 if retried else max(0, self.size - _RECENT)
        return np.flatnonzero(self.events["command"][start:] == command) + start

    def overlay(self, first: int, last: int, since: int) -> Overlay | None:
        changed = self._retirements["number"][self._retirements["as_of"].searchsorted(since, "right") :]
        if not len(changed):
            return None
        numbers = changed[(changed >= first) & (changed <= last)]
        return Overlay(numbers, self.events["retired_by"][numbers], self.events["until"][numbers])

    def fitting(self, numbers: Array, limit: int) -> Array:
        """As many of these events as fit in `limit` bytes, and at least one."""
        total = self.events["bytes_so_far"]
        return numbers[: max(1, int(np.searchsorted(np.cumsum(total[numbers] - total[numbers - 1]), limit)))]

    def append(self, events: Events) -> int:
        """Returns the earliest event whose standing this changed, or NEVER."""
        head = events.head
        self.events.append(
            len(events),
            {
                **{name: head[name] for name in _FROM_HEAD},
                "retired_by": NEVER,
                "until": NEVER,
                "bytes_so_far": self.events["bytes_so_far"][-1] + events.sizes.cumsum(),
            },
        )
        self._latest.update(zip(head["key"].tolist(), events.numbers.tolist(), strict=True))
        if (previous := head["previous"]).any():
            forked = events.numbers[(previous > 0) & (head["parent"] != self.events["recorded_at"][previous])]
            self._forks.append(len(forked), {"number": forked})
        self.clock = max(self.clock, int(head["recorded_at"].max()))
        return self._retire(head[head["retires"] > 0]) if head["retires"].any() else NEVER

    def erased(self, tombstones: Events) -> None:
        self.events["forgotten"][tombstones.numbers] = True
        self.events["checksum"][tombstones.numbers] = tombstones.head["checksum"]

    def _retire(self, head: Array) -> int:
        events, retired, by = self.events, head["retires"], head["number"]
        events["retired_by"][retired] = by
        events["until"][retired] = head["recorded_at"]
        ends_life = (retired != by) & (head["forgotten"] | (head["life"] > events["life"][retired]))
        earlier, changed = head["previous"][ends_life], [retired]
        while len(earlier := earlier[events["until"][earlier] != 0]):
            events["until"][earlier] = 0
            changed.append(earlier)
            earlier = events["previous"][earlier]
        numbers = np.concatenate(changed)
        self._retirements.append(len(numbers), {"number": numbers, "as_of": by[-1]})
        return int(numbers.min())


_UNKNOWN = Standing()
