"""Whether recall stays fast under writes, rolls, many tenants and many partitions, and what graphs add.

make bench ARGS="steadiness.py writes rolls tenants partitions graphs"
"""

import argparse
import multiprocessing
import tempfile
import time
from itertools import count
from pathlib import Path

import corpus
import numpy as np
import pyarrow as pa
from engines import vector_table
from measuring import (
    bare_call,
    in_turns,
    median_ms,
    private_megabytes,
    processes_of,
    recall_of,
    timed,
    true_top,
)

import longhold


def loaded(folder, table, **settings):
    store = longhold.open(folder, embedder=None, **settings)
    store.remember_many(table)
    store.sync()
    return store


def recall_seconds(store, queries):
    return np.array([timed(store.recall, vector=query) for query in queries])


def keep_writing(folder, vectors, started, stop):
    with longhold.open(folder) as store:
        for at in count():
            store.remember("one more", vector=vectors[at % len(vectors)])
            started.set()
            if stop.is_set():
                return


def writes(folder):
    data = corpus.load()
    queries, store = data.query_vectors, loaded(folder, vector_table(data.texts, data.vectors))
    calls = {"recall": lambda query: store.recall(vector=query), "bare": bare_call()}

    def idle():
        time.sleep(2)
        return {name: 1e3 * np.median(own) for name, own in in_turns(calls, queries).items()}

    before = idle()
    for text, vector in zip(data.texts[:1000], data.vectors, strict=False):
        store.remember(text, vector=vector)
    after = idle()
    yield "recall before 1,000 single writes", "{recall:.2f} ms (a bare call: {bare:.2f})".format(**before)
    yield "and after", "{recall:.2f} ms (a bare call: {bare:.2f})".format(**after)

    processes = multiprocessing.get_context("spawn")
    started, stop = processes.Event(), processes.Event()
    writer = processes.Process(target=keep_writing, args=(folder, data.vectors[:1000], started, stop))
    writer.start()
    started.wait()
    p99 = 1e3 * np.percentile(recall_seconds(store, np.tile(queries, (3, 1))), 99)
    stop.set()
    writer.join()
    yield (
        "p99 beside a writer that never rests",
        f"{p99:.2f} ms, {p99 / after['recall']:.1f} times the idle median",
    )
    store.shutdown()


def rolls(folder):
    """Single writes and recalls across the roll of a partition of the default size."""
    data = corpus.load(2**20 - 500)
    store = loaded(folder, vector_table(data.texts, data.vectors))
    recall_seconds(store, data.query_vectors)
    pairs = [
        (timed(store.remember, "one more", vector=query), timed(store.recall, vector=query))
        for query in data.query_vectors
    ]
    assert len(store.status().partitions) == 2
    yield (
        "the longest write and recall around a roll",
        "{:.0f} and {:.0f} ms".format(*1e3 * np.max(pairs, axis=0)),
    )
    store.shutdown()


def tenants(folder):
    data = corpus.load(1_000_000)
    table = vector_table(data.texts, data.vectors)
    asked = list(zip(np.random.default_rng(0).integers(10_000, size=1000), data.query_vectors, strict=True))
    names = pa.array((np.arange(len(table)) % 10_000).astype(str))
    store = loaded(folder, table.append_column("namespace", names))
    calls = {
        "recall": lambda pair: store.recall(vector=pair[1], namespace=str(pair[0])),
        "bare": bare_call(),
    }
    ours, bare = (1e3 * np.median(own) for own in in_turns(calls, asked).values())
    yield "one of 10,000 interleaved namespaces of 100", f"{ours:.2f} ms, {ours / bare:.2f} times a bare call"
    store.shutdown()


def partitions(folder):
    data = corpus.load()
    store = loaded(
        folder, vector_table(data.texts, data.vectors), partition_capacity=500, max_open_partitions=4
    )
    queries = data.query_vectors[:10]
    for round in (1, 2, 3):
        found = []
        took = median_ms(lambda query, found=found: found.append(store.recall(vector=query)), queries)
        recall = recall_of(
            [[hit.memory.id for hit in hits] for hits in found], true_top(data.vectors, queries)
        )
        processes = processes_of(store)
        yield (
            f"200 partitions, 4 open, round {round}",
            f"{took:.0f} ms, recall {recall:.3f}, {len(processes)} processes, "
            f"{sum(each.num_fds() for each in processes)} descriptors, {private_megabytes(store):.0f} MB",
        )
    store.shutdown()


def graphs(folder):
    """Vectors that vary in few directions have many near neighbours, which makes the scan slow."""
    chance, rows = np.random.default_rng(0), 1_000_000
    vectors = chance.standard_normal((rows + 1001, 6), np.float32) @ chance.standard_normal(
        (6, 384), np.float32
    )
    vectors, used, unseen = np.split(vectors, [rows + 1, rows + 501])
    store = loaded(folder, vector_table(["x"] * len(vectors), vectors), partition_capacity=rows)
    truth = true_top(vectors, unseen)

    def figures():
        took = 1e3 * np.median(recall_seconds(store, unseen))
        found = []
        rate = len(unseen) / timed(lambda: found.extend(store.recall_many(vectors=unseen)))
        recall = recall_of([[hit.memory.id for hit in hits] for hits in found], truth)
        memory = private_megabytes(store)
        return f"{took:.2f} ms, {rate:,.0f} a second in batches, recall {recall:.3f}, {memory:,.0f} MB"

    yield "a million frozen rows, by the scan", figures()
    recall_seconds(store, np.tile(used, (10, 1)))
    began = time.monotonic()
    while not any(folder.glob("partitions/*/graph-*.hnsw")):
        assert time.monotonic() - began < 1800, "no graph was built"
        time.sleep(1)
    yield "building their graph", f"{time.monotonic() - began:.0f} s"
    time.sleep(10)  # it is calibrated after it is saved
    store.recall_many(vectors=used)
    yield "a million frozen rows, once the graph is built", figures()
    store.shutdown()


def main():
    cases = {case.__name__: case for case in (writes, rolls, tenants, partitions, graphs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=cases)
    for name in parser.parse_args().cases:
        with tempfile.TemporaryDirectory() as folder:
            for what, figure in cases[name](Path(folder)):
                print(f"| {what} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
