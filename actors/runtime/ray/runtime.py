"""Starts, finds and calls actors on Ray."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, RayError

from longhold.actors.runtime.calls import pack
from longhold.actors.runtime.hold import idle_seconds
from longhold.actors.runtime.protocol import Gone, Plan
from longhold.actors.runtime.ray import placement
from longhold.actors.runtime.ray.presence import NAMESPACE, is_on_ray, listens
from longhold.adapters.forks import abandon, after_fork

_LOOK_UP_SECONDS = 0.5  # a call to a cluster that has died would wait for ever
_RETIRE_SECONDS = 0.2


class RayRuntime:
    """Each actor is a Ray actor, with a process of its own."""

    owns_process = True

    @property
    def idle_seconds(self) -> float:
        return idle_seconds()

    def start(self, plan: Plan) -> RayWorker:
        from longhold.actors.runtime.ray.shells import actor_class

        shell = actor_class(is_router=not plan.router).options(
            name=plan.name,
            namespace=NAMESPACE,
            get_if_exists=True,
            lifetime="non_detached" if plan.router else "detached",
            scheduling_strategy=placement.on(plan.node),
        )
        store = os.fsencode(plan.folder).decode(errors="replace")
        return RayWorker(
            lambda: shell.remote(plan.kind, pack(*plan.arguments), store, plan.name, plan.router)
        )

    def find(self, name: str) -> RayWorker:
        return RayWorker(lambda: ray.get_actor(name, NAMESPACE))

    def await_killed(self) -> None:
        """Returns at once, since Ray kills an actor's whole process."""

    def retire(self, router: str) -> None:
        def kill() -> None:
            with suppress(Gone):
                self.find(router).kill()

        threading.Timer(_RETIRE_SECONDS, kill).start()

    def this_node(self) -> str:
        return on_cluster(placement.this_node)

    def nodes_sharing(self, folder: Path) -> Sequence[str]:
        return on_cluster(partial(placement.nodes_sharing, folder))


class RayWorker:
    """A handle to a Ray actor. It is good until this process leaves the cluster."""

    def __init__(self, get_handle: Callable[[], Any]) -> None:
        try:
            self._handle = on_cluster(get_handle)
        except ValueError as error:  # there is none of that name
            raise Gone(str(error)) from None
        self._session, self._call = _session(), self._handle.call.remote
        after_fork(self, abandon)

    def send(self, request: bytes, urgent: bool) -> RayReply:
        send = self._handle.urgent.remote if urgent else self._call
        return RayReply(on_cluster(lambda: send(request), self._session), self._session)

    def serve(self, request: bytes, urgent: bool) -> bytes:
        return self.send(request, urgent).wait(None)

    def kill(self) -> None:
        with suppress(Gone, ValueError):
            on_cluster(lambda: ray.kill(self._handle), self._session)


class RayReply(NamedTuple):
    """The result of a Ray call or task."""

    reference: Any
    session: object = None

    def wait(self, timeout: float | None) -> bytes:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while (answer := on_cluster(lambda: self._wait(deadline), self.session)) is None:
            if time.monotonic() >= deadline:
                raise TimeoutError
            if not has_head():
                raise Gone("the Ray cluster has lost its head")
        return answer

    def _wait(self, deadline: float) -> bytes | None:
        with suppress(GetTimeoutError):
            seconds = min(max(deadline - time.monotonic(), 0), _LOOK_UP_SECONDS)
            answer: bytes = ray.get(self.reference, timeout=seconds)
            return answer
        return None


def on_cluster[T](action: Callable[[], T], session: object = None) -> T:
    """Makes a Ray call. Raises `Gone` if that fails, or if this process has left the cluster of `session`.

    It checks first, because off a cluster any Ray call would start one that listens on every interface.
    """
    try:
        if is_on_ray() and session in (None, _session()):
            return action()
    except RayError as error:
        raise Gone(str(error)) from None
    except Exception:
        if is_on_ray():  # else a `ray.shutdown()` has cut it short
            raise
    raise Gone("this process has left the Ray cluster")


def has_head() -> bool:
    """Whether the head node answers. Without it, Ray reports no deaths, and its calls wait for ever."""
    return listens(on_cluster(lambda: ray.get_runtime_context().gcs_address))


def _session() -> object:
    """Returns a value that changes with each `ray.init`."""
    context = ray.get_runtime_context()
    return context.get_node_id(), context.get_worker_id()
