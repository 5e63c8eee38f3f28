"""The vector search. Planes bound the score of every selected row roughly, and codes bound the promising
ones finely. Only a row that could still reach the top is scored from its real vectors.

Each kernel returns how many bytes of planes, codes and vectors it read, as the measure of its work.
"""

from typing import Any

import numpy as np

from longhold.adapters.partition.contents import TABLE, vectors_at
from longhold.adapters.partition.indexing.encoding import LINES, distance_of, row_of, turn
from longhold.adapters.partition.kernels.bitmaps import to_rows
from longhold.adapters.partition.kernels.kernel import helper, kernel, reads, writes
from longhold.adapters.partition.kernels.native import offer, prefetch
from longhold.adapters.partition.vectors.estimates import choose_planes, cosine_at, fine_angle, weigh
from longhold.adapters.partition.vectors.planes import (
    BITS,
    DIGITS,
    EXTREMES,
    READ,
    TILE,
    count_agreeing,
    most_agreeing,
)
from longhold.adapters.partition.vectors.scores import STRENGTH, cosine, strength_part
from longhold.domain.ragged import Array

_NEVER = -1e9
_BITMAP, _VECTORS = reads(np.uint64), reads(np.float32, 2)
# The centre, the turn's signs, the unit queries, the least cosine, the margin, and whether the codes
# are further passages, whose rows may be in the top already.
_ASKED = (reads(np.float32), _VECTORS, _VECTORS, np.float64, np.float64, np.bool_)
_TOPS = writes(np.float64, 2), writes(np.int64, 2)
_WEIGHED = (writes(np.uint64, 2), np.float64, np.float64)
# A query, its distance from the centre, its weights, the least cosine, and whether rows may repeat.
_QUERY = (reads(np.float32), np.float32, _WEIGHED, np.float64, np.bool_)


@helper
def _highest(values: Array, count: int) -> Any:
    """The value that has this place from the top, or less."""
    kept, places = np.full(count, _NEVER / 2), np.zeros(count, np.int64)
    for value in values:
        if value > kept[0]:
            offer(kept, places, value, 0)
    return kept[0]


@helper
def _reaching(values: Array, bar: float) -> Any:
    """Their places. Without a branch, which would be a guess."""
    places, count = np.empty(len(values), np.int64), 0
    for at in range(len(values)):
        places[np.uint64(count)] = at
        count += values[at] >= bar
    return places[:count]


@helper
def _prefetch_vector(address: int, dimensions: int) -> None:
    for line in range(0, 4 * min(dimensions, 384) + 64, 64):
        prefetch(address + line)


@kernel(
    TABLE, LINES, reads(np.int64), _QUERY, STRENGTH, writes(np.float64), writes(np.int64), fastmath=True
)  # fmt: skip
def _judge(
    table: Array, lines: Array, places: Array, query: Any, strength: Any, scores: Array, rows: Array
) -> Any:
    """Offers those of these codes' rows to the top whose fine bound reaches it. Each row counts once."""
    (vector, query_distance, weighed, floor, may_repeat), peak, weight = query, strength[0], strength[5]
    bounds = np.empty(len(places), np.float32)
    for at, place in enumerate(places):
        if at + 32 < len(places):
            ahead = np.int64(lines.ctypes.data) + places[at + 32] * lines.strides[0]
            prefetch(ahead)
            prefetch(ahead + lines.strides[0] - 1)
            prefetch(np.int64(peak.ctypes.data) + 4 * places[at + 32])
        place = np.uint64(place)
        similarity = cosine_at(query_distance, distance_of(lines, place), fine_angle(weighed, lines, place))
        bounds[at] = similarity + weight * peak[np.uint64(row_of(lines, place))]
    all_bounds = bounds.copy()
    # The most promising rows go first, so that the bar is nearly final when the rest are judged.
    for bar in (_highest(bounds, 2 * len(scores)), _NEVER):
        passing, last = _reaching(bounds, max(bar, scores[0])), -1
        addresses = np.empty(len(passing), np.int64)
        for step, at in enumerate(passing):
            addresses[step] = vectors_at(table, row_of(lines, places[at]))[0]
            prefetch(addresses[step])
        for step, at in enumerate(passing):
            if step + 3 < len(passing):
                _prefetch_vector(addresses[step + 3], len(vector))
            row = row_of(lines, places[at])
            if bounds[at] >= scores[0] and row != last:
                similarity, last = cosine(table, row, vector), row
                may_count = similarity >= floor and similarity + weight * peak[row] >= scores[0]
                if may_count and not (may_repeat and row in rows):
                    offer(scores, rows, similarity + strength_part(strength, row), row)
            bounds[at] = _NEVER
    # Of the vectors, those count that had to be read: which others were depends on how ties are rounded.
    needed = np.count_nonzero(all_bounds >= scores[0])
    return 8 * lines.shape[1] * len(places) + 4 * len(vector) * needed


