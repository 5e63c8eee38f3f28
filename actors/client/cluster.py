"""Joins a Ray cluster, and finds or starts a store's router there."""

import ipaddress
import os
import threading
from functools import partial
from pathlib import Path

from longhold.actors import launcher
from longhold.actors.protocols import RouterCalls, router_name, router_plan
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.hold import Notice
from longhold.actors.runtime.protocol import Directory, Gone
from longhold.actors.runtime.ray import driver
from longhold.actors.runtime.ray.presence import cluster_address, is_forked_from_ray, is_on_ray, listens
from longhold.domain.errors import Unavailable

_joining = threading.Lock()


def join() -> None:
    """Joins the cluster that the environment names, or else starts one that ends with this process."""
    with _joining:
        if is_forked_from_ray():
            raise Unavailable('Ray does not survive a fork: use the "local" runtime, or start with "spawn"')
        if is_on_ray():
            return
        if not (address := cluster_address()):
            return launcher.start_local()
        try:
            if ":" in address and not listens(address):  # Ray would try for minutes
                raise ConnectionError("nothing answers there")
            if _is_loopback(address):
                os.environ.setdefault(launcher.LOOPBACK_SWITCH, "0")
            driver.init(address)
        except Exception as error:
            raise Unavailable(f"cannot join the Ray cluster at {address}: {error}") from error


def find_router(
    folder: Path, holder: Notice | None, may_start: bool
) -> tuple[Actor[RouterCalls], Directory] | None:
    """Finds the router on this process's cluster, or starts it. None if the folder's holder is elsewhere."""
    from longhold.actors.runtime.ray import placement
    from longhold.actors.runtime.ray.runtime import RayRuntime, has_head, on_cluster

    if not has_head():
        raise Unavailable(f"the Ray cluster of the store in {folder} has lost its head")
    runtime = RayRuntime()
    is_alive = on_cluster(placement.all_nodes).get(holder.node) if holder else True
    if is_alive is None:
        return None
    if not is_alive:
        raise Gone("a node that the cluster has lost still has its lock: end that node")
    try:
        return Actor(runtime.find(router_name(folder))), runtime
    except Gone:
        if not may_start:
            raise
    node = on_cluster(partial(placement.router_node, folder))
    return Actor(runtime.start(router_plan(runtime, folder, node))), runtime


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
