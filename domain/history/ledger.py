"""The router's index of history: which versions each memory has, and which of them is current."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from longhold.domain.columns import Columns
from longhold.domain.history.derivations import Derivations
from longhold.domain.history.events import HEAD, NEVER, Events, Position
from longhold.domain.history.latest import LatestEvents
from longhold.domain.history.successors import Due, Links
from longhold.domain.history.timeline import Timeline
from longhold.domain.ragged import Array

_FROM_HEAD = (
    "checksum", "forgotten", "superseded", "command", "previous", "recorded_at", "parent", "version", "life",
)  # fmt: skip
_DERIVED = (
    "retired_by",  # the event that ended its time as the current version, or NEVER
    "until",  # when that was, or NEVER; 0 once its memory is forgotten
    "bytes_so_far",
)
_RECENT = 1 << 15

# A version's `recorded_at` and `version`. It is the same in every copy and fork of the store.
Stamp = tuple[int, int]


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
    def stamp(self) -> Stamp:
        return self.recorded_at, self.version


class Overlay(NamedTuple):
    """The events of a partition that are no longer current. One may be listed twice."""

    numbers: Array
    retired_by: Array
    until: Array


class Ledger:
    """A row of numbers for each event in the log, and no text. `lineage` reads ancestry from it."""

    def __init__(self, expected: int = 0) -> None:
        """It makes room for the `expected` events, and as many again, so that nothing is soon copied."""
        # Indexed by event number, so row 0 is a blank.
        types = {**{name: HEAD[name] for name in _FROM_HEAD}, **dict.fromkeys(_DERIVED, np.int64)}
        self.events = Columns.zeros(types, 1, room=2 * expected)
        self._latest = LatestEvents(expected)
        self._latest_time = 0
        self._backdated = False  # whether a version is dated before the one that it replaced
        self.links = Links()
        self.derivations = Derivations()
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
        latest = number = self._latest.get(key)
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
            number = previous.item(number)

    def first_events(self, keys: list[bytes]) -> list[int]:
        numbers = np.array([self._latest.get(key) for key in keys], np.int64)
        while (earlier := self.events["previous"][numbers]).any():
            numbers = np.where(earlier, earlier, numbers)
        first: list[int] = numbers.tolist()
        return first

    def versions(self, key: bytes) -> Iterator[tuple[int, Stamp, int]]:
        """The number, the stamp and the `parent` of each of a memory's events, latest first."""
        recorded_at, version, parent = (self.events[name] for name in ("recorded_at", "version", "parent"))
        for number in self.chain(self._latest.get(key)):
            yield number, (recorded_at.item(number), version.item(number)), parent.item(number)

    def timeline(self, now: int) -> Timeline | None:
        """A copy, for use without the lock. None if no clock was wrong, so that the dates tell the order."""
        if self._latest_time <= now and not self._backdated:
            return None
        return Timeline(*(self.events[name].copy() for name in Timeline._fields))

    def remembered(self, numbers: Array | int | slice) -> Array:
        mask: Array = ~self.events["forgotten"][numbers] & (self.events["until"][numbers] != 0)
        return mask

    def unerased(self) -> Array:
        """Versions of forgotten memories that still have their content."""
        return np.flatnonzero(~self.events["forgotten"] & (self.events["until"] == 0))[1:]

    def due(self, erased_too: bool = False) -> Due:
        """What the next erasure must rewrite. With `erased_too`, also what earlier ones have."""
        links = self.links.dead(erased_too)
        forgotten = np.flatnonzero(~self.remembered(slice(None)))[1:] if erased_too else self.unerased()
        return Due(forgotten, links[self.remembered(links)])

    def forks(self) -> Array:
        """Versions that were not made from the one logged before them: the only sign of a conflict."""
        forked = self._forks["number"]
        remembered: Array = forked[self.remembered(forked)]
        return remembered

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
        self._latest.follow(head["key"])
        if (previous := head["previous"]).any():
            follows = head["parent"] == self.events["recorded_at"][previous]
            follows &= head["version"] == self.events["version"][previous] + 1
            forked = events.numbers[(previous > 0) & ~follows]
            self._forks.append(len(forked), {"number": forked})
        self._latest_time = max(self._latest_time, int(head["recorded_at"].max()))
        earliest = self._retire(head[head["retires"] > 0]) if head["retires"].any() else NEVER
        self.links.follow(events, self._last_forget)
        self.derivations.follow(events)
        return earliest

    def erased(self, events: Events) -> None:
        """These have taken the places of their numbers: tombstones, and versions without their dead links."""
        self.events["forgotten"][events.numbers] = events.head["forgotten"]
        self.events["checksum"][events.numbers] = events.head["checksum"]
        self.links.erased(events.numbers)

    def _last_forget(self, key: bytes) -> int:
        """Events up to this number mean a forgotten memory by this key. NEVER if it has none now."""
        standing, life = self.standing(key), self.events["life"]
        if not standing.exists:
            return NEVER
        chain = list(self.chain(standing.latest)) if standing.life else []
        own = [number for number in chain if life[number] == standing.life]
        return own[-1] if len(own) < len(chain) else 0

    def _retire(self, head: Array) -> int:
        events, retired, by = self.events, head["retires"], head["number"]
        recorded_at = events["recorded_at"]
        events["retired_by"][retired] = by
        # Format 1 dates a superseded version a microsecond after the successor, which is logged before it.
        lagging = head["superseded"] & (retired != by) & (recorded_at[by] == recorded_at[by - 1] + 1)
        events["until"][retired] = head["recorded_at"] - lagging
        self._backdated |= bool((head["recorded_at"] < recorded_at[retired]).any())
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
