"""Long reads in short steps. An actor has one thread, so a read gives it back between steps."""

import os
import time
from collections.abc import Callable, Iterable, Iterator

from longhold.adapters.partition.contents import Contents
from longhold.domain.query.searches import Steps
from longhold.domain.ragged import Array

TURN_SECONDS = 0.01
_BATCH_SECONDS = 0.025  # longer than a turn, so that a batch has enough queries to share among the cores
_LEAST_BATCH = min(os.cpu_count() or 1, 4)  # one for each core takes no longer than one
_PART_ROWS = 4096
_PART_BYTES = 4 << 20


def take_turn[T](steps: Steps[T]) -> T | None:
    """The result, or None if the turn has ended first."""
    end = time.monotonic() + TURN_SECONDS
    try:
        next(steps)
        while time.monotonic() < end:
            next(steps)
    except StopIteration as finished:
        result: T = finished.value
        return result
    return None


def finish[T](steps: Steps[T]) -> T:
    while (result := take_turn(steps)) is None:
        pass
    return result


def one_by_one[T](reads: Iterable[Steps[T]]) -> Steps[list[T]]:
    results: list[T] = []
    for steps in reads:
        if results:
            yield
        results.append((yield from steps))
    return results


def in_batches[T](work: Callable[[slice], T], count: int) -> Steps[list[T]]:
    """Works through `count` items, as many in a step as the last step's pace allows."""
    results, start, size = [], 0, 1
    while True:
        began = time.monotonic()
        results.append(work(slice(start, start := start + size)))
        if start >= count:
            return results
        size = max(int(size * min(_BATCH_SECONDS / (time.monotonic() - began + 1e-9), 16)), _LEAST_BATCH)
        yield


def parts_of(contents: Contents, rows: Array) -> Iterator[Array]:
    """The rows, so few at a time that copying their events takes little time and memory."""
    for start in range(0, len(rows), _PART_ROWS):
        some = rows[start : start + _PART_ROWS]
        ends, at = contents.sizes(some).cumsum(), 0
        while at < len(some):
            stop = int(ends.searchsorted(ends[at] + _PART_BYTES))
            yield some[at:stop]
            at = stop
