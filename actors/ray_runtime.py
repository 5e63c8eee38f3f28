"""Actors on Ray."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from longhold.actors import cluster_driver, clusters
from longhold.actors.runtime import Gone, Plan, Shell, pack, unpack_answer

_THREADS = 32
_URGENT = "urgent"
_LOOK_UP_SECONDS = 0.5  # a call to a cluster that has died would wait for ever
_NODE_SECONDS = 10.0
T = TypeVar("T")


class RayRuntime:
    join = staticmethod(clusters.join)
    is_joined = staticmethod(clusters.is_alive)
    hold = staticmethod(clusters.hold)

    def start(self, plan: Plan) -> "RayActor":
        options = {
            "name": plan.name,
            "namespace": clusters.NAMESPACE,
            "get_if_exists": True,
            "lifetime": "detached" if plan.leads else "non_detached",
            "scheduling_strategy": _on(plan.node or self.this_node()),
        }
        shell = _shell(plan.leads).options(**options)
        return RayActor(lambda: shell.remote(plan.kind, pack(*plan.arguments)))

    def find(self, name: str) -> "RayActor":
        return RayActor(lambda: ray.get_actor(name, clusters.NAMESPACE))

    def this_node(self) -> str:
        return str(
            _on_cluster(cluster_driver.current_node(), lambda: ray.get_runtime_context().get_node_id())
        )

    def nodes_seeing(self, file: Path, content: bytes | None = None) -> Sequence[str]:
        def ask_others() -> list[str]:
            others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
            look = ray.remote(num_cpus=0, max_retries=0)(_has_file)
            calls = {
                node: look.options(scheduling_strategy=_on(node)).remote(file, content) for node in others
            }
            seeing, deadline = [], time.monotonic() + _NODE_SECONDS
            for node, call in sorted(calls.items()):
                with suppress(RayError):
                    seeing += [node] if ray.get(call, timeout=max(deadline - time.monotonic(), 0.1)) else []
            return seeing

        here = self.this_node()
        return [here] * _has_file(file, content) + _on_cluster(cluster_driver.current_node(), ask_others)


class RayActor:
    def __init__(self, get_handle: Callable[[], Any]) -> None:
        self._node = cluster_driver.current_node()
        try:
            self._handle = _on_cluster(self._node, get_handle)
        except ValueError as error:  # there is none of that name
            raise Gone(str(error)) from None
        self._call = self._handle.call.remote

    def submit(self, method: str, *arguments: Any, urgent: bool = False) -> "RayCall":
        send, request = self._handle.urgent.remote if urgent else self._call, pack(method, arguments)
        return RayCall(self._node, _on_cluster(self._node, lambda: send(request)))

    def kill(self) -> None:
        with suppress(Gone, ValueError):
            _on_cluster(self._node, lambda: ray.kill(self._handle))


class RayCall(NamedTuple):
    node: Any
    reference: Any

    def result(self, timeout: float | None) -> Any:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while (answer := _on_cluster(self.node, lambda: self._wait(deadline))) is None:
            if time.monotonic() >= deadline:
                raise TimeoutError
        return unpack_answer(answer)

    def _wait(self, deadline: float) -> Any:
        try:
            return ray.get(self.reference, timeout=min(max(deadline - time.monotonic(), 0), _LOOK_UP_SECONDS))
        except GetTimeoutError:
            return None


def _on_cluster(node: Any, action: Callable[[], T]) -> T:
    with clusters.calling():
        if node is not cluster_driver.current_node() or not clusters.is_alive():
            raise Gone("the Ray cluster has ended")
        try:
            return action()
        except RayError as error:
            raise Gone(str(error)) from None


def _on(node: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=False)


def _has_file(file: Path, content: bytes | None) -> bool:
    try:
        return file.is_file() and content in (None, file.read_bytes())
    except OSError:
        return False


class LeadingShell(Shell):
    @ray.method(concurrency_group=_URGENT)  # type: ignore[call-overload, untyped-decorator, unused-ignore]
    def urgent(self, request: bytes) -> bytes:
        return self.call(request)


@cache
def _shell(leads: bool) -> Any:
    """Ray restarts none of them: a new one must go to a node that is alive and sees the folder."""
    threads = {"max_concurrency": _THREADS, "concurrency_groups": {_URGENT: _THREADS}} if leads else {}
    remote: Any = ray.remote
    return remote(num_cpus=0, enable_task_events=False, **threads)(LeadingShell if leads else Shell)
