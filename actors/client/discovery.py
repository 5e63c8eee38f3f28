"""Finds a store's router, or starts one on the runtime that was asked for.

The folder's lock alone decides who runs a store. A program that finds it taken is a client of the holder,
whatever the runtime of either.
"""

import atexit
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, get_args

from longhold.actors import host
from longhold.actors.client import cluster
from longhold.actors.client.takeover import Takeover, other_version
from longhold.actors.protocols import RouterCalls, router_name
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.hold import holder
from longhold.actors.runtime.local.link import Link
from longhold.actors.runtime.protocol import Directory, Gone
from longhold.actors.runtime.ray.presence import is_on_ray
from longhold.actors.runtime.threads import ThreadRuntime
from longhold.domain.errors import Held, LongholdError

RuntimeName = Literal["local", "in-process", "ray"]
RUNTIMES: tuple[RuntimeName, ...] = get_args(RuntimeName)
IN_PROCESS_IDLE_SECONDS = 0  # the last `close` stops it
_STOP_SECONDS = 30.0


class RunningStore(NamedTuple):
    """A store's router, and the way to its other actors."""

    router: Actor[RouterCalls]
    actors: Directory


in_process: dict[Path, ThreadRuntime] = {}  # the stores that this process runs
_can_run_actors = True


def _forget_parents_stores() -> None:
    """A child whose parent ran actors must use a host: their threads may have left libraries locked."""
    global _can_run_actors
    _can_run_actors = _can_run_actors and not in_process
    in_process.clear()


os.register_at_fork(after_in_child=_forget_parents_stores)


def find(folder: Path, runtime: RuntimeName | None, timeout: float) -> RunningStore:
    """Finds the router, and starts nothing. Raises `Gone` if none can be reached."""
    if found := _in_this_process(folder):
        return found
    on_ray = runtime in (None, "ray") and is_on_ray()
    if on_ray and (on_cluster := cluster.find_router(folder, holder(folder), may_start=False)):
        return RunningStore(*on_cluster)
    return _through(Link(folder, timeout))


def find_or_start(folder: Path, runtime: RuntimeName | None, timeout: float, is_new: bool) -> RunningStore:
    """Finds the router, or starts one. An idle router of another runtime or version is asked to leave.

    Only a handle that `is_new` makes a missing folder: an older one must not go on with an empty store.
    """
    runtime = runtime or ("ray" if is_on_ray(or_could_be=True) else "local")
    if runtime == "in-process" and not _can_run_actors:
        runtime = "local"
    advice = "close it there, or run this program on that machine or its Ray cluster"
    with Takeover(folder, timeout, advice) as takeover:
        while not (found := _in_this_process(folder)):
            notice, link = holder(folder), None
            if runtime == "ray":
                cluster.join()
                if on_cluster := cluster.find_router(folder, notice, may_start=True):
                    return RunningStore(*on_cluster)
            if notice:
                with suppress(Gone):
                    link = Link(folder, timeout)
                is_suitable = link and runtime == "local" and link.greeting.is_understood
                if link and (is_suitable or not link.greeting.gives_way):
                    return _through(link)
            elif lock := takeover.try_lock(may_create=is_new):
                is_in_process = runtime == "in-process"
                return _start_threads(folder, lock) if is_in_process else _start_host(folder, lock, timeout)
            takeover.wait_for(notice, is_leaving=link is not None)
    return found


def _in_this_process(folder: Path) -> RunningStore | None:
    if (threads := in_process.get(folder)) and not threads.retired.is_set():
        return RunningStore(Actor(threads.find(router_name(folder))), threads)
    return None


def _start_threads(folder: Path, lock: BinaryIO) -> RunningStore:
    in_process[folder] = threads = ThreadRuntime(IN_PROCESS_IDLE_SECONDS, owns_process=False)
    return RunningStore(host.start_router(threads, folder, lock), threads)


def _start_host(folder: Path, lock: BinaryIO, timeout: float) -> RunningStore:
    host.start_in_background(folder, lock, timeout)
    if not (link := Link(folder, timeout)).greeting.is_understood:
        raise Held("Longhold's code has changed on disk since this program started: restart it")
    return _through(link)


def _through(link: Link) -> RunningStore:
    if not link.greeting.is_understood:
        raise other_version(link.folder, link.greeting.software)
    return RunningStore(Actor(link.find("")), link)


@atexit.register
def _stop_in_process() -> None:
    """Stops this process's stores in order at exit. Other programs that have one open then start a host."""
    for folder, threads in list(in_process.items()):
        with suppress(Gone, TimeoutError, LongholdError):
            router = Actor[RouterCalls](threads.find(router_name(folder)))
            router.submit(RouterCalls.stop).result(_STOP_SECONDS)
