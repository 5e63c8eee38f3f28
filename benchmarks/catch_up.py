"""How fast a backend that is far behind catches up, while a client keeps recalling.

make bench ARGS="catch_up --rows 100000"
"""

import argparse
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from engines import vector_table
from measuring import print_table, timed

import longhold

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from servers import RedisServer

DIMENSIONS = 384


def while_recalling(store, queries, task):
    """The task's seconds, and those of each recall meanwhile."""
    done, recalls = threading.Event(), []

    def recall():
        while not done.is_set():
            recalls.append(timed(store.recall, vector=queries[len(recalls) % len(queries)]))

    with ThreadPoolExecutor() as pool:
        recalling = pool.submit(recall)
        try:
            seconds = timed(task)
        finally:
            done.set()
        recalling.result()
    return seconds, recalls


def await_backend(store, name, condition):
    while not condition(store.status().backends[name]):
        time.sleep(0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    vectors = np.random.default_rng(0).standard_normal((rows + 100, DIMENSIONS), np.float32)
    texts = [f"memory {row}: a sentence about as long as one that an agent would keep" for row in range(rows)]
    with (
        RedisServer() as redis,
        tempfile.TemporaryDirectory() as folder,
        longhold.open(folder, embedder=None, backends={"hot": redis.url, "db": "sqlite:db"}) as store,
    ):
        store.sync()
        redis.kill()
        store.remember_many(vector_table(texts, vectors[:rows]))
        await_backend(store, "db", lambda backend: not backend.lag)
        store.recall(vector=vectors[-1])
        assert store.status().backends["hot"].lag == rows
        redis.start()
        tasks = {
            "hot": ("Redis comes back", store.sync),
            "new": ("a new SQLite file", partial(store.attach, "new", "sqlite:new")),
            "cold": ("a new Parquet folder", partial(store.attach, "cold", "parquet:cold")),
        }
        lines = []
        for name, (label, task) in tasks.items():
            seconds, recalls = while_recalling(store, vectors[rows:], task)
            backend = store.status().backends[name]
            assert backend.complete and not backend.lag
            times = [f"{1e3 * each:.1f}" for each in np.percentile(recalls, [50, 99, 100])]
            lines.append([label, f"{seconds:.2f}", f"{rows / seconds:,.0f}", f"{len(recalls):,}", *times])
        assert store.verify().ok
        store.shutdown()
    header = [f"{rows:,} events behind", "seconds", "events/s", "recalls", "median ms", "p99 ms", "worst ms"]
    print_table(header, lines)


if __name__ == "__main__":
    main()
