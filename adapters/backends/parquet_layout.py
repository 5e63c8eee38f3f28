"""Which Parquet files hold which events, and which of them a change rewrites. No I/O.

Files cover ranges of numbers that never overlap. A change rewrites the files that it touches, and takes
small neighbours along, so that sizes at least double from the newest file back to the last full one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from longhold.domain.ragged import Array

FULL_BYTES = 3 << 20  # a file this large takes in no more, so a bulk batch is written only once
MOST_BYTES = 12 << 20  # bounds a merge, and a file


class DataFile(NamedTuple):
    """One Parquet file, as the manifest lists it."""

    name: str
    first: int
    last: int
    rows: int
    weight: int  # its bytes in memory
    size: int  # and on disk
    digest: str


class Loss(NamedTuple):
    """What a damaged or missing file held, and how many of those events are still owed."""

    first: int
    last: int
    rows: int


@dataclass
class Rewrite:
    """Neighbouring files that become one, together with the changed numbers from `start` to `stop`."""

    files: list[DataFile]
    start: int
    stop: int
    weight: int

    @property
    def needed(self) -> bool:
        return self.stop > self.start or len(self.files) > 1


def holding(files: list[DataFile], numbers: Array) -> list[DataFile]:
    """The files whose range has any of these sorted numbers."""
    return [file for file, (start, stop) in zip(files, _spans(files, numbers), strict=True) if stop > start]


def plan(files: list[DataFile], numbers: Array, weights: Array, *, thorough: bool) -> list[Rewrite]:
    """`weights` are the bytes that the change brings for each number. `thorough` joins all small files."""
    before = [0, *np.cumsum(weights).tolist()]
    rewrites: list[Rewrite] = []

    def add(files: list[DataFile], start: int, stop: int) -> None:
        new = Rewrite(files, start, stop, before[stop] - before[start] + sum(file.weight for file in files))
        while rewrites and _joins(old := rewrites[-1], new, thorough):
            new = Rewrite(rewrites.pop().files + new.files, old.start, new.stop, old.weight + new.weight)
        rewrites.append(new)

    done = 0
    for file, (start, stop) in zip(files, _spans(files, numbers), strict=True):
        if start > done:
            add([], done, start)
        add([file], start, stop)
        done = stop
    if done < len(numbers):
        add([], done, len(numbers))
    return [rewrite for rewrite in rewrites if rewrite.needed]


def settle(losses: list[Loss], numbers: Array) -> list[Loss]:
    """What is still owed, once these numbers, none of them held before, were persisted or deleted."""
    spans = zip(losses, _spans(losses, numbers), strict=True)
    owed = (loss._replace(rows=loss.rows - (stop - start)) for loss, (start, stop) in spans)
    return [loss for loss in owed if loss.rows > 0]


def _joins(old: Rewrite, new: Rewrite, thorough: bool) -> bool:
    if old.weight >= FULL_BYTES or old.weight + new.weight > MOST_BYTES:
        return False
    return thorough or ((old.needed or new.needed) and old.weight <= 2 * new.weight)


def _spans(ranges: list[DataFile] | list[Loss], numbers: Array) -> list[tuple[int, int]]:
    starts = np.searchsorted(numbers, [each.first for each in ranges], "left").tolist()
    stops = np.searchsorted(numbers, [each.last for each in ranges], "right").tolist()
    return list(zip(starts, stops, strict=True))
