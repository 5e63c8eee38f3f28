"""A large, full partition's shortcut for broad queries, and the choice between it and the scan.

The graph knows only cosines. It settles a query when no row beyond its nearest could reach the top, with
all the strength that there is. Any other query goes to the scan, so filters and strength stay before the cut.
The cost of each way is the bytes that it reads, so no choice depends on how busy the machine is.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from longhold.adapters.partition.contents import Contents
from longhold.adapters.partition.kernels.bitmaps import count_rows
from longhold.adapters.partition.kernels.kernel import kernel, reads, writes
from longhold.adapters.partition.kernels.native import has_bit, offer
from longhold.adapters.partition.vectors.codes import vectors_of
from longhold.adapters.partition.vectors.graph_file import LINKS, GraphFile
from longhold.adapters.partition.vectors.nearest import Scanned, Wanted
from longhold.adapters.partition.vectors.scores import STRENGTH, Top, empty_top, strength_part, strength_parts
from longhold.domain.health import TaskHealth
from longhold.domain.ragged import Array

LEAST_ROWS = 200_000
HEAVY_SCAN = 16_000_000  # bytes a query: a graph cannot beat a lighter scan by enough to pay
# Broad queries before a graph is worth its memory, and before it is worth building.
LOAD_AFTER, BUILD_AFTER = 200, 5_000
TARGET_RECALL = 0.99
_BROAD = 0.5  # the share of the rows that a query must select
_EFFORTS = (64, 96, 128, 192, 256, 384, 512)  # hnswlib's ef, for a top ten
_TRUSTED = 4  # only the nearest quarter of what the graph visits is reliably in order
_SAMPLE = 100


Scan = Callable[[Array], Scanned]


@dataclass
class Ready:
    hnsw: Any
    effort: int
    owners: Array  # the row of each vector
    strongest: float  # strength only fades, so this stays a bound
    queries: int = 0
    unsettled: int = 0  # of those, the ones that went on to the scan

    def pays(self, effort: int, scan_bytes: float) -> bool:
        """Whether it reads less than the scans that it spares. It starts with some credit."""
        most_read = effort * 2 * LINKS * 4 * self.hnsw.dim  # each step compares a vector's neighbours
        return bool(most_read < scan_bytes * (1 - self.unsettled / (self.queries + _SAMPLE)))


class Graph:
    def __init__(self, file: GraphFile, contents: Contents) -> None:
        self.ready: Ready | None = None
        self.preparing: threading.Thread | None = None
        self.health = TaskHealth()
        self._file, self._contents = file, contents
        self._unsaved: Any = None  # kept so that a retry need not build it again
        self._due_after = LOAD_AFTER if file.exists() else BUILD_AFTER
        self._scans = self._bytes_scanned = 0  # of broad queries
        self._asked: deque[Array] = deque(maxlen=_SAMPLE)

    def nearest(self, queries: Array, wanted: Wanted, scan: Scan) -> Top:
        """By whichever way reads less for such a query."""
        if self.preparing and self.health.should_retry and not self.preparing.is_alive():
            self._start_preparing(wanted.strength)
        if (share := count_rows(wanted.selected) / self._contents.size) < _BROAD:
            return scan(queries).top
        if ready := self.ready:
            effort = int(ready.effort * max(wanted.k / 10, 1) / share)
            if ready.pays(effort, self._scan_bytes):
                return _by_graph(ready, effort, queries, wanted, scan)
            if not ready.pays(ready.effort, self._scan_bytes):
                self.ready = None  # it is not worth its memory
            return scan(queries).top
        top, read = scan(queries)
        if not self.preparing:
            self._scans, self._bytes_scanned = self._scans + len(queries), self._bytes_scanned + read
            self._asked.extend(queries[-_SAMPLE:].copy())
            if self._scans >= self._due_after and self._scan_bytes > HEAVY_SCAN:
                self._start_preparing(wanted.strength)
        return top

    @property
    def _scan_bytes(self) -> float:
        return self._bytes_scanned / self._scans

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
                        self.ready = Ready(hnsw, effort, owners, strongest)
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


def _by_graph(ready: Ready, effort: int, queries: Array, wanted: Wanted, scan: Scan) -> Top:
    ready.hnsw.set_ef(effort)
    ready.queries += len(queries)
    try:
        labels, distances = ready.hnsw.knn_query(queries, effort // _TRUSTED, num_threads=1)
    except RuntimeError:  # it found fewer
        ready.unsettled += len(queries)
        return scan(queries).top
    scores, rows = empty_top(len(queries), wanted.k, wanted.floor)
    nearest = ready.owners[labels], 1 - distances
    unsettled = _settle(
        *nearest, wanted.selected, wanted.strength, ready.strongest, wanted.floor, scores, rows
    )
    if len(unsettled):
        ready.unsettled += len(unsettled)
        scores[unsettled], rows[unsettled] = scan(queries[unsettled]).top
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
