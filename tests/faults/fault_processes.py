"""All that the fault harness knows of a store's processes. It finds them through `status().actors`."""

import os
import random
from contextlib import contextmanager, suppress

import private_clusters
import psutil

from longhold.actors import cluster_driver

ROLES = "backend", "reconciler", "partition", "router", "cluster"


@contextmanager
def apart(folder):
    """Stores that are opened in this block have processes of their own, which end with it."""
    os.environ["LONGHOLD_RUNTIME_DIR"] = str(folder)
    try:
        yield
    finally:
        cluster_driver.disconnect()
        private_clusters.kill_all(folder)


class Victims:
    """The process of a living actor in that role. For "cluster", all in the router's session."""

    def __init__(self, role, store):
        self._processes = []
        while not self._processes:
            actors = store.status().actors
            router = next(actor.pid for actor in actors if actor.role == "router")
            pids = [actor.pid for actor in actors if actor.role == role]
            with suppress(ProcessLookupError):
                session = os.getsid(router)
                assert session != os.getsid(0), "the store runs in the harness's own session"
                chosen = random.sample(pids, min(1, len(pids)))
                self._processes = [
                    each
                    for each in psutil.process_iter()
                    if (role == "cluster" or each.pid in chosen) and _lives_in(session, each)
                ]
        self.include_router = any(each.pid == router for each in self._processes)

    def kill(self):
        private_clusters.kill(self._processes)

    def are_gone(self):
        return not any(map(private_clusters.lives, self._processes))

    @contextmanager
    def stopped(self):
        try:
            self._signal(psutil.Process.suspend)
            yield
        finally:
            self._signal(psutil.Process.resume)

    def _signal(self, send):
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                send(process)


def _lives_in(session, process):
    with suppress(ProcessLookupError):
        return os.getsid(process.pid) == session and private_clusters.lives(process)
    return False
