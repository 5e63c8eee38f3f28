"""Longhold beside Chroma, LanceDB and zvec: one run, the same vectors, each tuned to the same recall.

make bench ARGS="speed.py --rows 100000 --chart docs/speed.svg"
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import corpus
import numpy as np
from engines import ENGINES, Longhold, group_of
from measuring import bare_call, folder_megabytes, in_turns, print_table, recall_of, timed, true_top
from platformdirs import user_cache_path

TARGET = 0.98
QUERIES, BATCH, WRITES = 400, 100, 200
FILTERS = {"vector recall": None, "with a 10% filter": 10, "with a 1% filter": 1}
LARGE = 500_000  # from here on a peer's index is kept for the next run, and so is not written to


class Figure(NamedTuple):
    value: float
    unit: str  # "ms" and "MB" are better low, and rates high
    p99: float | None = None
    recall: float | None = None

    def times_better_than(self, other):
        return other.value / self.value if self.unit in ("ms", "MB") else self.value / other.value

    def __str__(self):
        notes = [f"p99 {self.p99:.3g}"] if self.p99 else []
        notes += [f"recall {self.recall:.3f}"] if self.recall else []
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return value + (f" ({', '.join(notes)})" if notes else "")


def latency(seconds, recall=None):
    return Figure(1e3 * np.median(seconds), "ms", 1e3 * np.percentile(seconds, 99), recall)


def tune(engine, queries, below, truth, is_large):
    """Sets the cheapest effort that reaches the target, or else the most thorough. Returns its recall."""
    reached = []
    for effort in engine.efforts:
        if reached and (
            effort != "exact" or below is None or is_large
        ):  # a small filtered scan may be faster
            continue
        engine.set_effort(effort)
        found = []
        seconds = timed(lambda: found.extend(engine.search(query, below) for query in queries))  # noqa: B023
        if (recall := recall_of(found, truth)) >= TARGET:
            reached.append((seconds, recall, effort))
    _, recall, effort = min(reached, key=lambda each: each[0], default=(0, recall, effort))
    engine.set_effort(effort)
    print(f"{engine.name}, filter {below}: effort {effort}, recall {recall:.3f}", file=sys.stderr)
    return recall


def load(kind, data, scratch):
    rows = len(data.texts)
    is_kept = rows >= LARGE and kind is not Longhold
    folder = (user_cache_path("longhold") / "peers" / str(rows) if is_kept else scratch) / kind.__name__
    folder.parent.mkdir(parents=True, exist_ok=True)
    note, engine = folder.with_suffix(".json"), kind(folder)
    if folder.exists() and not note.exists():
        sys.exit(f"delete the unfinished index in {folder}")
    engine.open(data.vectors.shape[1])
    if note.exists():
        print(
            f"{engine.name}: the index and its load time are from an earlier run, in {folder}",
            file=sys.stderr,
        )
    else:
        note.write_text(json.dumps(timed(engine.load, data.texts, data.vectors)))
    os.sync()
    return engine, rows / json.loads(note.read_text())


def measure(engines, data):
    queries, rows, results = data.query_vectors[:QUERIES], len(data.texts), {}
    bare = bare_call()
    for case, below in reversed(FILTERS.items()):  # the unfiltered setting stays for the other cases
        truth = true_top(data.vectors, queries, None if below is None else group_of(np.arange(rows)) < below)
        recalls = {engine.name: tune(engine, queries, below, truth, rows >= LARGE) for engine in engines}
        calls = {engine.name: partial(engine.search, below=below) for engine in engines}
        times = in_turns({**calls, "bare": bare}, queries)
        print(f"{case}: a bare call took {latency(times.pop('bare'))} ms")
        results = {case: {name: latency(own, recalls[name]) for name, own in times.items()}, **results}

    hybrids = {each.name: lambda pair, each=each: each.hybrid(*pair) for each in engines if each.hybrid}
    times = in_turns(hybrids, list(zip(data.query_texts, queries, strict=False)))
    results["hybrid, vector given"] = {name: latency(own) for name, own in times.items()}

    times = in_turns({each.name: each.ask for each in engines if each.ask}, data.query_texts[:QUERIES])
    results["text in, embedding included"] = {name: latency(own) for name, own in times.items()}

    batches = np.split(data.query_vectors, len(data.query_vectors) // BATCH)
    times = in_turns({engine.name: engine.search_many for engine in engines}, batches)
    results[f"batches of {BATCH}"] = {
        name: Figure(BATCH / np.median(own), "queries/s") for name, own in times.items()
    }

    if rows < LARGE:
        ids = iter(range(rows, 2 * rows + 10 * WRITES))
        writes = {each.name: lambda pair, each=each: each.write(next(ids), *pair) for each in engines}
        times = in_turns(writes, list(zip(data.query_texts, queries[:WRITES], strict=False)))
        results["one write"] = {name: latency(own) for name, own in times.items()}
    return results


def report(results, names):
    rows = []
    for case, figures in results.items():
        ours = figures[Longhold.name]
        cells = [
            f"{figures[name]} **{ours.times_better_than(figures[name]):.2f}x**" if name in figures else ""
            for name in names[1:]
        ]
        rows.append([f"{case}, {ours.unit}", ours, *cells])
    print("\nBold: how many times better Longhold is. Under 1, it loses.\n")
    print_table(["", *names], rows)


def draw(results, names, path):
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 5.5), layout="constrained")
    height = 0.8 / (len(names) - 1)
    for place, name in enumerate(names[1:]):
        lines = [(line, row) for line, row in enumerate(results.values()) if name in row]
        ratios = np.array([row[Longhold.name].times_better_than(row[name]) for _, row in lines])
        bars = axes.barh(
            [line + height * (place + 0.5) - 0.4 for line, _ in lines], ratios - 1, height, left=1, label=name
        )
        axes.bar_label(bars, [f"{ratio:.2g}x" for ratio in ratios], fontsize=7, padding=2)
    axes.set(xscale="log", yticks=range(len(results)), yticklabels=list(results))
    axes.set_xlabel("times better that Longhold is (left of the line, it loses)")
    axes.axvline(1, color="black", linewidth=1)
    axes.margins(x=0.08)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--peers", nargs="*", choices=list(ENGINES)[1:], default=list(ENGINES)[1:])
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    options = parser.parse_args()
    os.environ.setdefault("LANCEDB_LOG", "error")
    data = corpus.load(options.rows)
    with ExitStack() as stack:
        scratch, engines, loads = Path(stack.enter_context(tempfile.TemporaryDirectory())), [], {}
        for name in ("longhold", *options.peers):
            engine, rate = load(ENGINES[name], data, scratch)
            stack.callback(engine.close)
            engines.append(engine)
            loads[engine.name] = Figure(rate, "rows/s")
        disk = {engine.name: Figure(folder_megabytes(engine.folder), "MB") for engine in engines}
        results = {**measure(engines, data), "bulk load until indexed": loads, "disk": disk}
    report(results, list(loads))
    if options.chart:
        draw(results, list(loads), options.chart)


if __name__ == "__main__":
    main()
