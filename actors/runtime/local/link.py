"""A client's end of the socket. Each call in flight has a connection of its own."""

import math
import os
import select
import signal
import socket
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from longhold.actors.runtime.local import sockets
from longhold.actors.runtime.local.wire import ANSWER, BACKGROUND_HOST, LONGEST_GREETING, REQUEST, Greeting
from longhold.actors.runtime.protocol import Gone
from longhold.adapters.forks import after_fork

_IDLE_CONNECTIONS = 32
_BUFFER_BYTES = 1 << 16
_LOOK_SECONDS = 0.5
_STOPPED_SECONDS = 5.0
Exchange = Generator[int, None, bytes]  # yields the event that it waits for


class Link:
    """The connections to one router. Once that has ended, every call raises `Gone`."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self.folder = folder
        self._idle: list[socket.socket] = []
        self._stopped_at: float | None = None
        after_fork(self, lambda link: link._idle.clear())
        line, self.greeting = self._meet(time.monotonic() + timeout)
        self._idle.append(line)

    def find(self, name: str) -> _Endpoint:
        return _Endpoint(self, name.encode())

    def __del__(self) -> None:
        for line in self._idle:
            line.close()

    def take(self) -> tuple[socket.socket, bytes]:
        """Returns a free connection, and the greeting to send first if it is new. It never waits."""
        with suppress(IndexError):
            return self._idle.pop(), b""
        return self._connect(), Greeting.ours(id=self.greeting.id).as_line()

    def put_back(self, line: socket.socket) -> None:
        self._stopped_at = None
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(line)
        else:
            line.close()

    def await_event(self, line: socket.socket, event: int, deadline: float) -> None:
        (poll := select.poll()).register(line, event)
        while not poll.poll(1000 * min(max(deadline - time.monotonic(), 0), _LOOK_SECONDS)):
            self._replace_if_stopped(sockets.peer_of(line).pid)
            if time.monotonic() >= deadline:
                raise TimeoutError

    def _connect(self) -> socket.socket:
        if line := sockets.connect(self.folder):
            return line
        raise Gone("no router listens on the store's socket")

    def _meet(self, deadline: float) -> tuple[socket.socket, Greeting]:
        line, greeting = self._connect(), b""
        try:
            line.sendall(Greeting.ours().as_line(), socket.MSG_NOSIGNAL)
            while not greeting.endswith(b"\n") and len(greeting) < LONGEST_GREETING:
                self.await_event(line, select.POLLIN, deadline)
                greeting += _received(line.recv(LONGEST_GREETING))
        except BaseException as error:
            line.close()
            if isinstance(error, ConnectionError):
                raise Gone(f"the store's router has ended: {error}") from None
            raise
        return line, Greeting.parse(greeting)

    def _replace_if_stopped(self, pid: int) -> None:
        """Kills a background host that stays stopped, as by SIGSTOP. It never kills any other process."""
        with suppress(OSError):
            process, now = Path(f"/proc/{pid}"), time.monotonic()
            is_stopped = (process / "stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
            self._stopped_at = since = (self._stopped_at or now) if is_stopped else None
            is_overdue = since and now - since > _STOPPED_SECONDS
            if is_overdue and BACKGROUND_HOST.encode() in (process / "cmdline").read_bytes().split(b"\0"):
                os.kill(pid, signal.SIGKILL)


class _Endpoint(NamedTuple):
    link: Link
    name: bytes

    def send(self, request: bytes, urgent: bool) -> _Reply:
        return _Reply(self.link, REQUEST.pack(urgent, len(self.name), len(request)) + self.name + request)


class _Reply:
    """A call in flight. If it is given up, its connection is closed, so no later call gets its answer."""

    _line: socket.socket | None = None

    def __init__(self, link: Link, message: bytes) -> None:
        self._link, self._answer = link, b""
        self._line, greeting = link.take()
        self._exchange = _exchange(self._line, greeting + message)
        self._step()

    def wait(self, timeout: float | None) -> bytes:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while self._line:
            self._link.await_event(self._line, self._event, deadline)
            self._step()
        return self._answer

    def __del__(self) -> None:
        if self._line:
            self._line.close()

    def _step(self) -> None:
        assert self._line
        try:
            self._event = next(self._exchange)
        except StopIteration as finished:
            line, self._line, self._answer = self._line, None, finished.value
            self._link.put_back(line)
        except OSError as error:
            raise Gone(f"the store's router has ended: {error}") from None


def _exchange(line: socket.socket, message: bytes) -> Exchange:
    """Sends a request and reads its answer. It yields in place of blocking, so many can be under way."""
    unsent = memoryview(message)
    while unsent := unsent[line.send(unsent, socket.MSG_NOSIGNAL) :]:
        yield select.POLLOUT
    start = b""
    while len(start) < ANSWER.size:
        yield select.POLLIN
        start += _received(line.recv(_BUFFER_BYTES))
    parts = [start[ANSWER.size :]]
    missing = ANSWER.unpack_from(start)[0] - len(parts[0])
    while missing:
        yield select.POLLIN
        parts.append(_received(line.recv(min(missing, _BUFFER_BYTES << 4))))
        missing -= len(parts[-1])
    return b"".join(parts)


def _received(data: bytes) -> bytes:
    if not data:
        raise ConnectionResetError("it closed the connection")
    return data
