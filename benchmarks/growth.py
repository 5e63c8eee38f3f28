"""What must not grow with the store: the bytes that one erasure writes. Also memory, and the time to open.

make bench ARGS="growth.py --rows 100000 1000000"

The texts are WordNet's glosses, used again as often as needed, and the vectors are random. Linux only.
"""

import argparse
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import corpus
import numpy as np
from engines import vector_table
from measuring import median_ms, print_table, private_megabytes, processes_of, timed

import longhold

DIMENSIONS = 384
ERASURES = 5
QUERIES = 200
SETTLING_SECONDS = 6  # for the store to give back the memory that it has freed


def written_megabytes(store):
    return sum(process.io_counters().write_bytes for process in processes_of(store)) / 1e6


def files_of(store):
    return {path: path.stat().st_size for path in store.path.glob("*/**/*") if path.is_file()}


def erasure(store, id):
    """Megabytes: all that the store's processes wrote, and the new files of each kind."""
    before, files = written_megabytes(store), files_of(store)
    store.forget(id)
    store.compact()
    new = {path: size / 1e6 for path, size in files_of(store).items() if path not in files}
    kinds = {"index": "index-*", "event files": "[0-9]*.arrow", "Parquet": "*.parquet"}
    return {"written to erase one memory, MB": written_megabytes(store) - before} | {
        f"of that, {kind}": sum(size for path, size in new.items() if path.match(pattern))
        for kind, pattern in kinds.items()
    }


def settled_megabytes(store):
    time.sleep(SETTLING_SECONDS)
    return private_megabytes(store)


def measure(rows, folder):
    chance, glosses = np.random.default_rng(0), corpus.glosses()
    vectors, queries = np.split(chance.standard_normal((rows + QUERIES, DIMENSIONS), np.float32), [rows])
    store = longhold.open(folder, embedder=None)
    store.remember_many(vector_table(list(islice(cycle(glosses), rows)), vectors))
    store.compact()
    store.recall(vector=queries[0])
    figures = {"private memory after loading, MB": settled_megabytes(store)}
    store.shutdown()

    began = time.perf_counter()
    store = longhold.open(folder, embedder=None)
    store.recall(vector=queries[0])
    figures["open and first recall, s"] = time.perf_counter() - began
    store.compact()
    figures["recall by vector, ms"] = median_ms(lambda query: store.recall(vector=query), queries)
    figures["recall by keywords, ms"] = median_ms(store.recall, glosses[:: len(glosses) // QUERIES])

    erasures = [erasure(store, str(row)) for row in chance.choice(rows, ERASURES, replace=False)]
    figures |= {name: np.mean([each[name] for each in erasures]) for name in erasures[0]}
    store.recall(vector=queries[0])
    figures["private memory after erasing, MB"] = settled_megabytes(store)
    figures["shutdown, s"] = timed(store.shutdown)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    columns = {}
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            columns[f"{rows:,}"] = measure(rows, Path(folder) / "store")
    names = next(iter(columns.values()))
    print_table(["", *columns], [[name, *(f"{own[name]:.4g}" for own in columns.values())] for name in names])


if __name__ == "__main__":
    main()
