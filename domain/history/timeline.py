"""The order of versions in time. A clock can be wrong, so where it contradicts the log, the log is right."""

import numpy as np

from longhold.domain.history.events import NEVER
from longhold.domain.ragged import Array

_TICKING = 1_000_000


def next_moment(now: int, last: int) -> int:
    """When a command is recorded: now, unless the clock has stood still or slipped back a little."""
    return last + 1 if now <= last < now + _TICKING else now


def in_force(recorded_at: Array, retired_by: Array, until: Array, time: int, now: int) -> Array:
    """Which events were current at `time`. The arrays are the ledger's columns, by event number."""
    since = recorded_at.copy()
    replaced = np.flatnonzero((retired_by != NEVER) & (retired_by != np.arange(len(since))) & (until != 0))
    since[retired_by[replaced]] = until[replaced]
    # What is dated ahead has happened all the same: at the earliest, just after what the log has before it.
    if (ahead := recorded_at > now).any() and time < recorded_at[ahead].min():
        since[ahead] = np.maximum.accumulate(np.where(ahead, 0, recorded_at))[ahead] + 1
    # No version begins before the one that it replaced.
    earlier = replaced
    while len(earlier := earlier[since[retired_by[earlier]] < since[earlier]]):
        later = retired_by[earlier]
        since[later] = since[earlier] + 1
        earlier = later[(retired_by[later] != NEVER) & (until[later] != 0)]
    current: Array = (since <= time) & (retired_by == NEVER)
    current[replaced] = (since[replaced] <= time) & (since[retired_by[replaced]] > time)
    return current
