"""The kernels of a text query: keyword statistics, the best rows by BM25, and turns in a session.

Their `slices` have one span for each term of the question, or for each seed's session.
"""

from typing import Any

import numpy as np
from numba import types

from longhold.adapters.partition.native import has_bit, helper, kernel, offer, precedes, reads
from longhold.adapters.partition.postings import SLICES, counts_in, rows_in
from longhold.adapters.partition.scan import STRENGTH, strength_part
from longhold.domain.matching import K1, B
from longhold.domain.ragged import Array

_BITMAP = reads(types.uint64)


@kernel(SLICES, _BITMAP, reads(types.int32))
def statistics(slices: Array, visible: Array, lengths: Array) -> Any:
    """The total length of the visible rows, and how many of them have each term."""
    total, having = 0, np.zeros(len(slices), np.int64)
    for block, word in enumerate(visible):
        if word:
            own = lengths[64 * block : 64 * block + 64]
            for lane in range(len(own)):
                total += own[lane] * np.int64(word >> np.uint64(lane) & np.uint64(1))
    for term in range(len(slices)):
        for run in range(slices.shape[1]):
            for row in rows_in(slices, term, run):
                having[term] += has_bit(visible, row)
    return total, having


@kernel(
    SLICES, _BITMAP, reads(types.int32), reads(types.float64), types.float64, STRENGTH, types.int64,
    types.float32[::1], types.int64[::1],
)  # fmt: skip
def best_by_keywords(
    slices: Array, selected: Array, lengths: Array, weights: Array, mean_length: float, strength: Any,
    size: int, sums: Array, touched: Array,
) -> Array:  # fmt: skip
    """`sums` and `touched` are scratch space, and `sums` is all zeros before and after."""
    count = 0
    for term, weight in enumerate(weights):
        for run in range(slices.shape[1]):
            frequencies = counts_in(slices, term, run)
            for at, row in enumerate(rows_in(slices, term, run)):
                if has_bit(selected, row):
                    touched[count] = row
                    count += sums[row] == 0
                    sums[row] += (
                        weight
                        * frequencies[at]
                        / (frequencies[at] + K1 * (1 - B) + K1 * B / mean_length * lengths[row])
                    )
    scores, rows = np.zeros(size), np.full(size, -1)
    for row in touched[:count][::-1]:
        if sums[row] * (1 + strength[5] * strength[0][row]) >= scores[0]:
            offer(scores, rows, sums[row] * (1 + strength_part(strength, row)), np.int64(row))
        sums[row] = 0
    return rows[rows >= 0]


@kernel(SLICES, reads(types.int64))
def frequencies_of(slices: Array, rows: Array) -> Array:
    frequencies = np.zeros((len(rows), len(slices)), np.int32)
    for term in range(len(slices)):
        for run in range(slices.shape[1]):
            having = rows_in(slices, term, run)
            for line, row in enumerate(rows):
                if len(having) and having[0] <= row <= having[-1]:
                    at = np.searchsorted(having, row)
                    frequencies[line, term] += counts_in(slices, term, run)[at] * (having[at] == row)
    return frequencies


@helper
def _keep_nearest(nearest: Array, row: int, side: int, created_at: Array) -> None:
    for at in range(len(nearest)):
        other = nearest[at]
        if other < 0 or precedes(side * created_at[row], side * row, side * created_at[other], side * other):
            nearest[at], row = row, other
            if row < 0:
                break


@kernel(SLICES, _BITMAP, reads(types.int64), reads(types.int64), reads(types.int64), types.int64)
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
