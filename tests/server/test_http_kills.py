"""Writes under load, while the server and the store are killed, and a server that is asked to stop."""

import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count

import psutil
from processes import host_of, kill, wait_until
from serving import Server, without_embedder

import longhold


class Writers:
    """Each sends its write again, with the same key, until it is acknowledged."""

    def __init__(self, server):
        self.server, self.token = server, server.token
        self.acknowledged, self.retried, self.stop = [], set(), threading.Event()

    def send(self, name, arguments, key):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            with suppress(OSError, HTTPException):
                if (reply := self.server.post(name, arguments, self.token, key)).status != 503:
                    assert reply.status == 200, reply.body
                    return reply.json
            self.retried.add(key)
            time.sleep(0.02)
        raise TimeoutError(key)

    def write(self, writer):
        for number in count():
            key = f"{writer}.{number}"
            name, arguments = [
                ("remember", {"text": key}),
                ("remember_many", {"records": [{"text": f"{key}a"}, {"text": f"{key}b"}]}),
                ("reinforce", {"id": "counter"}),
                (
                    "remember_messages",
                    {"session": str(writer), "messages": [{"role": "user", "content": key}]},
                ),
            ][number % 4]
            self.acknowledged.append((name, arguments, key, self.send(name, arguments, key)))
            if self.stop.is_set():
                return

    def wait_for_more(self):
        goal = len(self.acknowledged) + 30
        wait_until(lambda: len(self.acknowledged) >= goal, 180, pause=0.002)


def test_no_acknowledged_write_is_lost_and_a_retried_one_is_stored_once(tmp_path):
    folder = without_embedder(tmp_path / "store")
    writers = Writers(Server(folder, "--runtime", "local"))
    try:
        writers.server.call("remember", id="counter", text="counter")
        with ThreadPoolExecutor(6) as threads:
            running = [threads.submit(writers.write, writer) for writer in range(6)]
            try:
                for victims in (["server"], ["store"], ["server", "store"]):
                    writers.wait_for_more()
                    processes = {
                        "server": psutil.Process(writers.server.process.pid),
                        "store": host_of(folder),
                    }
                    kill([processes[name] for name in victims])
                    if "server" in victims:
                        writers.server.process.wait()
                        writers.server = Server(folder, "--runtime", "local")
                        assert writers.server.token is None, "only a first start makes one"
                writers.wait_for_more()
            finally:
                writers.stop.set()
        assert [each.result() for each in running] and writers.retried
        for name, arguments, key, reply in writers.acknowledged[:30]:  # as if their replies had been lost
            assert writers.send(name, arguments, key) == reply

        with longhold.open(folder) as store:
            stored = {memory.id: memory for memory in store.browse()}
        reinforcements = Counter(name for name, *_ in writers.acknowledged)["reinforce"]
        assert stored.pop("counter").reinforcements == reinforcements
        expected = {}
        for name, arguments, key, reply in writers.acknowledged:
            if name != "reinforce":
                texts = [record["text"] for record in arguments.get("records", [{"text": key}])]
                expected |= zip(reply.get("ids") or [reply["id"]], texts, strict=True)
        assert {id: (memory.text, memory.version) for id, memory in stored.items()} == {
            id: (text, 1) for id, text in expected.items()
        }

        _check_that_sigterm_lets_it_finish(writers.server, writers.token)
    finally:
        writers.server.stop()


def _check_that_sigterm_lets_it_finish(server, token):
    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(server.address) != 0

    body = b'{"id": "last", "text": "accepted before the signal"}'
    line, status = server.begin("/v1/remember", len(body), token)
    with line:
        server.process.terminate()
        wait_until(is_closed)
        line.sendall(body)
        assert (status, line.recv(4096)[:12]) == (100, b"HTTP/1.1 200")
    assert server.process.wait(120) == 0
    with longhold.open(server.folder) as store:
        assert store.get("last")