@helper
def _prepare(asked: Any, line: int, turned: Array) -> Any:
    centre, signs, queries, floor, margin, may_repeat = asked
    distance = turn(queries[line], centre, signs, turned)
    return queries[line], distance, weigh(turned, distance, margin), floor, may_repeat


@kernel(TABLE, LINES, _BITMAP, _ASKED, STRENGTH, *_TOPS, fastmath=True)
def scan_codes(
    table: Array, lines: Array, selected: Array, asked: Any, strength: Any, scores: Array, rows: Array
) -> int:
    """For few selected codes. Adds to each query's top."""
    places, turned, read = to_rows(selected), np.empty(asked[1].shape[1], np.float32), 0
    for line in range(len(scores)):
        query = _prepare(asked, line, turned)
        read += _judge(table, lines, places, query, strength, scores[line], rows[line])
    return read


@helper
def _rough_bound(extremes: Array, block: int, query_distance: float, angle: float, weight: float) -> Any:
    """On the score of a row at this angle, in a block of a tile."""
    distance = min(max(query_distance * angle, extremes[0, block]), extremes[1, block])
    return cosine_at(query_distance, distance, angle) + weight * extremes[2, block]


@kernel(
    _BITMAP, _BITMAP, reads(np.float32, 2), np.float32, reads(np.float32), np.float32,
    writes(np.float32), fastmath=True,
)  # fmt: skip
def _bound_blocks(
    selected: Array,
    digits: Array,
    extremes: Array,
    distance: float,
    angles: Array,
    weight: float,
    best: Array,
) -> None:
    """Writes the best rough bound of each block of a tile. As three loops, they can be vectorised."""
    counts = np.empty(len(selected), np.uint8)
    for block in range(len(selected)):
        counts[block] = most_agreeing(digits, block, selected[block])[0]
    for block in range(len(selected)):
        best[block] = angles[counts[block]]
    for block in range(len(selected)):
        bound = _rough_bound(extremes, block, distance, best[block], weight)
        best[block] = bound if selected[block] else np.float32(_NEVER)


@kernel(
    BITS, EXTREMES, reads(np.float64), TABLE, LINES, _BITMAP, _ASKED, STRENGTH, *_TOPS, fastmath=True
)  # fmt: skip
def scan_planes(
    bits: Array, extremes: Array, leanings: Array, table: Array, lines: Array, selected: Array, asked: Any,
    strength: Any, scores: Array, rows: Array,
) -> int:  # fmt: skip
    """For many selected codes. Adds to each query's top."""
    turned, weight = np.empty(bits.shape[1], np.float32), np.float32(strength[5])
    digits = np.empty((-(-len(selected) // TILE), DIGITS * TILE), np.uint64)
    best, read = np.full(len(selected), _NEVER, np.float32), 0
    for line in range(len(scores)):
        query, left = _prepare(asked, line, turned), selected.copy()
        chosen, flips, angles = choose_planes(turned, query[1], leanings)
        for tile in range(len(digits)):
            own = selected[tile * TILE : (tile + 1) * TILE]
            if own.any():
                count_agreeing(bits[tile], chosen, flips, digits[tile])
                read += 8 * READ * TILE
                _bound_blocks(
                    own, digits[tile], extremes[tile], query[1], angles, weight, best[tile * TILE :]
                )
        for bar in (_highest(best, 4 * scores.shape[1]), _NEVER):
            bar, taken = max(bar, scores[line, 0]) - 1e-6, np.zeros(len(left), np.uint64)
            for block in _reaching(best, bar):
                tile, at = divmod(block, TILE)
                while left[block]:
                    count, having = most_agreeing(digits[tile], at, left[block])
                    if _rough_bound(extremes[tile], at, query[1], angles[count], weight) < bar:
                        break
                    left[block], taken[block] = left[block] ^ having, taken[block] | having
            read += _judge(table, lines, to_rows(taken), query, strength, scores[line], rows[line])
    return read
