"""The order of versions in time. A clock can be wrong, so where it contradicts the log, the log is right."""

from typing import NamedTuple

import numpy as np

from longhold.domain.history.events import NEVER
from longhold.domain.ragged import Array

_TICKING = 1_000_000
_MINUTE = 60_000_000


def next_moment(now: int, last: int) -> int:
    """When a command is recorded: now, unless the clock has stood still or slipped back a little."""
    return last + 1 if now <= last < now + _TICKING else now


class Timeline(NamedTuple):
    """The ledger's columns that tell when each version was current, by event number."""

    recorded_at: Array
    retired_by: Array
    until: Array
    superseded: Array

    def in_force(self, time: int, now: int) -> Array:
        """Which events were current at `time`."""
        retired_by, since = self.retired_by, self.recorded_at.copy()
        is_replaced = (retired_by != NEVER) & (retired_by != np.arange(len(since))) & (self.until != 0)
        replaced = np.flatnonzero(is_replaced)
        since[retired_by[replaced]] = self.until[replaced]
        partners = self._partners(since)
        if (ahead := self.recorded_at > now).any() and time < self.recorded_at[ahead].min():
            since[ahead] = self._earliest(ahead, now)[ahead]
        # No version begins before the one that it replaced.
        earlier = replaced
        while len(earlier := earlier[since[retired_by[earlier]] < since[earlier]]):
            later = retired_by[earlier]
            since[later] = since[earlier] + 1
            since[later] = since[partners[later]] = np.maximum(since[later], since[partners[later]])
            moved = np.union1d(later, partners[later])
            earlier = moved[is_replaced[moved]]
        current: Array = (since <= time) & (retired_by == NEVER)
        current[replaced] = (since[replaced] <= time) & (since[retired_by[replaced]] > time)
        return current

    def _partners(self, since: Array) -> Array:
        """Pairs the two events of each supersession, which begin together. Any other is its own partner."""
        partners, superseded = np.arange(len(since)), self.superseded
        successors = np.flatnonzero(superseded[1:] & ~superseded[:-1] & (since[1:] == since[:-1]))
        partners[successors], partners[successors + 1] = successors + 1, successors
        return partners

    def _earliest(self, ahead: Array, now: int) -> Array:
        """What is dated ahead has happened all the same: at the earliest, just after the write before it.

        A store's first writes have nothing before them. They count from a minute before the next one, or
        before now, so that a caller's "now" is never too early for them.
        """
        believed = np.where(ahead, 0, self.recorded_at)
        following = believed[believed > 0]
        believed[0] = (following[0] if len(following) else now) - _MINUTE
        earliest: Array = np.maximum.accumulate(believed) + 1
        return earliest
