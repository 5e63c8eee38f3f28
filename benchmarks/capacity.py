"""A store that keeps growing: its recall, its memory, and how soon it is back after `kill -9`.

make bench ARGS="capacity --rows 100000 1000000 10000000"

The vectors lie in clusters, and the texts are drawn from a vocabulary. Both come from a seed.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from engines import vector_column
from measuring import (
    folder_megabytes,
    median_ms,
    print_table,
    private_megabytes,
    recall_of,
    seconds_to_come_back,
    timed,
)

import longhold

STEP, QUERIES, K, KILLS = 100_000, 200, 10, 3
CLUSTERS, WORDS = 10_000, 50_000


class Data:
    """Makes rows a step at a time, and keeps each query's true top ten so far."""

    def __init__(self, dimensions):
        self._chance = np.random.default_rng(0)
        self._centres = self._chance.standard_normal((CLUSTERS, dimensions), np.float32)
        self.queries, self.size = self._vectors(QUERIES), 0
        self._scores, self._rows = np.zeros((QUERIES, 0), np.float32), np.zeros((QUERIES, 0), np.int64)

    def next_step(self):
        vectors, rows = self._vectors(STEP), np.arange(self.size, self.size + STEP)
        self.size += STEP
        scores = np.hstack([self._scores, self.queries @ vectors.T])
        among = np.hstack([self._rows, np.tile(rows, (QUERIES, 1))])
        best = scores.argpartition(-K, axis=1)[:, -K:]
        self._scores, self._rows = (np.take_along_axis(each, best, axis=1) for each in (scores, among))
        words = self._chance.zipf(1.3, (STEP, 8)) % WORDS
        texts = [" ".join(map("w{}".format, own)) for own in words.tolist()]
        return pa.table({"id": rows.astype(str), "text": texts, "vector": vector_column(vectors)})

    def true_top(self):
        return [set(map(str, rows)) for rows in self._rows.tolist()]

    def _vectors(self, count):
        centres = self._centres[self._chance.integers(CLUSTERS, size=count)]
        vectors = centres + 0.7 * self._chance.standard_normal(centres.shape, np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def measure(store, data):
    found = []
    store.recall(vector=data.queries[0])
    took = median_ms(lambda query: found.append(store.recall(vector=query)), data.queries)
    figures = {
        "vector recall, ms": took,
        "its recall@10": recall_of([[hit.memory.id for hit in hits] for hits in found], data.true_top()),
        "disk, MB": folder_megabytes(store.path),
        "private memory after loading, MB": private_megabytes(store),
    }
    kills = [seconds_to_come_back(store, query) for query in data.queries[:KILLS]]
    if store.count() != data.size:
        raise SystemExit(f"the store has {store.count():,} of {data.size:,} memories")
    return figures | {
        "after `kill -9`, to the first recall and write, s": np.median(kills),
        "private memory then, MB": private_megabytes(store),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[STEP, 10 * STEP], help=f"multiples of {STEP:,}"
    )
    parser.add_argument("--dimensions", type=int, default=64)
    options = parser.parse_args()
    data, columns, loading = Data(options.dimensions), {}, 0.0
    with tempfile.TemporaryDirectory() as folder:
        store = longhold.open(Path(folder, "store"), embedder=None)
        for rows in options.rows:
            while data.size < rows:
                loading += timed(store.remember_many, data.next_step())
            loading += timed(store.sync)
            columns[f"{rows:,}"] = {"load and sync, s": loading} | measure(store, data)
        store.shutdown()
    names = next(iter(columns.values()))
    print_table(["", *columns], [[name, *(f"{own[name]:.4g}" for own in columns.values())] for name in names])


if __name__ == "__main__":
    main()
