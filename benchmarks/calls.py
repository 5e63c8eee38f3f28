"""Every call at several sizes, with the store's memory and its time to open.

make bench ARGS="calls.py --rows 1000 100000 1000000"
"""

import argparse
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

import corpus
import numpy as np
from engines import vector_table
from measuring import median_ms, print_table, private_megabytes, seconds_to_come_back, timed, with_peak

import longhold

SAMPLE = 100
TENTH = {"metadata.group": {"$lt": 10}}


class FreeModel:
    """Takes no time, so that `reembed` shows the store's own."""

    name = "free"

    def embed(self, texts):
        return np.random.default_rng(len(texts)).standard_normal((len(texts), 384), np.float32)


def everyday_calls(store, data):
    ids, texts = (
        list(map(str, range(0, len(data.texts), len(data.texts) // SAMPLE))),
        data.query_texts[:SAMPLE],
    )
    command = [Path(sys.executable).with_name("longhold"), "recall", "--store", store.path]
    calls = {
        "recall, text in": (store.recall, texts),
        "get": (store.get, ids),
        "history": (store.history, ids),
        "inspect": (store.inspect, ids),
        "count, a tenth": (store.count, [TENTH] * SAMPLE),
        "browse, newest 20": (lambda _: list(store.browse(limit=20, newest_first=True)), ids),
        "namespaces": (lambda _: store.namespaces(), ids[:10]),
        "status": (lambda _: store.status(), ids[:10]),
        "remember, text in": (store.remember, texts),
        "update": (lambda id: store.update(id, importance=0.6), ids),
        "reinforce": (store.reinforce, ids),
        "forget": (store.forget, ids),
        "CLI recall": (
            lambda text: subprocess.run([*command, text], check=True, capture_output=True),
            texts[:3],
        ),
    }
    return {f"{name}, ms": median_ms(*call) for name, call in calls.items()}


def long_calls(calls, folder):
    figures = {}
    for name, call in calls.items():
        figures[f"{name}, s"], figures[f"{name}, MB added at the peak"] = with_peak(call, folder)
    return figures


def measure(data, folder):
    store, table = longhold.open(folder / "store"), vector_table(data.texts, data.vectors)
    store.count()
    figures = long_calls({"load and sync": lambda: (store.remember_many(table), store.sync())}, folder)
    store.recall(vector=data.query_vectors[0])
    figures["private memory after loading, MB"] = private_megabytes(store)
    store.shutdown()

    opened = []
    figures["open and first recall, s"] = timed(
        lambda: (
            opened.append(longhold.open(folder / "store")) or opened[0].recall(vector=data.query_vectors[0])
        )
    )
    [store] = opened
    figures |= everyday_calls(store, data)
    figures["private memory in use, MB"] = private_megabytes(store)
    kills = [seconds_to_come_back(store, query) for query in data.query_vectors[:3]]
    figures["after `kill -9`, to the first recall and write, s"] = np.median(kills)
    whole = {
        "browse all": lambda: deque(store.browse(), 0),
        "export_file": lambda: store.export_file(folder / "all.parquet"),
        "verify": store.verify,
        "forget_all, a tenth": lambda: store.forget_all(namespace="default", where=TENTH),
        "compact": store.compact,
        "shutdown": store.shutdown,
        "restore": lambda: longhold.restore(folder / "restored", f"parquet:{folder}/store/cold").shutdown(),
        "reembed": lambda: longhold.reembed(folder / "restored", FreeModel()).shutdown(),
    }
    return figures | long_calls(whole, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    columns = {}
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            columns[f"{rows:,}"] = measure(corpus.load(rows), Path(folder))
    names = next(iter(columns.values()))
    print_table(["", *columns], [[name, *(f"{own[name]:.4g}" for own in columns.values())] for name in names])


if __name__ == "__main__":
    main()
