"""Which version of a memory was made from which.

A logged event never changes its place in history. So given a memory's `Standing`, nothing here needs the
ledger's lock, and a long history holds up no write.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from longhold.domain.history.events import NEVER, Events
from longhold.domain.history.ledger import Ledger, Stamp, Standing
from longhold.domain.ragged import Array


class Past(NamedTuple):
    """What an import must know of an id that the store has used. Without a forget, only its standing."""

    standing: Standing
    remembered: set[Stamp]
    forgotten: dict[Stamp, int]  # each with the life that it was in
    forgets: set[Stamp]  # those of `forgotten` that ended their lives, and from which the next life is made


class Origins(NamedTuple):
    """For each version that was made from another, the stamp of the first version in its line."""

    numbers: Array  # ascending
    recorded_at: Array
    version: Array

    def of(self, events: Events) -> tuple[Array, Array]:
        """An event that is not listed is its own origin."""
        recorded_at, version = events.head["recorded_at"].copy(), events.head["version"].copy()
        at = self.numbers.searchsorted(events.numbers)
        listed = self.numbers.searchsorted(events.numbers, "right") > at
        recorded_at[listed], version[listed] = self.recorded_at[at[listed]], self.version[at[listed]]
        return recorded_at, version


def history_of(ledger: Ledger, standing: Standing) -> Array:
    """The versions of a memory's present life, oldest first."""
    numbers = _present_life(ledger, standing)
    if len(numbers) < 2:
        return numbers
    parents = _parents(ledger, numbers, np.zeros_like(numbers)).tolist()
    versions, times = ledger.events["version"][numbers], ledger.events["recorded_at"][numbers].tolist()
    for row in np.argsort(-versions).tolist():
        if times[parents[row]] > times[row]:  # a parent came first, whatever its clock said
            times[parents[row]] = times[row]
    return numbers[np.lexsort((numbers, versions, times))]


def conflicts_of(ledger: Ledger, standings: Sequence[Standing]) -> list[Array]:
    """For each memory in conflict, its current version and then each other that nothing was made from."""
    if not (lives := [_present_life(ledger, standing) for standing in standings]):
        return []
    numbers = np.concatenate(lives)
    currents = np.repeat([standing.number for standing in standings], list(map(len, lives)))
    parents, is_other = _parents(ledger, numbers, currents), numbers != currents
    is_other[parents[parents != np.arange(len(numbers))]] = False
    sides: dict[int, list[int]] = {current: [] for current in currents[is_other].tolist()}
    numbers, currents = numbers[is_other], currents[is_other]
    order = np.lexsort((numbers, ledger.events["version"][numbers], ledger.events["recorded_at"][numbers]))
    for current, other in zip(currents[order].tolist(), numbers[order].tolist(), strict=True):
        sides[current].append(other)
    return [np.array([current, *others]) for current, others in sides.items()]


def past_of(ledger: Ledger, standing: Standing) -> Past:
    past, events = Past(standing, set(), {}, set()), ledger.events
    if standing.life or standing.forgotten:
        numbers = np.fromiter(ledger.chain(standing.latest), np.int64)
        retired_by = events["retired_by"][numbers]
        next_lives = events["life"][np.where(retired_by == NEVER, numbers, retired_by)].tolist()
        columns = (events[name][numbers].tolist() for name in ("recorded_at", "version", "life"))
        for time, version, life, next_life in zip(*columns, next_lives, strict=True):
            if standing.exists and life == standing.life:
                past.remembered.add((time, version))
            else:
                past.forgotten[time, version] = life
                if next_life > life:
                    past.forgets.add((time, version))
        if standing.forgotten:
            past.forgets.add(standing.stamp)
    return past


def origins_of(ledger: Ledger, size: int) -> Origins:
    """Of all events up to `size`."""
    previous = ledger.events["previous"][: size + 1]
    is_linked = previous > 0
    is_linked[previous[is_linked]] = True
    numbers = np.flatnonzero(is_linked)
    before = np.where(previous[numbers] > 0, previous[numbers], numbers)
    firsts = _roots(_parents(ledger, numbers, _roots(numbers.searchsorted(before))))
    has_parent = firsts != np.arange(len(numbers))
    origins = numbers[firsts[has_parent]]
    return Origins(numbers[has_parent], *(ledger.events[name][origins] for name in Origins._fields[1:]))


def _present_life(ledger: Ledger, standing: Standing) -> Array:
    """In the order of the log."""
    numbers = np.fromiter(ledger.chain(standing.latest if standing.exists else 0), np.int64)[::-1]
    present: Array = numbers[ledger.events["life"][numbers] == standing.life]
    return present


def _parents(ledger: Ledger, numbers: Array, memories: Array) -> Array:
    """For each event, the row of its parent among them, or else its own row.

    `memories` has one value for all events of a memory, whose numbers must ascend.
    """
    events, count = ledger.events, len(numbers)
    rows, version = np.arange(count), events["version"][numbers]
    # One rank for each stamp in a life: first those that the events have, then those of their parents.
    keys = np.array(
        [
            np.concatenate([events["recorded_at"][numbers], events["parent"][numbers]]),
            np.concatenate([version, version - 1]),
            np.tile(events["life"][numbers], 2),
            np.tile(memories, 2),
        ]
    )
    order, ranks = np.lexsort(keys), np.zeros(2 * count, np.int64)
    ranks[order[1:]] = np.diff(keys[:, order]).any(axis=0).cumsum()
    own, wanted = ranks[:count], ranks[count:]
    # Of two with one stamp, a child is of the last before it: a merge brings them in that order.
    order = np.argsort(own, kind="stable")
    at = (own * count + rows)[order].searchsorted(wanted * count + rows)
    before, after = order[np.maximum(at - 1, 0)], order[np.minimum(at, count - 1)]
    return np.where(own[before] == wanted, before, np.where(own[after] == wanted, after, rows))


def _roots(parents: Array) -> Array:
    """Follows each row's parents to the row that is its own parent."""
    while ((further := parents[parents]) != parents).any():
        parents = further
    return parents
