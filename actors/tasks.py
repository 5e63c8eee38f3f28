"""Work that needs no store, run on whichever node of the cluster has a CPU free."""

import pickle
from collections.abc import Callable
from typing import Any

import ray

from longhold.actors import cluster_driver, placement
from longhold.actors.cluster_notice import this_software
from longhold.actors.ray_runtime import RayCall, on_cluster
from longhold.actors.runtime import Call, Gone, pack
from longhold.domain.errors import Unavailable


def cluster_cpus() -> int:
    """0 unless the cluster has several nodes: on one, the caller's own threads do better."""

    def count() -> int:
        return int(ray.cluster_resources().get("CPU", 0)) if len(placement.living_nodes()) > 1 else 0

    try:
        return on_cluster(cluster_driver.current_node(), count)
    except Gone:
        return 0


def spread(function: Callable[..., Any], *arguments: Any) -> Call:
    """Ray runs it again if its node is lost. Any other failure makes the result raise `Gone`."""
    node, request = cluster_driver.current_node(), pack(function, arguments)
    return RayCall(node, on_cluster(node, lambda: _task.remote(this_software(), request)))


def _run(software: str, request: bytes) -> bytes:
    if software != this_software():
        raise Unavailable(f"a node has {this_software()}")
    function, arguments = pickle.loads(request)
    return pack(True, function(*arguments))


_task: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_run)
