"""The inverted index: which rows have a term, and how often. Keywords and filters share it.

It is a few immutable runs, each with its terms sorted, so that a range of terms is one slice of rows.
A run has rows of only one segment.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from longhold.adapters.partition.indexing import segments
from longhold.adapters.partition.kernels.kernel import helper, kernel, reads
from longhold.adapters.partition.kernels.native import ONE, address_of, prefetch, view
from longhold.domain.query.terms import Span
from longhold.domain.ragged import Array, Ragged

# Runs are merged up to this many postings. A larger merge would keep a write waiting.
_LARGEST_MERGE = 1 << 20
_RUN = reads(np.int64), reads(np.uint8), reads(np.int64), reads(np.int32), reads(np.uint16)
_TABLE = reads(np.int64, 2)  # for each run: one more than it has terms, and its arrays' addresses
# For each span and run: the address of its rows, that of their counts, and how many there are.
SLICES = reads(np.int64, 3)


class Run(NamedTuple):
    offsets: Array  # of each term in `data`
    data: Array
    starts: Array  # of each term's postings
    rows: Array
    counts: Array

    @classmethod
    def of(cls, terms: Sequence[bytes], rows: Array) -> Run:
        """From each occurrence of a term, and its row."""
        distinct = sorted(set(terms))
        ranks = dict(zip(distinct, range(len(distinct)), strict=True))
        postings = np.fromiter(map(ranks.__getitem__, terms), np.int64, len(terms)) << 32 | rows
        postings.sort()
        offsets, data = Ragged.of(distinct)
        return cls(offsets, np.frombuffer(data, np.uint8), *_grouped(postings, len(distinct)))

    @property
    def segment(self) -> int:
        return int(self.rows[0]) // segments.ROWS

    def without(self, rows: Array) -> Run:
        kept = ~np.isin(self.rows, rows, kind="table")
        starts = np.concatenate([[0], kept.cumsum()])[self.starts]
        used, lengths = np.diff(starts) > 0, np.diff(self.offsets)
        offsets = np.concatenate([[0], lengths[used].cumsum()])
        starts = np.append(starts[:-1][used], starts[-1])
        return Run(offsets, self.data[used.repeat(lengths)], starts, self.rows[kept], self.counts[kept])


class Postings:
    def __init__(self, runs: Sequence[Run] = ()) -> None:
        self.runs = list(runs)
        self._lines = list(map(_line, runs))
        self._table = np.array(self._lines, np.int64).reshape(-1, 6)

    def add(self, run: Run) -> None:
        """Its rows must come after all earlier ones."""
        self._push(run, 4)

    def merge_last_segment(self) -> None:
        """Once it is full, since each run costs a search some time."""
        if self.runs:
            self._push(self.runs.pop(), _LARGEST_MERGE)

    def snapshot(self) -> Postings:
        """For reading: it keeps the runs that a later `add` merges away."""
        snapshot = copy(self)
        snapshot.runs = self.runs.copy()
        return snapshot

    def slices(self, spans: Sequence[Span]) -> Array:
        """Good until the next `add`."""
        found: Array = _slices(self._table, *_bounds_of(spans))
        return found

    def containing(self, span: Span, needle: bytes) -> Iterator[Array]:
        """The rows of the span's terms that have the needle after the span's own prefix."""
        for run, (first, end) in zip(self.runs, _lower_bounds(self._table, *_bounds_of([span])), strict=True):
            offsets = run.offsets[first : end + 1]
            found = contains(offsets, run.data, len(span[0]), np.frombuffer(needle, np.uint8))
            starts = run.starts[first : end + 1]
            yield run.rows[starts[0] : starts[-1]][found.repeat(np.diff(starts))].astype(np.int64)

    def _push(self, run: Run, factor: int) -> None:
        """Merges it with the runs before it, while they are at most so many times its size."""
        runs = self.runs
        while (
            runs
            and len(runs[-1].rows) <= min(factor * len(run.rows), _LARGEST_MERGE - len(run.rows))
            and runs[-1].segment == run.segment
        ):
            run = Run(*_merged(tuple(runs.pop()), tuple(run)))
        self._lines[len(runs) :] = [_line(run)]
        runs.append(run)
        self._table = np.array(self._lines, np.int64)


def runs_in(arrays: Mapping[str, Array]) -> list[Run]:
    count = sum(name.startswith("run_rows_") for name in arrays)
    return [Run(*(arrays[f"run_{field}_{at}"] for field in Run._fields)) for at in range(count)]


def arrays_of(runs: Sequence[Run]) -> dict[str, Array]:
    """Runs that an erasure has emptied are left out."""
    kept = (run for run in runs if len(run.rows))
    return {f"run_{field}_{at}": a for at, run in enumerate(kept) for field, a in run._asdict().items()}


def _bounds_of(spans: Sequence[Span]) -> tuple[Array, Array]:
    offsets, data = Ragged.of([bound for span in spans for bound in span])
    return offsets, np.frombuffer(data, np.uint8)


def _line(run: Run) -> tuple[int, ...]:
    return len(run.offsets), *map(address_of, run)


@helper
def rows_in(slices: Array, span: int, run: int) -> Any:
    return view(slices[span, run, 0], slices[span, run, 2], np.int32)


@helper
def counts_in(slices: Array, span: int, run: int) -> Any:
    return view(slices[span, run, 1], slices[span, run, 2], np.uint16)


@kernel(SLICES, reads(np.uint64))
def marked(slices: Array, among: Array) -> Array:
    """A bitmap of the rows that are in a slice, and among these."""
    bitmap = np.zeros(len(among), np.uint64)
    for span in range(slices.shape[0]):
        for run in range(slices.shape[1]):
            for row in rows_in(slices, span, run):
                block = np.uint32(row >> 6)
                bitmap[block] |= among[block] & ONE << np.uint64(row & 63)
    return bitmap


@helper
def _compare(left: Array, left_at: int, left_end: int, right: Array, right_at: int, right_end: int) -> Any:
    while left_at < left_end and right_at < right_end and left[left_at] == right[right_at]:
        left_at, right_at = left_at + 1, right_at + 1
    return (np.int64(left[left_at]) if left_at < left_end else -1) - (
        np.int64(right[right_at]) if right_at < right_end else -1
    )


@helper
def _matched_after(byte: int, matched: int, needle: Array, borders: Array) -> Any:
    while matched and byte != needle[matched]:
        matched = borders[matched]
    return matched + (byte == needle[matched])


@kernel(reads(np.int64), reads(np.uint8), np.int64, reads(np.uint8))
def contains(offsets: Array, data: Array, skipped: int, needle: Array) -> Array:
    """Which values have the needle after their first `skipped` bytes, by Knuth, Morris and Pratt."""
    found, borders = np.zeros(len(offsets) - 1, np.bool_), np.zeros(len(needle) + 1, np.int64)
    for at in range(1, len(needle)):
        borders[at + 1] = _matched_after(needle[at], borders[at], needle, borders)
    for value in range(len(found)):
        matched = 0
        for byte in data[offsets[value] + skipped : offsets[value + 1]]:
            if matched or byte == needle[0]:
                matched = _matched_after(byte, matched, needle, borders)
                if matched == len(needle):
                    found[value] = True
                    break
    return found


@helper
def _term_at(table: Array, run: int, term: int) -> Any:
    start, end = view(table[run, 1] + 8 * term, 2, np.int64)
    return view(table[run, 2] + start, end - start, np.uint8)


@kernel(_TABLE, reads(np.int64), reads(np.uint8))
def _lower_bounds(table: Array, offsets: Array, data: Array) -> Array:
    """How many terms of each run precede each value. The searches keep step, to wait for memory together."""
    found, left = np.zeros((len(table), len(offsets) - 1), np.int64), table[:, 0] - 1
    while left.any():
        for run in range(len(table)):
            for first in found[run]:
                prefetch(view(table[run, 1] + 8 * (first + (left[run] >> 1)), 1, np.int64)[0] + table[run, 2])
        for run in range(len(table)):
            if left[run]:
                half = left[run] >> 1
                for value in range(len(offsets) - 1):
                    term = _term_at(table, run, found[run, value] + half)
                    is_below = _compare(term, 0, len(term), data, offsets[value], offsets[value + 1]) < 0
                    found[run, value] += is_below * (left[run] - half)
                left[run] = half
    return found


@kernel(_TABLE, reads(np.int64), reads(np.uint8))
def _slices(table: Array, bounds: Array, bound_data: Array) -> Array:
    terms, slices = (
        _lower_bounds(table, bounds, bound_data),
        np.empty((len(bounds) // 2, len(table), 3), np.int64),
    )
    for run in range(len(table)):
        starts = view(table[run, 3], table[run, 0], np.int64)
        for span in range(len(slices)):
            start, end = starts[terms[run, 2 * span]], starts[terms[run, 2 * span + 1]]
            slices[span, run, 0] = table[run, 4] + 4 * start
            slices[span, run, 1] = table[run, 5] + 2 * start
            slices[span, run, 2] = max(end - start, 0)
    return slices


@kernel(reads(np.int64), np.int64)
def _grouped(postings: Array, terms: int) -> Any:
    """Counts the repeats among sorted (term, row) pairs."""
    starts = np.zeros(terms + 1, np.int64)
    rows, counts, size = np.empty(len(postings), np.int32), np.zeros(len(postings), np.uint16), 0
    for at, posting in enumerate(postings):
        size += at == 0 or posting != postings[at - 1]
        rows[size - 1], counts[size - 1] = posting & 0xFFFFFFFF, min(counts[size - 1], 0xFFFE) + 1
        starts[(posting >> 32) + 1] = size
    return starts, rows[:size], counts[:size]


@helper
def _append_slice(target: Array, at: int, source: Array, start: int, end: int) -> Any:
    for step in range(end - start):
        target[np.uint64(at + step)] = source[np.uint64(start + step)]
    return at + end - start


@helper
def _append_postings(rows: Array, counts: Array, at: int, run: Any, term: int) -> Any:
    _append_slice(counts, at, run[4], run[2][term], run[2][term + 1])
    return _append_slice(rows, at, run[3], run[2][term], run[2][term + 1])


@kernel(_RUN, _RUN)
def _merged(old: Any, new: Any) -> Any:
    old_terms, new_terms, postings = len(old[0]) - 1, len(new[0]) - 1, len(old[3]) + len(new[3])
    offsets, starts = (
        np.zeros(old_terms + new_terms + 1, np.int64),
        np.zeros(old_terms + new_terms + 1, np.int64),
    )
    data = np.empty(len(old[1]) + len(new[1]), np.uint8)
    rows, counts = np.empty(postings, np.int32), np.empty(postings, np.uint16)
    left = right = term = 0
    while left < old_terms or right < new_terms:
        if left < old_terms and right < new_terms:
            order = _compare(old[1], old[0][left], old[0][left + 1], new[1], new[0][right], new[0][right + 1])
        else:
            order = -1 if left < old_terms else 1
        end = starts[term]
        if order <= 0:
            offsets[term + 1] = _append_slice(data, offsets[term], old[1], old[0][left], old[0][left + 1])
            end = _append_postings(rows, counts, end, old, left)
            left += 1
        if order >= 0:
            offsets[term + 1] = _append_slice(data, offsets[term], new[1], new[0][right], new[0][right + 1])
            end = _append_postings(rows, counts, end, new, right)
            right += 1
        term += 1
        starts[term] = end
    return offsets[: term + 1], data[: offsets[term]], starts[: term + 1], rows, counts
