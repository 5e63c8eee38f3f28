"""The vector search. Codes give each selected row a bound on its score, and only a row whose bound
could still reach the top is scored from its real vectors. Hard data costs time, not recall.
"""

from typing import Any

import numpy as np
from numba import types

from longhold.adapters.partition.bitmaps import count_rows, to_rows
from longhold.adapters.partition.codes import NO_VECTOR, terms_of, turn
from longhold.adapters.partition.contents import TABLE, vectors_at
from longhold.adapters.partition.native import (
    ONE,
    has_bit,
    helper,
    kernel,
    offer,
    popcount,
    prefetch,
    reads,
    view,
)
from longhold.domain.ragged import Array
from longhold.domain.strength import faded

# Standard errors added to an estimate. The last of the true top is then missed about once in 50 times.
MARGIN = 2.1
POOL_MARGIN = 1.4  # for candidates, the last of which hardly count
EXACT = 100.0  # a margin so wide that no row is passed over wrongly
# Query dimensions below this many standard deviations add more noise than signal, and are left out.
_FAINT = 0.6
_SPARSE = 16  # with fewer selected rows than this to a block, they are read one by one
_faded = helper(faded)

# Peak strength, when it began to fade, tier, reinforcements, half-lives by tier, weight, and now.
STRENGTH = types.Tuple(
    (
        reads(types.float32), reads(types.int64), reads(types.uint8), reads(types.int32),
        reads(types.float64), types.float64, types.int64,
    )
)  # fmt: skip
_CODE_LIST = types.Tuple((reads(types.uint64, 3), reads(types.float32, 3), reads(types.uint64, 3)))
# The first and further passages' codes, the owners of the further ones, the centre and the turn's signs.
_CODES = types.Tuple(
    (_CODE_LIST, _CODE_LIST, reads(types.int64), reads(types.float32), reads(types.float32, 2))
)


@helper
def strength_part(strength: Any, row: int) -> Any:
    peak, fades_from, tier, reinforcements, half_lives, weight, now = strength
    return weight * _faded(peak[row], now - fades_from[row], half_lives[tier[row]], reinforcements[row])


@kernel(STRENGTH, reads(types.int64))
def strength_parts(strength: Any, rows: Array) -> Array:
    return np.array([strength_part(strength, row) for row in rows], np.float64)


@kernel(TABLE, types.int64, reads(types.float32), fastmath=True)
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


@kernel(TABLE, reads(types.int64), reads(types.float32))
def cosines(table: Array, rows: Array, query: Array) -> Array:
    return np.array([cosine(table, row, query) for row in rows], np.float32)


