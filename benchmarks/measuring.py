"""What the speed benchmarks share."""

import time

import numpy as np
import psutil


def timed(function, *arguments, **options):
    """Seconds."""
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def median_ms(function, inputs):
    return 1e3 * np.median([timed(function, each) for each in inputs])


def in_turns(calls, inputs, rounds=4):
    """Each call's times for all inputs. They take turns, so that the machine's moods fall on all alike."""
    times = {name: [] for name in calls}
    for part in np.array_split(np.arange(len(inputs)), rounds):
        for name, call in calls.items():
            call(inputs[part[0] - 1])
            times[name] += [timed(call, inputs[at]) for at in part]
    return times


def true_top(vectors, queries, kept=None, k=10):
    """The ids of each query's nearest rows by cosine, among those that are `kept`."""
    rows = np.arange(len(vectors)) if kept is None else np.flatnonzero(kept)
    chosen = vectors if kept is None else vectors[rows]
    lengths, tops = np.sqrt(np.einsum("ij,ij->i", chosen, chosen)), []
    for start in range(0, len(queries), 50):
        scores = queries[start : start + 50] @ chosen.T / lengths
        tops += [set(map(str, rows[line.argpartition(-k)[-k:]])) for line in scores]
    return tops


def recall_of(found, truth):
    return float(
        np.mean([len(true.intersection(ids)) / len(true) for ids, true in zip(found, truth, strict=True)])
    )


def bare_ray_call():
    """The cheapest call that Ray has: bytes to a sync actor and back. The process must be on a cluster."""
    import ray

    @ray.remote(num_cpus=0, enable_task_events=False)
    class Echo:
        def call(self, data):
            return data

    actor = Echo.remote()
    ray.get(actor.call.remote(b""))
    return lambda *_: ray.get(actor.call.remote(b"x"))


def folder_megabytes(folder):
    return sum(file.stat().st_blocks for file in folder.rglob("*") if file.is_file()) * 512 / 1e6


def private_megabytes(store):
    """What its actors hold that the kernel cannot drop or share: mapped files are left out."""
    maps = (each for actor in store.status().actors for each in psutil.Process(actor.pid).memory_maps())
    return sum(each.anonymous for each in maps) / 1e6


def print_table(header, rows):
    """As Markdown."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
