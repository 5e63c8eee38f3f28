"""What the store needs from whatever runs its actors. An actor is an object of a plain class."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol


class Gone(Exception):
    """The actor has died or is stopping. The call may have run, so only repeat it if that is harmless."""


class Repairing(Gone):
    """The actor has found damage, and has told the router to start again. No other actor would do better."""


class Plan(NamedTuple):
    """How to start an actor. The class goes by name, so that only the actor imports it."""

    name: str  # unique. An actor and its replacement differ only after the last `/`
    kind: str  # module:class
    arguments: tuple[Any, ...]
    node: str  # where it runs
    folder: Path  # the store's folder
    router: str | None  # the actor that it dies with. None for a router, which takes many calls at once


class Reply(Protocol):
    """The answer to a request that has been sent."""

    def wait(self, timeout: float | None) -> bytes:
        """Raises `Gone`, or `TimeoutError`, after which one may wait again."""


class Endpoint(Protocol):
    """Where an actor takes requests. They and their answers are bytes; `calls.Actor` gives them types."""

    def send(self, request: bytes, urgent: bool) -> Reply:
        """An urgent request to a router never queues behind the others."""


class Worker(Endpoint, Protocol):
    """An actor, as the runtime that runs it sees it."""

    def serve(self, request: bytes, urgent: bool) -> bytes:
        """Sends a request and waits for the answer, with no deadline. It may run on the caller's thread."""

    def kill(self) -> None: ...


class Directory(Protocol):
    """Finds actors by name."""

    def find(self, name: str) -> Endpoint:
        """Raises `Gone` if there is none, now or at the first request."""


class Runtime(Protocol):
    """Starts, finds and ends actors."""

    @property
    def owns_process(self) -> bool:
        """False if the actors share the user's process, whose environment they must leave alone."""

    @property
    def idle_seconds(self) -> float:
        """How long a store that no one has open stays up."""

    def start(self, plan: Plan) -> Worker:
        """The living actor of that name, or a new one."""

    def find(self, name: str) -> Worker:
        """Raises `Gone` if there is none."""

    def await_killed(self) -> None:
        """Returns once the actors that were killed can write no more."""

    def retire(self, router: str) -> None:
        """Ends a router that has stopped, once it has answered the call that stopped it."""

    def this_node(self) -> str: ...

    def nodes_sharing(self, folder: Path) -> Sequence[str]:
        """For the router: its own node, then the others that see the folder that it holds."""
