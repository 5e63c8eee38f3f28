"""The actors that a router starts. They die with it, and it replaces any that dies or stops first."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longhold.actors.protocols import BackendCalls, PartitionCalls, ReconcilerCalls
from longhold.actors.runtime.calls import BEAT_SECONDS, Actor, Call, ProcessCalls
from longhold.actors.runtime.protocol import Gone, Plan, Runtime, Worker
from longhold.domain.reports import ActorStatus

_NODES_SECONDS = 30.0
MISSED_BEATS = 10
_BEATS_TO_START = 300  # a new process may be slow to import its libraries


@dataclass(frozen=True)
class Role[A: ProcessCalls]:
    """A kind of actor, with the calls that it takes."""

    name: str
    kind: str  # module:class


BACKEND = Role[BackendCalls]("backend", "longhold.actors.backend:Follower")
PARTITION = Role[PartitionCalls]("partition", "longhold.actors.partition:PartitionHost")
RECONCILER = Role[ReconcilerCalls]("reconciler", "longhold.actors.reconciler:Reconciler")


@dataclass(frozen=True)
class Member[A: ProcessCalls]:
    """An actor that has been started."""

    address: str  # its name in the runtime, never used again
    actor: Actor[A]
    worker: Worker
    node: str
    pid: Call[int]


class Supervisor:
    """Keeps one actor for each role and name that is asked for."""

    def __init__(self, runtime: Runtime, router: str, folder: Path) -> None:
        self.runtime, self.router = runtime, router
        self._folder = folder
        self._members: dict[tuple[Role[Any], str], Member[Any]] = {}
        self._lock = threading.Lock()
        self._nodes: Sequence[str] = ()
        self._look_again_at = 0.0
        self._disbanded = False
        self._beats_left: dict[str, int] = {}  # by address: how many more it may miss
        self._watchdog: threading.Thread | None = None

    def member[A: ProcessCalls](self, role: Role[A], name: str, *arguments: Any) -> Member[A]:
        if member := self._members.get((role, name)):
            return member
        with self._lock:
            if self._disbanded:
                raise Gone("the store is stopping")
            if (role, name) not in self._members:
                address = f"{self.router}/{role.name}/{name}/{secrets.token_hex(4)}"
                plan = Plan(address, role.kind, arguments, self._next_node(role), self._folder, self.router)
                actor = Actor[A](worker := self.runtime.start(plan))
                self._beats_left[address] = _BEATS_TO_START
                self._members[role, name] = Member(
                    address, actor, worker, plan.node, actor.submit(ProcessCalls.pid)
                )
            return self._members[role, name]

    def running[A: ProcessCalls](self, role: Role[A]) -> dict[str, Member[A]]:
        return {name: member for (its_role, name), member in list(self._members.items()) if its_role == role}

    def dismiss(self, address: str) -> None:
        """Makes sure that it is dead. The next call for its role and name starts another."""
        with self._lock:
            for key, member in list(self._members.items()):
                if member.address == address:
                    del self._members[key], self._beats_left[address]
                    member.worker.kill()
                    self._look_again_at = 0.0  # its node may be what died

    def hear(self, address: str) -> None:
        """Takes a heartbeat. Actors on threads send none, and are not watched."""
        with self._lock:
            if not self._watchdog:  # only now, since a router that is still opening hears none
                self._watchdog = threading.Thread(target=self._dismiss_silent, daemon=True)
                self._watchdog.start()
            if address in self._beats_left:
                self._beats_left[address] = MISSED_BEATS

    def disband(self) -> None:
        self._disbanded = True
        with self._lock:
            members = list(self._members.values())
        for member in members:
            self.dismiss(member.address)

    def status(self, patience: float) -> list[ActorStatus]:
        found, deadline = [], time.monotonic() + patience
        for (role, name), member in list(self._members.items()):
            with suppress(Gone, TimeoutError):
                pid = member.pid.result(max(deadline - time.monotonic(), 0))
                found.append(ActorStatus(role.name, name, pid, member.node))
        return found

    def _dismiss_silent(self) -> None:
        """It counts beats and not seconds, so a pause of the router or of the whole machine harms no one."""
        while not self._disbanded:
            time.sleep(BEAT_SECONDS)
            with self._lock:
                self._beats_left = {address: left - 1 for address, left in self._beats_left.items()}
                silent = [address for address, left in self._beats_left.items() if left < 0]
            for address in silent:
                self.dismiss(address)

    def _next_node(self, role: Role[Any]) -> str:
        """Of the nodes that share the folder, the first with the fewest in this role."""
        if time.monotonic() >= self._look_again_at:
            self._nodes = self.runtime.nodes_sharing(self._folder)
            self._look_again_at = time.monotonic() + _NODES_SECONDS
        load = Counter(member.node for member in self.running(role).values())
        return min(self._nodes, key=load.__getitem__)
