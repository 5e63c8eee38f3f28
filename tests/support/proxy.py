"""A TCP proxy on loopback that stands for a slow link, or for an S3 that is busy."""

import socket
import threading
import time
from contextlib import suppress

from servers import HOST


class Proxy:
    """`rate` is the bytes a second in each direction, shared by all connections, or None for no limit.

    `answer` sees each piece that a client sends. If it returns bytes, those are the reply and the end.
    """

    def __init__(self, port, rate=None):
        self.rate, self.answer, self.received = rate, lambda sent: None, 0
        self._target = port
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = [self._listener]
        self._links = {True: threading.Lock(), False: threading.Lock()}

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def before(self, url):
        """The server's URL, by way of this proxy."""
        return url.replace(f"{HOST}:{self._target}", f"{HOST}:{self.port}")

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection((HOST, self._target))
                self._sockets += ends
                for end in ends:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for way in ((*ends, True), (*ends[::-1], False)):
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink, is_request):
        with suppress(OSError):
            while piece := source.recv(8192):
                if is_request and (reply := self.answer(piece)):
                    source.sendall(reply)
                    while source.recv(8192):
                        pass
                    break
                if rate := self.rate:
                    with self._links[is_request]:
                        time.sleep(len(piece) / rate)
                self.received += 0 if is_request else len(piece)
                sink.sendall(piece)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
