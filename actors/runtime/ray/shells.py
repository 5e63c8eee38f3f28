"""The classes that Ray makes actors of. Each holds one of the store's plain objects."""

import pickle
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any

import ray

from longhold.actors.runtime.calls import BEAT_SECONDS, Actor, HeartbeatCalls
from longhold.actors.runtime.protocol import Gone
from longhold.actors.runtime.ray import metrics
from longhold.actors.runtime.ray.runtime import RayRuntime
from longhold.actors.runtime.tuning import tune_process

_THREADS = 32
_URGENT = "urgent"


class RayShell:
    """A Ray actor with one method, which passes requests on to the plain object inside it."""

    def __init__(self, kind: str, arguments: bytes, store: str, name: str, router: str | None) -> None:
        tune_process(has_many_threads=not router)
        self._shell = metrics.TimedShell(kind, pickle.loads(arguments), store)
        if router:
            threading.Thread(target=_beat, args=(name, router), daemon=True).start()
        else:
            metrics.publish_status(store, self._shell)

    def call(self, request: bytes) -> bytes:
        return self._shell.call(request)


class RouterShell(RayShell):
    """The router's shell. It takes many calls at once, and has other threads for urgent ones."""

    @ray.method(concurrency_group=_URGENT)  # type: ignore[call-overload, untyped-decorator, unused-ignore]
    def urgent(self, request: bytes) -> bytes:
        return self._shell.call(request)


@cache
def actor_class(is_router: bool) -> Any:
    """A shell as a Ray class. Ray must not restart one: only we know which nodes see the folder."""
    threads = {"max_concurrency": _THREADS, "concurrency_groups": {_URGENT: _THREADS}} if is_router else {}
    remote: Any = ray.remote
    return remote(num_cpus=0, enable_task_events=False, **threads)(RouterShell if is_router else RayShell)


def _beat(name: str, router: str) -> None:
    """Tells the router that this process runs, however busy its actor is."""
    with suppress(Gone):
        listener = Actor[HeartbeatCalls](RayRuntime().find(router))
        while True:
            with suppress(Gone):  # the router may not be serving yet
                listener.submit(HeartbeatCalls.heartbeat, name).result(None)
            time.sleep(BEAT_SECONDS)
