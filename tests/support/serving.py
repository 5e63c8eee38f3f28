"""A real `longhold serve` on a free port, and calls to it."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import longhold
from longhold.http.tokens import Tokens


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def cause(self):
        return self.json["error"]["message"]


class Server:
    """`token` is the admin's, if this was the first start. `tokens` makes others."""

    def __init__(self, folder, *options):
        self.folder, self.tokens, self.log = folder, Tokens(folder), folder.with_name(f"{folder.name}.log")
        command = [
            Path(sys.executable).with_name("longhold"),
            "serve",
            "--store",
            folder,
            "--json",
            "--port",
            "0",
        ]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, stderr=log)
        with self.process.stdout as output:
            line = output.readline()
        assert line, self.log.read_text()
        self.url, self.token = json.loads(line)["url"], json.loads(line)["token"]
        self.address = urlsplit(self.url).hostname, urlsplit(self.url).port

    def request(self, method, path, body=None, token=..., headers=None):
        token = self.token if token is ... else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        connection = HTTPConnection(*self.address, timeout=120)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, name, arguments=None, token=..., key=None):
        headers = {"Idempotency-Key": key} if key else {}
        return self.request("POST", f"/v1/{name}", json.dumps(arguments or {}).encode(), token, headers)

    def call(self, name, /, token=..., key=None, **arguments):
        """The reply of a call that must work."""
        reply = self.post(name, arguments, token, key)
        assert reply.status == 200, reply.body
        return reply.json

    def begin(self, path, size, token=None):
        """A socket that has sent a call's head, and the status so far: 100 if it is accepted."""
        line = socket.create_connection(self.address, 120)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token or self.token}\r\n"
        line.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {size}\r\n\r\n".encode())
        return line, int(line.recv(4096).split()[1])

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)


def without_embedder(folder):
    """Makes a store there, which a server opens quickly."""
    longhold.open(folder, embedder=None, runtime="in-process").shutdown()
    return folder


@contextmanager
def serving(folder, *options):
    """The store runs in the server's process, unless it is open elsewhere already."""
    server = Server(folder, "--runtime", "in-process", *options)
    try:
        yield server
    finally:
        server.stop()
