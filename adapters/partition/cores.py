"""Shares a large scan among the cores: a batch by its queries, and a single query by the rows."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from longhold.adapters.partition.bitmaps import count_rows
from longhold.adapters.partition.graph import Top
from longhold.adapters.partition.partition import Partition, Scratch
from longhold.domain.ragged import Array

_QUERIES_A_THREAD = 8
_ROWS_A_THREAD = 40_000
_LEAST_ROWS = 200_000  # a smaller partition is scanned in the time that another thread takes to wake
_THREADS = min(os.cpu_count() or 1, 4)
_pool = ThreadPoolExecutor(_THREADS)  # the scan runs without the GIL

Scan = Callable[[Array, Array, Scratch], Top]  # of the selected rows, for these queries


def scan_on_cores(scan: Scan, partition: Partition, selected: Array, queries: Array) -> Top:
    if (threads := min(len(queries) // _QUERIES_A_THREAD, _THREADS)) > 1:
        scores, rows = _run(scan, partition, [(selected, some) for some in np.array_split(queries, threads)])
        return np.vstack(scores), np.vstack(rows)
    if len(partition) < _LEAST_ROWS or (threads := min(count_rows(selected) // _ROWS_A_THREAD, _THREADS)) < 2:
        return scan(selected, queries, partition.scratch)
    shares = np.zeros((threads, len(selected)), np.uint64)
    for thread, share in enumerate(shares):
        own = slice(thread * len(share) // threads, (thread + 1) * len(share) // threads)
        share[own] = selected[own]
    all_scores, all_rows = map(np.hstack, _run(scan, partition, [(share, queries) for share in shares]))
    best = np.lexsort((all_rows, all_scores))[:, -all_rows.shape[1] // threads :]  # ascending, and so a heap
    return np.take_along_axis(all_scores, best, 1), np.take_along_axis(all_rows, best, 1)


def _run(scan: Scan, partition: Partition, shares: list[tuple[Array, Array]]) -> list[tuple[Array, ...]]:
    own, *others = [
        (*share, scratch) for share, scratch in zip(shares, partition.scratches(len(shares)), strict=True)
    ]
    running = [_pool.submit(scan, *each) for each in others]
    return list(zip(scan(*own), *(each.result() for each in running), strict=True))
