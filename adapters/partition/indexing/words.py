"""The kernels of a text query: keyword statistics, the best rows by BM25, and turns in a session.

Their `slices` have one span for each term of the question, or for each seed's session.
"""

from typing import Any

import numpy as np

from longhold.adapters.partition.indexing.postings import SLICES, counts_in, rows_in
from longhold.adapters.partition.kernels.bitmaps import count_rows, to_rows
from longhold.adapters.partition.kernels.kernel import helper, kernel, reads
from longhold.adapters.partition.kernels.native import has_bit, offer, precedes, set_bit
from longhold.adapters.partition.vectors.scores import STRENGTH, strength_part
from longhold.domain.ragged import Array
from longhold.domain.ranking.matching import K1, B

_BITMAP = reads(np.uint64)


@kernel(SLICES, _BITMAP, reads(np.int32), np.int64)
def statistics(slices: Array, visible: Array, lengths: Array, all_length: int) -> Any:
    """The total length of the visible rows, and how many of them have each term."""
    total, having = 0, np.zeros(len(slices), np.int64)
    is_most = 2 * count_rows(visible) > len(lengths)  # then the others are fewer to add up
    for row in to_rows(~visible if is_most else visible):
        total += lengths[row] if row < len(lengths) else 0
    for term in range(len(slices)):
        for run in range(slices.shape[1]):
            for row in rows_in(slices, term, run):
                having[term] += has_bit(visible, np.uint32(row))
    return all_length - total if is_most else total, having


@helper
def _extent(slices: Array, run: int) -> Any:
    """The first row that has a term in this run, and the number of rows from there to the last."""
    first, end = np.int64(1 << 31), np.int64(0)
    for term in range(len(slices)):
        having = rows_in(slices, term, run)
        if len(having):
            first, end = min(first, np.int64(having[0])), max(end, having[-1] + 1)
    return first, max(end - first, 0)


@kernel(SLICES, _BITMAP, reads(np.int32), reads(np.float64), np.float64, STRENGTH, np.int64)
def best_by_keywords(
    slices: Array, selected: Array, lengths: Array, weights: Array, mean_length: float, strength: Any,
    size: int,
) -> Array:  # fmt: skip
    """A row's terms are all in one run, so the sums of one run at a time stay in the cache."""
    scores, rows = np.zeros(size), np.full(size, -1)
    extents = [_extent(slices, run) for run in range(slices.shape[1])]
    sums = np.zeros(max([0] + [width for _, width in extents]), np.float32)
    touched = np.empty(len(sums) + 1, np.uint32)
    damping, per_length = np.float32(K1 * (1 - B)), np.float32(K1 * B / mean_length)
    for run in range(slices.shape[1] - 1, -1, -1):  # of equal scores the later row wins
        first, count = extents[run][0], 0
        for term, weight in enumerate(weights.astype(np.float32)):
            having, frequencies = rows_in(slices, term, run), counts_in(slices, term, run)
            for at in range(len(having)):
                row, frequency = np.uint32(having[at]), np.float32(frequencies[at])
                if has_bit(selected, row):
                    touched[np.uint32(count)] = place = np.uint32(row - first)
                    count += sums[place] == 0
                    sums[place] += (
                        weight * frequency / (frequency + damping + per_length * np.float32(lengths[row]))
                    )
        for place in touched[:count][::-1]:
            if sums[place] * (1 + strength[5]) >= scores[0]:
                offer(scores, rows, sums[place] * (1 + strength_part(strength, first + place)), first + place)
            sums[place] = 0
    return rows[rows >= 0]


@kernel(SLICES, reads(np.int64))
def frequencies_of(slices: Array, rows: Array) -> Array:
    frequencies = np.zeros((len(rows), len(slices)), np.int32)
    for term in range(len(slices)):
        for run in range(slices.shape[1]):
            having = rows_in(slices, term, run)
            for line, row in enumerate(rows[: len(rows) if len(having) else 0]):
                if having[0] <= row <= having[-1]:
                    at = np.searchsorted(having, row)
                    frequencies[line, term] += counts_in(slices, term, run)[at] * (having[at] == row)
    return frequencies


@kernel(_BITMAP, reads(np.uint32), reads(np.uint32))
def without_copies(selected: Array, fingerprints: Array, unwanted: Array) -> Array:
    """The selected rows, less those with one of these fingerprints, which are sorted."""
    left, suspects = selected.copy(), np.zeros(64, np.uint64)  # most rows are cleared by one bit
    for fingerprint in unwanted:
        set_bit(suspects, fingerprint & 4095)
    for row, fingerprint in enumerate(fingerprints):
        if has_bit(suspects, fingerprint & 4095):
            at = min(np.searchsorted(unwanted, fingerprint), len(unwanted) - 1)
            left[row >> 6] &= ~(np.uint64(unwanted[at] == fingerprint) << np.uint64(row & 63))
    return left


@helper
def _keep_nearest(nearest: Array, row: int, side: int, created_at: Array) -> None:
    for at in range(len(nearest)):
        other = nearest[at]
        if other < 0 or precedes(side * created_at[row], side * row, side * created_at[other], side * other):
            nearest[at], row = row, other
            if row < 0:
                break


@kernel(SLICES, _BITMAP, reads(np.int64), reads(np.int64), reads(np.int64), np.int64)
def turns_around(
    slices: Array, selected: Array, created_at: Array, seed_times: Array, seed_rows: Array, reach: int
) -> Array:
    """The nearest turns on each side of each seed. A seed in another partition has a row out of range."""
    nearest = np.full((len(slices), 2, reach), -1)
    for seed in range(len(slices)):
        for run in range(slices.shape[1]):
            for found in rows_in(slices, seed, run):
                row = np.int64(found)
                if row != seed_rows[seed] and has_bit(selected, row):
                    later = precedes(seed_times[seed], seed_rows[seed], created_at[row], row)
                    _keep_nearest(nearest[seed, int(later)], row, 1 if later else -1, created_at)
    rows = nearest.ravel()
    return rows[rows >= 0]
