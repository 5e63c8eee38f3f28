"""What a router has of a folder while it runs: the hold on it, and the socket in it."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from longhold.actors.protocols import router_name
from longhold.actors.runtime.hold import Hold, holder, lock_folder
from longhold.actors.runtime.local.server import Server
from longhold.actors.runtime.local.wire import Greeting
from longhold.actors.runtime.protocol import Gone, Runtime
from longhold.actors.runtime.threads import NODE
from longhold.domain.errors import Held, Unavailable
from longhold.domain.health import trace_of

_PATIENCE_SECONDS = 5.0  # for a predecessor that is dying
_POLL_SECONDS = 0.05


class Occupancy:
    """It takes the folder's lock, unless it is handed that."""

    def __init__(self, runtime: Runtime, folder: Path, lock: BinaryIO | None) -> None:
        self._runtime, self._folder = runtime, folder
        self.hold = Hold(folder, lock or _await_lock(folder), runtime.this_node())
        self._server: Server | None = None

    def listen(self, gives_way: Callable[[], bool], is_needed: bool, log: logging.Logger) -> None:
        """Only a host needs the socket. Without one, any other router just keeps other programs out."""

        def greeting() -> Greeting:
            return Greeting.ours(id=self.hold.notice.id, gives_way=gives_way())

        try:
            self._server = Server(self._folder, self._runtime, router_name(self._folder), greeting)
        except (OSError, Held) as error:
            if is_needed and isinstance(error, Held):
                raise
            if is_needed:
                advice = 'use a local disk, or runtime="in-process"'
                raise Unavailable(f"cannot make a socket in {self._folder}: {error} ({advice})") from error
            log.error("other programs cannot reach the store: %s", trace_of(error))

    def is_reachable(self) -> bool:
        """False if it had a socket, and someone has removed that."""
        return not self._server or self._server.listener.is_in_place()

    def stop_listening(self) -> None:
        if self._server:
            self._server.close()


def _await_lock(folder: Path) -> BinaryIO:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (lock := lock_folder(folder)):
        if time.monotonic() > deadline or ((other := holder(folder)) and other.node == NODE):
            raise Gone("another process has the folder's lock")
        time.sleep(_POLL_SECONDS)
    return lock
