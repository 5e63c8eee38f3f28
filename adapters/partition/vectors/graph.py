"""A large, full partition's shortcut for broad queries, and the choice between it and the scan.

The graph knows only cosines. It settles a query when no row beyond its nearest could reach the top, with
all the strength that there is. Any other query goes to the scan, so filters and strength stay before the cut.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from longhold.adapters.partition.contents import Contents
from longhold.adapters.partition.kernels.bitmaps import count_rows
from longhold.adapters.partition.kernels.kernel import kernel, reads, writes
from longhold.adapters.partition.kernels.native import has_bit, offer
from longhold.adapters.partition.vectors.codes import vectors_of
from longhold.adapters.partition.vectors.graph_file import GraphFile
from longhold.adapters.partition.vectors.nearest import Wanted
from longhold.adapters.partition.vectors.scores import STRENGTH, Top, empty_top, strength_part, strength_parts
from longhold.domain.health import TaskHealth
from longhold.domain.ragged import Array

LEAST_ROWS = 200_000
SLOW_SCAN = 1.5e-3  # seconds a query: a graph cannot beat a faster scan by enough to pay
# Broad queries before a graph is worth its memory, and before it is worth building.
LOAD_AFTER, BUILD_AFTER = 200, 5_000
TARGET_RECALL = 0.99
_BROAD = 0.5  # the share of the rows that a query must select
_EFFORTS = (64, 96, 128, 192, 256, 384, 512)  # hnswlib's ef, for a top ten
_TRUSTED = 4  # only the nearest quarter of what the graph visits is reliably in order
_SAMPLE = 100


@dataclass
class Cost:
    seconds: float = 0.0
    units: int = 0

    def add(self, began: float, units: int) -> None:
        self.seconds, self.units = self.seconds + time.perf_counter() - began, self.units + units

    def of(self, units: int) -> float:
        return units * self.seconds / max(self.units, 1)


class Ready(NamedTuple):
    hnsw: Any
    effort: int
    owners: Array  # the row of each vector
    strongest: float  # strength only fades, so this stays a bound
    cost: Cost  # by effort, with the scans that it fell back on


class Graph:
    def __init__(self, file: GraphFile, contents: Contents) -> None:
        self.ready: Ready | None = None
        self.preparing: threading.Thread | None = None
        self.health = TaskHealth()
        self._file, self._contents = file, contents
        self._unsaved: Any = None  # kept so that a retry need not build it again
        self._due_after = LOAD_AFTER if file.exists() else BUILD_AFTER
        self._scans = Cost()
        self._asked: deque[Array] = deque(maxlen=_SAMPLE)

    def nearest(self, queries: Array, wanted: Wanted, scan: Callable[[Array], Top]) -> Top:
        """By whichever way has been the cheaper for such a query."""
        if self.preparing and self.health.should_retry and not self.preparing.is_alive():
            self._start_preparing(wanted.strength)
        if (share := count_rows(wanted.selected) / self._contents.size) < _BROAD:
            return scan(queries)
        began, ready = time.perf_counter(), self.ready
        if ready and self._is_cheaper(ready, effort := int(ready.effort * max(wanted.k / 10, 1) / share)):
            top = _by_graph(ready, effort, queries, wanted, scan)
            ready.cost.add(began, effort * len(queries))
            if not self._is_cheaper(ready, ready.effort):
                self.ready = None  # it is not worth its memory
            return top
        top = scan(queries)
        self._scans.add(began, len(queries))
        if not self.preparing:
            self._asked.extend(queries[-_SAMPLE:].copy())
            if self._scans.units >= self._due_after and self._scans.of(1) > SLOW_SCAN:
                self._start_preparing(wanted.strength)
        return top

    def _is_cheaper(self, ready: Ready, effort: int) -> bool:
        is_trial = ready.cost.units < _SAMPLE * ready.effort and effort <= ready.effort / _BROAD
        return is_trial or (ready.cost.units > 0 and ready.cost.of(effort) < self._scans.of(1))

    def _start_preparing(self, strength: tuple[Any, ...]) -> None:
        batches, asked = list(self._contents.batches_from(0)), np.array(self._asked)
        vectors = [vectors_of(batch, asked.shape[1]) for batch in batches]
        rows = np.arange(self._contents.size)
        owners = rows.repeat(np.concatenate([batch.head["passages"] for batch in batches]))
        strongest = float(strength_parts(strength, rows).max())

        def prepare() -> None:
            with self.health.attempt():
                if not self._unsaved:
                    hnsw = self._file.load(asked.shape[1]) or self._file.build(vectors)
                    self._contents.check(reread=True)  # a graph of damaged vectors would outlive their repair
                    if hnsw and (effort := _least_effort(hnsw, vectors, asked)):
                        self.ready = Ready(hnsw, effort, owners, strongest, Cost())
                    self._unsaved = hnsw
                if self._unsaved:
                    self._file.save(self._unsaved)
                    self._unsaved = None

        self.preparing = threading.Thread(target=prepare, daemon=True)
        self.preparing.start()


def _least_effort(hnsw: Any, batches: Sequence[Array], asked: Array) -> int | None:
    """That reaches the target on recent queries, and on stored vectors in case those were all alike."""
    stored = hnsw.get_items(np.linspace(0, hnsw.element_count - 1, _SAMPLE).astype(int))
    queries = np.concatenate([asked, stored])
    best = np.full((len(queries), 10), -2, np.float32)
    for vectors in batches:
        cosines = queries @ vectors.T / np.linalg.norm(vectors, axis=1)
        best = np.partition(np.hstack([best, cosines]), -10)[:, -10:]
    for effort in _EFFORTS:
        hnsw.set_ef(effort)
        found = 1 - hnsw.knn_query(queries, 10, num_threads=1)[1] >= best.min(axis=1, keepdims=True) - 1e-6
        if min(part.mean() for part in np.split(found, [len(asked)])) >= TARGET_RECALL:
            return effort
    return None


def _by_graph(ready: Ready, effort: int, queries: Array, wanted: Wanted, scan: Callable[[Array], Top]) -> Top:
    ready.hnsw.set_ef(effort)
    try:
        labels, distances = ready.hnsw.knn_query(queries, effort // _TRUSTED, num_threads=1)
    except RuntimeError:  # it found fewer
        return scan(queries)
    scores, rows = empty_top(len(queries), wanted.k, wanted.floor)
    nearest = ready.owners[labels], 1 - distances
    unsettled = _settle(
        *nearest, wanted.selected, wanted.strength, ready.strongest, wanted.floor, scores, rows
    )
    if len(unsettled):
        scores[unsettled], rows[unsettled] = scan(queries[unsettled])
    return scores, rows


@kernel(
    reads(np.int64, 2), reads(np.float32, 2), reads(np.uint64), STRENGTH, np.float64,
    np.float64, writes(np.float64, 2), writes(np.int64, 2),
)  # fmt: skip
def _settle(
    nearest: Array, cosines: Array, selected: Array, strength: Any, strongest: float, floor: float,
    scores: Array, rows: Array,
) -> Array:  # fmt: skip
    """Fills the top from each query's nearest, which are in order. Returns the queries that need more."""
    needs_more = np.zeros(len(nearest), np.bool_)
    for line in range(len(nearest)):
        for at, row in enumerate(nearest[line]):
            is_first_passage = True
            for earlier in nearest[line, :at]:
                is_first_passage &= earlier != row
            if is_first_passage and has_bit(selected, row) and cosines[line, at] >= floor:
                offer(scores[line], rows[line], min(cosines[line, at], 1) + strength_part(strength, row), row)
        needs_more[line] = cosines[line, -1] >= floor and scores[line, 0] < cosines[line, -1] + strongest
    return np.flatnonzero(needs_more)
