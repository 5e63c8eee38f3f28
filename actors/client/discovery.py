"""Finds a store's router, or starts one on the runtime that was asked for.

The folder's lock alone decides who runs a store. A program that finds it taken is a client of the holder,
whatever the runtime of either.
"""

import atexit
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, get_args

from longhold.actors import host
from longhold.actors.client import cluster
from longhold.actors.protocols import RouterCalls, router_name
from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.hold import Notice, holder, lock_folder
from longhold.actors.runtime.local.link import Link
from longhold.actors.runtime.protocol import Directory, Gone
from longhold.actors.runtime.ray.presence import is_on_ray
from longhold.actors.runtime.software import this_software
from longhold.actors.runtime.threads import ThreadRuntime
from longhold.adapters.files import make_folder
from longhold.domain.errors import Held, LongholdError, WriteFailed

RuntimeName = Literal["local", "in-process", "ray"]
RUNTIMES: tuple[RuntimeName, ...] = get_args(RuntimeName)
IN_PROCESS_IDLE_SECONDS = 0  # the last `close` stops it
_PATIENCE_SECONDS = 5.0  # for a holder that cannot be used to let go
_START_SECONDS = 30.0  # for a holder to say who it is
_POLL_SECONDS = 0.01
_STOP_SECONDS = 30.0


class RunningStore(NamedTuple):
    """A store's router, and the way to its other actors."""

    router: Actor[RouterCalls]
    actors: Directory


in_process: dict[Path, ThreadRuntime] = {}  # the stores that this process runs
_can_run_actors = True


def _forget_parents_stores() -> None:
    """Their threads are gone, and have left locks and pools of the libraries behind in any state."""
    global _can_run_actors
    _can_run_actors = _can_run_actors and not in_process
    in_process.clear()


os.register_at_fork(after_in_child=_forget_parents_stores)


def find(folder: Path, runtime: RuntimeName | None, timeout: float) -> RunningStore:
    """Starts nothing. Raises `Gone` if no router can be reached."""
    if (threads := in_process.get(folder)) and not threads.retired.is_set():
        return RunningStore(Actor(threads.find(router_name(folder))), threads)
    if (
        runtime in (None, "ray")
        and is_on_ray()
        and (found := cluster.find_router(folder, holder(folder), False))
    ):
        return RunningStore(*found)
    return _through(Link(folder, timeout))


def find_or_start(folder: Path, runtime: RuntimeName | None, timeout: float, is_new: bool) -> RunningStore:
    """Only a new handle makes a missing folder. An idle holder of another runtime or version gives way."""
    runtime = runtime or ("ray" if is_on_ray(or_could_be=True) else "local")
    if runtime == "in-process" and not _can_run_actors:
        runtime = "local"
    advice = "close it there, or run this program on that machine or its Ray cluster"
    with _Waiting(folder, timeout, advice) as waiting:
        while True:
            notice, link = holder(folder), None
            if (threads := in_process.get(folder)) and not threads.retired.is_set():
                return find(folder, runtime, timeout)
            if runtime == "ray":
                cluster.join()
                if found := cluster.find_router(folder, notice, may_start=True):
                    return RunningStore(*found)
            if notice:
                with suppress(Gone):
                    link = Link(folder, timeout)
                is_wanted = link and runtime == "local" and link.greeting.is_understood
                if link and (is_wanted or not link.greeting.gives_way):
                    return _through(link)
            elif lock := _lock(folder, is_new):
                if runtime == "in-process":
                    in_process[folder] = threads = ThreadRuntime(IN_PROCESS_IDLE_SECONDS, owns_process=False)
                    return RunningStore(host.start_router(threads, folder, lock), threads)
                host.start_in_background(folder, lock, timeout)
                if not (link := Link(folder, timeout)).greeting.is_understood:
                    raise Held("Longhold's code has changed on disk since this program started: restart it")
                return _through(link)
            waiting.wait_for(notice, is_leaving=link is not None)


def take_folder(folder: Path) -> BinaryIO:
    """The folder's lock, for a host in the foreground. An idle holder gives way."""
    with _Waiting(folder, _START_SECONDS, "stop the programs that have it open, or shut it down") as waiting:
        while not (lock := _lock(folder, is_new=True)):
            is_leaving = False
            with suppress(Gone, TimeoutError):
                is_leaving = Link(folder, _PATIENCE_SECONDS).greeting.gives_way
            waiting.wait_for(holder(folder), is_leaving)
    return lock


class _Waiting:
    """Waits for a folder's holder, and asks it to let go."""

    def __init__(self, folder: Path, timeout: float, advice: str) -> None:
        self._folder, self._timeout, self._advice = folder, timeout, advice
        self._notice: Notice | None = None
        self._since, self._has_asked, self._is_leaving = time.monotonic(), False, False

    def __enter__(self) -> "_Waiting":
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_asked:
            (self._folder / "wanted").unlink(missing_ok=True)

    def wait_for(self, notice: Notice | None, is_leaving: bool) -> None:
        if notice != self._notice:
            self._notice, self._since, self._is_leaving = notice, time.monotonic(), False
        self._is_leaving |= is_leaving  # its socket goes before its notice
        patience = self._timeout if self._is_leaving else _PATIENCE_SECONDS if notice else _START_SECONDS
        if time.monotonic() - self._since > min(patience, max(self._timeout, _PATIENCE_SECONDS)):
            raise _refusal(self._folder, notice, self._advice)
        if notice:
            self._has_asked = True
            with suppress(OSError):
                (self._folder / "wanted").touch(0o600)  # again each time: another asker may have given up
        time.sleep(_POLL_SECONDS)


def _through(link: Link) -> RunningStore:
    if not link.greeting.is_understood:
        raise other_version(link.folder, link.greeting.software)
    return RunningStore(Actor(link.find("")), link)


def _lock(folder: Path, is_new: bool) -> BinaryIO | None:
    try:
        if is_new:
            make_folder(folder)
    except OSError as error:
        raise WriteFailed(f"cannot open a store in {folder}: {error}") from error
    return lock_folder(folder)


def other_version(folder: Path, theirs: str) -> Held:
    return Held(
        f"the store in {folder} is running on {theirs}, and this program on {this_software()}: "
        "use the same here, or shut the store down from a program that has its version"
    )


def _refusal(folder: Path, notice: Notice | None, advice: str) -> Held:
    if notice is None:
        return Held(f"the store in {folder} is locked by another process")
    if notice.software != this_software():
        return other_version(folder, notice.software)
    return Held(f"the store in {folder} is in use by process {notice.pid} on {notice.machine}: {advice}")


@atexit.register
def _stop_in_process() -> None:
    """For the sake of other programs that still have such a store open. They start a host."""
    for folder, threads in list(in_process.items()):
        with suppress(Gone, TimeoutError, LongholdError):
            router = Actor[RouterCalls](threads.find(router_name(folder)))
            router.submit(RouterCalls.stop).result(_STOP_SECONDS)
