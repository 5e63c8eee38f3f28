"""Work that needs no store, run on whichever node of the cluster has a CPU free."""

import pickle
from collections.abc import Callable
from typing import Any

import ray

from longhold.actors.runtime.calls import Call, pack
from longhold.actors.runtime.protocol import Gone
from longhold.actors.runtime.ray import placement
from longhold.actors.runtime.ray.runtime import RayReply, on_cluster
from longhold.actors.runtime.software import this_software
from longhold.domain.errors import Unavailable


def cluster_cpus() -> int:
    """The CPUs to spread work over. 0 on a single node, where the caller's own threads do better."""

    def count() -> int:
        return int(ray.cluster_resources().get("CPU", 0)) if len(placement.living_nodes()) > 1 else 0

    try:
        return on_cluster(count)
    except Gone:
        return 0


def spread[**P, T](function: Callable[P, T], *arguments: P.args, **_: P.kwargs) -> Call[T]:
    """Runs a function as a Ray task, again if its node is lost. After other failures it raises `Gone`."""
    return Call(RayReply(on_cluster(lambda: _task.remote(this_software(), pack(function, arguments)))))


def _run(software: str, request: bytes) -> bytes:
    if software != this_software():
        raise Unavailable(f"a node has {this_software()}")
    function, arguments = pickle.loads(request)
    return pack(True, function(*arguments))


_task: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_run)