@helper
def _sketch(query: Array, centre: Array, signs: Array, margin: float) -> Any:
    """The query's bits, which of them count, and how to make a bound from the number that differ."""
    turned = np.empty(signs.shape[1], np.float32)
    distance, along = turn(query, centre, signs, turned)
    positive, counted = np.zeros(len(turned) // 64, np.uint64), np.zeros(len(turned) // 64, np.uint64)
    count, mass, faint = 0, 1e-30, _FAINT * distance / np.sqrt(len(turned))
    for at, value in enumerate(turned):
        clear = abs(value) > faint
        positive[at >> 6] |= np.uint64(value > 0) << np.uint64(at & 63)
        counted[at >> 6] |= np.uint64(clear) << np.uint64(at & 63)
        count, mass = count + clear, mass + abs(value) * clear
    # For a row at cosine c to the query, both seen from the centre, agreeing less differing bits
    # comes to about c * gain, give or take `noise`.
    aligned = mass / max(distance, 1e-30)
    gain = np.sqrt(2 * len(turned) / np.pi) * aligned
    noise = np.sqrt(max(count - 2 / np.pi * aligned**2, 0))
    shared = along + (centre * centre).sum() + 1e-5  # query . centre, and room for rounding
    slope, top = 2 * distance / gain, distance * (count + margin * noise) / gain
    return positive, counted, np.float32(slope), np.float32(top), np.float32(shared)


@helper
def _bound(sketch: Any, differing: int, distance: float, along: float) -> Any:
    _, _, slope, top, shared = sketch
    return shared + along + distance * (top - slope * np.float32(np.int32(differing)))


@helper
def _bound_block(codes: Any, block: int, sketch: Any, differing: Array, bounds: Array) -> None:
    (bits, terms), (positive, counted) = codes[:2], sketch[:2]
    for lane in range(64):
        differing[lane] = popcount((bits[block, 0, lane] ^ positive[0]) & counted[0])
    for word in range(1, len(positive)):
        ours, mask = positive[word], counted[word]
        for lane in range(64):
            differing[lane] += popcount((bits[block, word, lane] ^ ours) & mask)
    for lane in range(64):
        bounds[lane] = _bound(sketch, differing[lane], terms[block, 0, lane], terms[block, 1, lane])


@helper
def _bound_listed(lines: Array, rows: Array, sketch: Any, strength: Any, bounds: Array) -> None:
    """Of the first 64 of these rows."""
    (positive, counted), peak, weight = sketch[:2], strength[0], np.float32(strength[5])
    for at in range(min(len(rows), 64)):
        if at + 32 < len(rows):
            ahead = np.int64(lines.ctypes.data) + rows[at + 32] * lines.strides[1]
            prefetch(ahead)
            prefetch(ahead + lines.strides[1] - 1)
        block, lane, differing = np.uint64(rows[at] >> 6), np.uint64(rows[at] & 63), 0
        for word in range(len(positive)):
            differing += popcount((lines[block, lane, word] ^ positive[word]) & counted[word])
        distance, along = terms_of(lines[block, lane, len(positive)])
        bounds[at] = _bound(sketch, differing, distance, along) + weight * peak[np.uint64(rows[at])]
    bounds[len(rows) :] = NO_VECTOR


@helper
def _bound_rows(
    codes: Any, selected: Array, listed: Array, blocks: Array, sketch: Any, strength: Any, bounds: Array,
    best: Array,
) -> None:  # fmt: skip
    """Fills in the bounds at the places in these blocks, and the best bound of each block."""
    first, further, owners = codes[:3]
    peak, weight = strength[0], np.float32(strength[5])
    differing, spare = np.empty(64, np.int64), np.empty(64, np.float32)
    for block in blocks:
        own = bounds[block]
        if len(listed):
            _bound_listed(first[2], listed[64 * block :], sketch, strength, own)
        else:
            word, peaks = selected[block], peak[64 * block : 64 * block + 64]
            _bound_block(first, block, sketch, differing, own)
            for lane in range(len(peaks)):
                own[lane] += weight * peaks[lane]
            for lane in range(64):
                own[lane] = own[lane] if (word >> np.uint64(lane)) & ONE else NO_VECTOR
        # Scores are small, so shifted they are positive, and positive floats compare as integers do.
        highest = np.int32(0)
        for lane in range(64):
            highest = max(highest, np.float32(own[lane] + np.float32(8)).view(np.int32))
        best[block] = np.int32(highest).view(np.float32) - np.float32(7.9999)
    bounded = -1
    for at, row in enumerate(owners):
        if has_bit(selected, row):
            if at >> 6 != bounded:
                bounded = at >> 6
                _bound_block(further, bounded, sketch, differing, spare)
            bound, place = (
                spare[at & 63] + weight * peak[row],
                np.searchsorted(listed, row) if len(listed) else row,
            )
            bounds[place >> 6, place & 63] = max(bounds[place >> 6, place & 63], bound)
            best[place >> 6] = max(best[place >> 6], bound)


@helper
def _row_at(listed: Array, place: int) -> Any:
    return listed[place] if len(listed) else place


@helper
def _score_rows(
    table: Array, query: Array, listed: Array, places: Array, bounds: Array, strength: Any, floor: float,
    top: Any,
) -> None:  # fmt: skip
    scores, rows = top
    for at, place in enumerate(places):
        if at + 2 < len(places):
            address = vectors_at(table, _row_at(listed, places[at + 2]))[0]
            for line in range(0, 4 * min(len(query), 384), 64):
                prefetch(address + line)
        if bounds[place >> 6, place & 63] >= scores[0]:
            row = _row_at(listed, place)
            similarity = cosine(table, row, query)
            if similarity >= floor:
                offer(scores, rows, similarity + strength_part(strength, row), row)
        bounds[place >> 6, place & 63] = NO_VECTOR


@kernel(
    TABLE, _CODES, reads(types.uint64), reads(types.float32, 2), STRENGTH, types.float64, types.float64,
    types.float32[:, ::1], types.int64[::1], types.float64[:, ::1], types.int64[:, ::1], fastmath=True,
)  # fmt: skip
def scan(
    table: Array, codes: Any, selected: Array, queries: Array, strength: Any, floor: float, margin: float,
    bounds: Array, candidates: Array, scores: Array, rows: Array,
) -> None:  # fmt: skip
    """Fills each query's line of `scores` and `rows` with its best, in no order; row -1 is none.

    `floor` is the least cosine to accept. `bounds` and `candidates` are scratch space. A row's place in
    `bounds` is its number, or, if few are selected, its place in the list of those.
    """
    blocks, best = np.flatnonzero(selected), np.empty(len(selected), np.float32)
    listed = to_rows(selected if count_rows(selected) < _SPARSE * len(blocks) else selected[:0])
    if len(listed):
        blocks = np.arange((len(listed) + 63) >> 6)
    for line in range(len(queries)):
        query, top = queries[line], (scores[line], rows[line])
        scores[line], rows[line] = floor - 1e-3, -1
        sketch = _sketch(query, codes[3], codes[4], margin)
        _bound_rows(codes, selected, listed, blocks, sketch, strength, bounds, best)
        # The most promising rows go first, so that the bar is nearly final when the rest are judged.
        promising = max(len(blocks) - 2 * scores.shape[1] - 16, 0)
        bar = np.partition(best[blocks], promising)[promising] - 2e-4 if len(blocks) else -4.0
        for _ in range(2):
            bar, found = max(bar, scores[line, 0]), 0
            for block in blocks:
                if best[block] >= bar:
                    for lane in range(64):
                        candidates[found] = 64 * block + lane
                        found += bounds[block, lane] >= bar
            _score_rows(table, query, listed, candidates[:found], bounds, strength, floor, top)
            bar = -4.0


@kernel(types.float64[:, ::1], types.int64[:, ::1], STRENGTH)
def best_first(scores: Array, rows: Array, strength: Any) -> Any:
    """Empties what `scan` filled. Returns each query's count, the rows, and their cosines and strengths."""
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
