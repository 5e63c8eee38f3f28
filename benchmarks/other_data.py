"""Recall@10 against brute force, on 100,000 vectors that the search was not tuned on.

make bench ARGS=other_data.py
"""

import tempfile

import corpus
import numpy as np
import pyarrow as pa
from engines import group_of, vector_table
from measuring import median_ms, print_table, recall_of, true_top

import longhold

ROWS, QUERIES = 100_000, 200


def clustered(dimensions, clusters=1000, spread=0.7):
    chance = np.random.default_rng(dimensions)
    centres = chance.standard_normal((clusters, dimensions), np.float32)
    noise = chance.standard_normal((ROWS + QUERIES, dimensions), np.float32)
    return centres[chance.integers(clusters, size=ROWS + QUERIES)] + spread * noise


def glosses():
    data = corpus.load(ROWS)
    return np.concatenate([data.vectors, data.query_vectors[:QUERIES]])


def measure(both, forget_half=False, far_only=False):
    vectors, queries = np.split(both, [ROWS])
    kept, where = np.ones(ROWS, bool), None
    if far_only:
        kept[[int(row) for top in true_top(vectors, queries, k=100) for row in top]] = False
        where = {"tier": "long_term"}
    table = vector_table(["x"] * ROWS, vectors)
    with tempfile.TemporaryDirectory() as folder:
        store = longhold.open(folder, embedder=None, strength_weight=0)
        store.remember_many(table.append_column("tier", pa.array(np.where(kept, "long_term", "archive"))))
        if forget_half:
            store.forget_all(namespace="default", where={"metadata.group": {"$lt": 50}})
            kept &= group_of(np.arange(ROWS)) >= 50
        store.sync()
        found = []
        took = median_ms(lambda query: found.append(store.recall(vector=query, where=where)), queries)
        store.shutdown()
    ids = [[hit.memory.id for hit in hits] for hits in found]
    return f"{recall_of(ids, true_top(vectors, queries, kept)):.3f}", f"{took:.2f}"


CASES = {
    "clusters in 16 dimensions": lambda: measure(clustered(16)),
    "clusters in 768 dimensions": lambda: measure(clustered(768)),
    "clusters in 1,536 dimensions": lambda: measure(clustered(1536)),
    "pure noise in 384 dimensions": lambda: measure(clustered(384, spread=1000)),
    "the corpus, far from centred": lambda: measure(glosses() + np.float32(0.1)),
    "near duplicates, 1,000 of each": lambda: measure(clustered(384, clusters=100, spread=0.05)),
    "the corpus, half forgotten": lambda: measure(glosses(), forget_half=True),
    "the corpus, without each query's 100 nearest": lambda: measure(glosses(), far_only=True),
}

if __name__ == "__main__":
    print_table(["", "recall@10", "median, ms"], [[name, *case()] for name, case in CASES.items()])
