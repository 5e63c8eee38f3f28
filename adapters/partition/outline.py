"""A few numbers about a partition's rows, with which a short listing need not look at them all."""

import numpy as np

from longhold.adapters.partition.kernels.bitmaps import to_rows
from longhold.domain.columns import Columns
from longhold.domain.history.events import NEVER
from longhold.domain.ragged import Array

BLOCK_WORDS = 64  # of a bitmap, with 64 rows in each


class Outline:
    """It catches up with the index's columns when it is asked, and is never saved."""

    def __init__(self) -> None:
        self._spans = np.zeros((0, 2), np.int64)  # the least and greatest `created_at` of each full block
        self._examples: dict[int, int] = {}  # a row of each namespace, by its hash
        self._examined = 0

    def first_in_time(self, columns: Columns, selected: Array, limit: int, newest_first: bool) -> Array:
        """The selected rows of those blocks that may hold the first `limit`. Rows of one time go by place."""
        starts = np.arange(0, len(selected), BLOCK_WORDS)
        if len(starts) < 2:
            rows: Array = to_rows(selected)
            return rows
        counts = np.add.reduceat(np.bitwise_count(selected), starts, dtype=np.int64)
        (least, greatest), places = self._spans_of(columns, len(starts)).T, starts
        if newest_first:
            least, greatest, places = -greatest, -least, -places
        by_end = np.lexsort((places, greatest))
        enough = by_end[min(int(counts[by_end].cumsum().searchsorted(limit)), len(starts) - 1)]
        bar = greatest[enough]
        may_hold = (least < bar) | (least == bar) & (places <= places[enough])
        kept: Array = to_rows(selected * may_hold.repeat(BLOCK_WORDS)[: len(selected)])
        return kept

    def one_of_each_namespace(self, columns: Columns, selected: Array) -> Array:
        """A selected row for each namespace that has one."""
        hashes = columns["namespace_hash"]
        self._note_examples(hashes, self._examined + np.flatnonzero(~columns["forgotten"][self._examined :]))
        self._examined = max(self._examined, len(hashes))
        rows = np.fromiter(self._examples.values(), np.int64)
        are_selected = rows < len(hashes)  # a later snapshot may have given some
        are_selected[are_selected] = _are_in(selected, rows[are_selected])
        return rows if are_selected.all() else self._note_examples(hashes, to_rows(selected))

    def _note_examples(self, hashes: Array, rows: Array) -> Array:
        found, places = np.unique(hashes[rows], return_index=True)
        self._examples.update(zip(found.tolist(), rows[places].tolist(), strict=True))
        examples: Array = rows[places]
        return examples

    def _spans_of(self, columns: Columns, blocks: int) -> Array:
        """The last block may still grow, so its span is not kept."""
        if new := [_span_of(columns, block) for block in range(len(self._spans), blocks - 1)]:
            self._spans = np.vstack([self._spans, new])
        return np.vstack([self._spans[: blocks - 1], _span_of(columns, blocks - 1)])


def _span_of(columns: Columns, block: int) -> tuple[int, int]:
    rows = slice(64 * BLOCK_WORDS * block, 64 * BLOCK_WORDS * (block + 1))
    times = columns["created_at"][rows][~columns["forgotten"][rows]]
    return int(times.min(initial=NEVER)), int(times.max(initial=-NEVER))


def _are_in(bitmap: Array, rows: Array) -> Array:
    found: Array = bitmap.view(np.uint8)[rows >> 3] >> (rows & 7) & 1 == 1
    return found
