"""The router's end of the socket. It passes each request to the actor that it names, on any runtime."""

import os
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from longhold.actors.runtime.calls import failure
from longhold.actors.runtime.local.sockets import Listener, peer_of
from longhold.actors.runtime.local.wire import ANSWER, LONGEST_GREETING, REQUEST, Greeting
from longhold.actors.runtime.protocol import Gone, Runtime, Worker
from longhold.adapters.forks import closed_in_child, no_fork

_ONE_WRITE_BYTES = 1 << 16
_RETRY_SECONDS = 0.1
_LOOK_MILLISECONDS = 5000  # not every system wakes a thread whose socket is closed
_answering: set[socket.socket] = set()


class Server:
    """Each connection has a thread, and one call at a time. The name "" stands for the router."""

    def __init__(self, folder: Path, runtime: Runtime, router: str, greeting: Callable[[], Greeting]) -> None:
        self._runtime, self._router, self._greeting = runtime, router, greeting
        self.listener = Listener(folder)
        self._lines: set[socket.socket] = set()
        self._is_closed = False
        self.listener.socket.setblocking(False)
        (arrivals := select.poll()).register(self.listener.socket, select.POLLIN)
        threading.Thread(target=self._accept, args=(arrivals,), name="longhold: socket", daemon=True).start()

    def close(self) -> None:
        """Takes no more calls. Those that are under way are still answered."""
        self._is_closed = True
        self.listener.close()
        for line in list(self._lines):
            with suppress(OSError):
                line.shutdown(socket.SHUT_RD)  # ends its thread, which may be waiting for a request

    def _accept(self, arrivals: select.poll) -> None:
        while not self._is_closed:
            if not arrivals.poll(_LOOK_MILLISECONDS) or self._is_closed:
                continue
            try:
                with no_fork:
                    line = closed_in_child(self.listener.socket.accept()[0])
                line.setblocking(True)  # whatever `socket.setdefaulttimeout` says
                threading.Thread(target=self._converse, args=(line,), daemon=True).start()
            except OSError, RuntimeError:  # out of descriptors or threads, for now
                time.sleep(_RETRY_SECONDS)

    def _converse(self, line: socket.socket) -> None:
        self._lines.add(line)
        # Not `makefile`, whose reference would keep the socket open in a forked child.
        with suppress(OSError, EOFError), line, open(line.fileno(), "rb", closefd=False) as reader:
            if not self._is_closed and peer_of(line).user == os.geteuid() and self._greet(line, reader):
                actors: dict[str, Worker] = {}
                while not self._is_closed:
                    self._answer(line, reader, actors)
        self._lines.discard(line)

    def _greet(self, line: socket.socket, reader: BinaryIO) -> bool:
        """Exchanges greetings. Returns whether the client has this version, and means this router."""
        theirs, ours = Greeting.parse(reader.readline(LONGEST_GREETING)), self._greeting()
        if not theirs.id:
            line.sendall(ours.as_line(), socket.MSG_NOSIGNAL)
        return theirs.is_understood and theirs.id in ("", ours.id)

    def _answer(self, line: socket.socket, reader: BinaryIO, actors: dict[str, Worker]) -> None:
        urgent, name_size, size = REQUEST.unpack(_read(reader, REQUEST.size))
        name, request = _read(reader, name_size).decode() or self._router, _read(reader, size)
        _answering.add(line)
        try:
            try:
                actor = actors.get(name) or actors.setdefault(name, self._runtime.find(name))
                answer = actor.serve(request, urgent)
            except Gone as error:
                actors.pop(name, None)
                answer = failure(error)
            header = ANSWER.pack(len(answer))
            for part in [header + answer] if len(answer) < _ONE_WRITE_BYTES else [header, answer]:
                line.sendall(part, socket.MSG_NOSIGNAL)
        finally:
            _answering.discard(line)


def await_answers(seconds: float) -> None:
    """Lets the calls that are under way be answered, before the process ends."""
    deadline = time.monotonic() + seconds
    while _answering and time.monotonic() < deadline:
        time.sleep(0.001)


def _read(reader: BinaryIO, size: int) -> bytes:
    if len(data := reader.read(size)) < size:
        raise EOFError
    return data
