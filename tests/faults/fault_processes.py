"""All that the fault harness knows of a store's processes. It finds them through `status().actors`."""

import os
import random
from contextlib import contextmanager, suppress

import processes
import psutil

# In a host, all the actors die together.
ROLES = {"ray": ("backend", "reconciler", "partition", "router"), "local": ("router",)}


class Victim:
    """The process of a living actor in that role."""

    def __init__(self, role, store):
        self._process = None
        while not self._process:
            pids = [actor.pid for actor in store.status().actors if actor.role == role]
            assert os.getpid() not in pids, "the store runs in the harness's own process"
            with suppress(psutil.NoSuchProcess):
                self._process = psutil.Process(random.choice(pids)) if pids else None

    def kill(self):
        processes.kill([self._process])

    def is_gone(self):
        return not processes.lives(self._process)

    @contextmanager
    def stopped(self):
        try:
            with suppress(psutil.NoSuchProcess):
                self._process.suspend()
            yield
        finally:
            with suppress(psutil.NoSuchProcess):
                self._process.resume()
