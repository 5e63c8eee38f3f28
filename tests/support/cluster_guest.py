"""A program for the tests of Ray to steer. It loads Ray only if it is on a cluster."""

import multiprocessing
import os
import signal  # noqa: F401
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
from guests import serve

import longhold
from longhold.actors.client import cluster, connection  # noqa: F401
from longhold.actors.protocols import RouterCalls, router_name
from longhold.actors.runtime import software  # noqa: F401
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.protocol import Gone, Plan
from longhold.domain.history.commands import Remember
from longhold.domain.model.drafts import new_draft, to_events

folder = Path(sys.argv[1])
CAPACITY, ANCHORS = 100, 250
VECTORS = np.random.default_rng(0).normal(size=(ANCHORS, 8))


def ray():
    return import_module("ray")


def open_store(name, **options):
    return longhold.open(folder / name, embedder=None, **options)


def on(node, function, *arguments):
    """Runs a client on another node."""
    from longhold.actors.runtime.ray import placement

    cluster.join()
    task = ray().remote(function).options(scheduling_strategy=placement.on(node), num_cpus=0, max_retries=0)
    return ray().get(task.remote(*arguments))


def in_a_fork(function):
    """Its result, or its error's message."""

    def answer():
        try:
            answers.put(function())
        except Exception as error:
            answers.put(str(error))

    forks = multiprocessing.get_context("fork")
    answers, child = forks.SimpleQueue(), forks.Process(target=answer)
    child.start()
    child.join()
    assert child.exitcode == 0
    return answers.get()


def fill(store):
    store.remember_many({"text": "anchor", "id": f"a{n}", "vector": v} for n, v in enumerate(VECTORS))
    store.count()


def create(name):
    """Two frozen partitions and an active one."""
    with open_store(name, partition_capacity=CAPACITY, max_open_partitions=3) as store:
        fill(store)
        return places(store)


def look(name):
    """How many memories there are, where the actors run, and whether the folder is in sight."""
    with open_store(name) as store:
        return store.count(), places(store), (folder / name).exists()


def places(store):
    found = {}
    for actor in store.status().actors:
        found.setdefault(actor.role, []).append(actor.node)
    return found


def pid_of_router(store):
    return store.status().actors[0].pid


def pids_known_to_ray(store):
    """Ray's own word on where the actors that are named for this store run."""
    named = ray().util.list_named_actors(all_namespaces=True)
    handles = [ray().get_actor(**each) for each in named if each["name"].startswith(router_name(store.path))]
    return sorted(ray().get([each.__ray_call__.remote(lambda _: os.getpid()) for each in handles]))


class Listener:
    """Stands in for a router, and counts heartbeats in a file."""

    def __init__(self, path):
        self._path = path

    def heartbeat(self, _):
        with self._path.open("a") as file:
            file.write(".")

    def status(self):
        raise Gone("it has no store")

    def spin(self, beats):
        """As a member: stays busy until it has been heard so many times more."""
        before = len(self._path.read_text())
        while (heard := len(self._path.read_text()) - before) < beats:
            pass
        return min(heard, beats)


def beats_while_busy(beats):
    from longhold.actors.runtime.ray.runtime import RayRuntime

    runtime, path = RayRuntime(), folder / "beats"
    path.touch()
    workers = [
        runtime.start(Plan(name, "cluster_guest:Listener", (path,), runtime.this_node(), folder, router))
        for name, router in (("listener", None), ("busy", "listener"))
    ]
    try:
        return Actor(workers[1]).submit(Listener.spin, beats).result(100)
    finally:
        for worker in workers:
            worker.kill()


def send_straight_to_router(store, text):
    """A write that is not tried again elsewhere."""
    command = Remember(to_events([new_draft({"text": text}, "default", 1) for _ in range(3)]))
    return store._connection._store.router.submit(RouterCalls.write, 1, command, False)


class Traffic:
    """Two writers, and a reader whose every answer needs every partition."""

    def __init__(self, store, name=""):
        self._name = name
        self.store, self.acknowledged, self._stop = store, [], threading.Event()
        self._rounds = {"first": [], "second": [], "reader": []}
        self._pool = ThreadPoolExecutor()
        steps = {"first": self._write, "second": self._write, "reader": self._read}
        self._jobs = [self._pool.submit(self._repeat, name, step) for name, step in steps.items()]

    def has_gone_on(self, since):
        for job in self._jobs:
            if job.done():
                job.result()
        return all(sum(at > since for at in times) >= 5 for times in self._rounds.values())

    def stop(self):
        """What was lost, what is there twice, and the longest that anyone waited."""
        self._stop.set()
        for job in self._jobs:
            job.result()
        stored = {memory.id: memory.version for memory in self.store.browse(namespace="traffic")}
        return {
            "lost": sorted(set(self.acknowledged) - set(stored)),
            "twice": [id for id, version in stored.items() if version != 1],
            "written": len(self.acknowledged),
            "pause": max(float(np.diff(times).max()) for times in self._rounds.values()),
        }

    def _repeat(self, name, step):
        while not self._stop.wait(0.1):
            step(f"{self._name}{name}-{len(self._rounds[name])}")
            self._rounds[name].append(time.time())

    def _write(self, id):
        self.acknowledged.append(self.store.remember("traffic", id=id, namespace="traffic").id)

    def _read(self, _):
        written = len(self.acknowledged)
        assert self.store.count(namespace="traffic") >= written
        hits = self.store.recall(vector=VECTORS[0], k=ANCHORS)
        assert len({hit.memory.id for hit in hits}) == ANCHORS, "a partial answer"


def die_while_loading(progress):
    if "loading" in progress.task:
        os.kill(os.getpid(), 9)


def dataset(rows):
    import pyarrow as pa

    table = pa.table({"text": [f"note {n % (rows - 10)}" for n in range(rows)], "source": ["survey"] * rows})
    return import_module("ray.data").from_arrow([table.slice(0, rows // 2), table.slice(rows // 2)])


if __name__ == "__main__":
    serve(globals())
