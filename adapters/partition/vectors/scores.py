"""A row's true score: the cosine of its real vectors, plus its strength."""

from typing import Any

import numpy as np

from longhold.adapters.partition.contents import TABLE, vectors_at
from longhold.adapters.partition.kernels.kernel import helper, kernel, reads, writes
from longhold.adapters.partition.kernels.native import offer, view
from longhold.domain.model.strength import faded
from longhold.domain.ragged import Array

Top = tuple[Array, Array]  # scores and rows, a heap for each query; row -1 is none
_faded = helper(faded)

# Peak strength, when it began to fade, tier, reinforcements, half-lives by tier, weight, and now.
STRENGTH = (
    reads(np.float32), reads(np.int64), reads(np.uint8), reads(np.int32),
    reads(np.float64), np.float64, np.int64,
)  # fmt: skip


@helper
def strength_part(strength: Any, row: int) -> Any:
    peak, fades_from, tier, reinforcements, half_lives, weight, now = strength
    return weight * _faded(peak[row], now - fades_from[row], half_lives[tier[row]], reinforcements[row])


@kernel(STRENGTH, reads(np.int64))
def strength_parts(strength: Any, rows: Array) -> Array:
    return np.array([strength_part(strength, row) for row in rows], np.float64)


@kernel(TABLE, np.int64, reads(np.float32), fastmath=True)
def cosine(table: Array, row: int, query: Array) -> Any:
    """Of the unit query and the row's nearest passage. -2 if it has no vector."""
    address, length = vectors_at(table, row)
    best = np.float32(-2)
    for start in range(address, address + length, 4 * len(query)):
        vector = view(start, len(query), np.float32)
        dot = squares = np.float32(0)
        for at in range(len(query)):
            dot += vector[at] * query[at]
            squares += vector[at] * vector[at]
        best = max(best, dot / np.sqrt(squares))
    return min(best, np.float32(1))


@kernel(TABLE, reads(np.int64), reads(np.float32))
def cosines(table: Array, rows: Array, query: Array) -> Array:
    return np.array([cosine(table, row, query) for row in rows], np.float32)


def empty_top(queries: int, k: int, floor: float) -> Top:
    """For rows whose cosine is at least `floor`."""
    return np.full((queries, k), floor - 1e-3), np.full((queries, k), -1)


@kernel(writes(np.float64, 2), writes(np.int64, 2), STRENGTH)
def best_first(scores: Array, rows: Array, strength: Any) -> Any:
    """Empties a top. Returns each query's count, the rows, and their cosines and strengths."""
    counts = (rows >= 0).sum(axis=1)
    ordered, parts, end = np.empty(counts.sum(), np.int64), np.empty((counts.sum(), 2)), 0
    for line in range(len(rows)):
        end += counts[line]
        for place in range(rows.shape[1] - 1, -1, -1):
            score, row = scores[line, 0], rows[line, 0]
            offer(scores[line], rows[line], 1e9, 0)  # pushes the worst out
            if row >= 0:
                at = end - counts[line] + place
                ordered[at], parts[at, 1] = row, strength_part(strength, row)
                parts[at, 0] = score - parts[at, 1]
    return counts, ordered, parts
