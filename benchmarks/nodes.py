"""Recall of the same rows against the number of partitions, and of the Ray nodes that they are spread over.

make bench ARGS="nodes.py --rows 100000 --partitions 1 2 4 8 16 --nodes 3"

The nodes share this machine's cores and talk over loopback. So it shows what fanning out costs, and not
what more machines would give.
"""

import argparse
import os
import tempfile
from pathlib import Path

import corpus
import numpy as np
from engines import vector_table
from local_cluster import LocalCluster
from measuring import bare_ray_call, median_ms, print_table, recall_of, timed, true_top

import longhold

QUERIES = 300


def fill(folder, data, partitions):
    capacity = len(data.texts) // partitions + 1  # the last one is active, and nearly full
    with longhold.open(
        folder, embedder=None, partition_capacity=capacity, max_open_partitions=max(partitions, 2)
    ) as store:
        store.remember_many(vector_table(data.texts, data.vectors))
        store.shutdown()


def measure(folder, data, truth):
    vectors, texts = data.query_vectors[:QUERIES], data.query_texts[:QUERIES]
    with longhold.open(folder) as store:
        found = [[hit.memory.id for hit in store.recall(vector=vector)] for vector in vectors]  # warms it too
        store.recall(texts[0], vector=vectors[0])
        times = 1e3 * np.array([timed(store.recall, vector=vector) for vector in vectors])
        hybrid = median_ms(lambda at: store.recall(texts[at], vector=vectors[at]), range(QUERIES))
        bare = median_ms(bare_ray_call(), range(QUERIES))
        status = store.status()
        store.shutdown()
    partitions = [each for each in status.actors if each.role == "partition"]
    used = {each.node for each in partitions if int(each.name) < len(status.partitions)}
    figures = np.median(times), np.percentile(times, 99), hybrid, bare
    return [
        len(status.partitions),
        len(used),
        *map("{:.2f}".format, figures),
        f"{recall_of(found, truth):.3f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--partitions", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    parser.add_argument("--nodes", type=int, default=3, help="from one up to this many")
    options = parser.parse_args()
    data = corpus.load(options.rows)
    truth, rows = true_top(data.vectors, data.query_vectors[:QUERIES]), []
    with tempfile.TemporaryDirectory() as scratch, LocalCluster() as cluster:
        os.environ.update(cluster.environment)
        folders = {count: Path(scratch, str(count)) for count in options.partitions}
        for count, folder in folders.items():
            fill(folder, data, count)
        for nodes in range(1, options.nodes + 1):
            cluster.add_nodes(nodes - len(cluster.nodes))
            rows += [[nodes, *measure(folder, data, truth)] for folder in folders.values()]
    print(f"{options.rows:,} rows. Times are medians in ms, but for the 99th percentile.\n")
    times = ["vector", "its p99", "text and vector", "bare Ray call"]
    print_table(["nodes", "partitions", "nodes with one", *times, "recall@10"], rows)


if __name__ == "__main__":
    main()
