"""What the speed benchmarks share."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np
import psutil

from longhold.actors.runtime.hold import holder
from longhold.actors.runtime.ray.presence import is_on_ray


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


def bare_call():
    """The cheapest call to another process: a byte over a Unix socket, and back."""
    ours, theirs = socket.socketpair()
    with theirs:
        echo = "import os\nwhile data := os.read(0, 1): os.write(0, data)"
        subprocess.Popen([sys.executable, "-c", echo], stdin=theirs)  # it ends with the socket

    def call(*_):
        ours.sendall(b"x")
        return ours.recv(1)

    call()
    return call


def bare_ray_call():
    """The cheapest call that Ray has: bytes to a sync actor and back."""
    if not is_on_ray():  # Ray would start a cluster that listens on every interface
        raise RuntimeError("a bare Ray call needs a cluster")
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


def processes_of(store):
    """Each once, however many actors it runs."""
    return [psutil.Process(pid) for pid in {actor.pid for actor in store.status().actors}]


def private_megabytes(store):
    """What its actors hold that the kernel cannot drop or share: mapped files are left out."""
    maps = (each for process in processes_of(store) for each in process.memory_maps())
    return sum(each.anonymous for each in maps) / 1e6


def seconds_to_come_back(store, vector):
    """From the host's death to the answers to a recall and a write."""
    hosts = processes_of(store)
    for host in hosts:
        host.kill()
    psutil.wait_procs(hosts, timeout=1)
    return timed(lambda: (store.recall(vector=vector), store.remember("back", namespace="other")))


def with_peak(call, folder):
    """Its seconds, and the most private MB that it added to this process and the hosts in a folder."""

    def megabytes():
        notices, total = (holder(each.parent) for each in folder.glob("*/holder")), 0
        for pid in {os.getpid(), *(notice.pid for notice in notices if notice and notice.pid)}:
            with suppress(psutil.Error):
                memory = psutil.Process(pid).memory_info()
                total += memory.rss - memory.shared
        return total / 1e6

    with ThreadPoolExecutor(1) as pool:
        samples, running = [megabytes()], pool.submit(timed, call)
        while not wait([running], 0.05).done:
            samples.append(megabytes())
    return running.result(), max(samples) - samples[0]


def print_table(header, rows):
    """As Markdown."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
