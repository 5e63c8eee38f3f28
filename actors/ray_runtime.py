"""Actors on Ray."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError

from longhold.actors import cluster_driver, cluster_hold, clusters, metrics, placement
from longhold.actors.malloc import tune_malloc
from longhold.actors.runtime import Gone, Plan, Shell, pack, unpack_answer
from longhold.domain.errors import Held

_THREADS = 32
_URGENT = "urgent"
_LOOK_UP_SECONDS = 0.5  # a call to a cluster that has died would wait for ever
T = TypeVar("T")


class RayRuntime:
    join = staticmethod(clusters.join)
    is_joined = staticmethod(clusters.is_alive)

    def hold(self, folder: Path) -> cluster_hold.Hold:
        try:
            return clusters.hold(folder)
        except Held:
            other, ours = cluster_hold.holder(folder), cluster_driver.current_cluster()
            if other and other.id == ours.id and other.node not in placement.living_nodes():
                raise Gone("a node that the cluster has lost still has its lock: end that node") from None
            raise

    def start(self, plan: Plan) -> "RayActor":
        options = {
            "name": plan.name,
            "namespace": clusters.NAMESPACE,
            "get_if_exists": True,
            "lifetime": "detached" if plan.leads else "non_detached",
            "scheduling_strategy": placement.on(plan.node),
        }
        shell = _shell(plan.leads).options(**options)
        store = os.fsencode(plan.folder).decode(errors="replace")
        return RayActor(lambda: shell.remote(plan.kind, pack(*plan.arguments), store))

    def find(self, name: str) -> "RayActor":
        return RayActor(lambda: ray.get_actor(name, clusters.NAMESPACE))

    def this_node(self) -> str:
        return on_cluster(cluster_driver.current_node(), placement.this_node)

    def router_node(self, folder: Path) -> str:
        return on_cluster(cluster_driver.current_node(), partial(placement.router_node, folder))

    def nodes_sharing(self, folder: Path) -> Sequence[str]:
        return on_cluster(cluster_driver.current_node(), partial(placement.nodes_sharing, folder))


class RayActor:
    def __init__(self, get_handle: Callable[[], Any]) -> None:
        self._node = cluster_driver.current_node()
        try:
            self._handle = on_cluster(self._node, get_handle)
        except ValueError as error:  # there is none of that name
            raise Gone(str(error)) from None
        self._call = self._handle.call.remote

    def submit(self, method: str, *arguments: Any, urgent: bool = False) -> "RayCall":
        send, request = self._handle.urgent.remote if urgent else self._call, pack(method, arguments)
        return RayCall(self._node, on_cluster(self._node, lambda: send(request)))

    def kill(self) -> None:
        with suppress(Gone, ValueError):
            on_cluster(self._node, lambda: ray.kill(self._handle))


class RayCall(NamedTuple):
    node: Any
    reference: Any

    def result(self, timeout: float | None) -> Any:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while (answer := on_cluster(self.node, lambda: self._wait(deadline))) is None:
            if time.monotonic() >= deadline:
                raise TimeoutError
        return unpack_answer(answer)

    def _wait(self, deadline: float) -> Any:
        try:
            return ray.get(self.reference, timeout=min(max(deadline - time.monotonic(), 0), _LOOK_UP_SECONDS))
        except GetTimeoutError:
            return None


def on_cluster(node: Any, action: Callable[[], T]) -> T:
    with clusters.calling():
        if node is not cluster_driver.current_node() or not clusters.is_alive():
            raise Gone("the Ray cluster has ended")
        try:
            return action()
        except RayError as error:
            raise Gone(str(error)) from None


class RayShell:
    """Ray wraps every method of an actor's class, so the shell stays outside it."""

    def __init__(self, kind: str, arguments: bytes, store: str) -> None:
        tune_malloc(has_many_threads=isinstance(self, LeadingShell))
        metered = metrics.are_collected()
        self._shell = metrics.TimedShell(kind, arguments, store) if metered else Shell(kind, arguments)

    def call(self, request: bytes) -> bytes:
        return self._shell.call(request)


class LeadingShell(RayShell):
    def __init__(self, kind: str, arguments: bytes, store: str) -> None:
        super().__init__(kind, arguments, store)
        if metrics.are_collected():
            metrics.publish_status(store, self._shell)

    @ray.method(concurrency_group=_URGENT)  # type: ignore[call-overload, untyped-decorator, unused-ignore]
    def urgent(self, request: bytes) -> bytes:
        return self._shell.call(request)


@cache
def _shell(leads: bool) -> Any:
    """Ray restarts none of them: a new one must go to a node that is alive and sees the folder."""
    threads = {"max_concurrency": _THREADS, "concurrency_groups": {_URGENT: _THREADS}} if leads else {}
    remote: Any = ray.remote
    return remote(num_cpus=0, enable_task_events=False, **threads)(LeadingShell if leads else RayShell)
