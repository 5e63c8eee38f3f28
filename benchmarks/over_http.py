"""`longhold serve` beside Chroma's server: the same vectors, the same recall and the same clients.

make bench ARGS="over_http.py --rows 100000"
"""

import argparse
import json
import re
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import corpus
import httpx
import numpy as np
import psutil
from engines import ChromaServer, K, Longhold
from measuring import in_turns, print_table, recall_of, timed, true_top
from platformdirs import user_cache_path
from speed import Figure, latency, tune

QUERIES, CLIENTS, ROUNDS = 400, 16, 5


class Served:
    """A server's search, as one HTTP request that returns the texts and metadata."""

    def __init__(self, port, path, headers, body_of, ids_in, pids):
        self.port, self.path, self.body_of, self.ids_in = port, path, body_of, ids_in
        self.headers = {"Host": f"127.0.0.1:{port}", "Content-Type": "application/json", **headers}
        self.processes = [psutil.Process(pid) for pid in pids]

    def request(self, vector):
        body = json.dumps(self.body_of(vector.tolist()))
        lines = [f"{name}: {value}\r\n" for name, value in self.headers.items()]
        return (
            f"POST {self.path} HTTP/1.1\r\n{''.join(lines)}Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )

    def connect(self):
        """A function that sends a ready request. It is a bare socket, so that the time is the server's."""
        line = socket.create_connection(("127.0.0.1", self.port))
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def send(request):
            line.sendall(request)
            head, _, body = line.recv(1 << 16).partition(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head + body
            size = int(re.search(rb"content-length: (\d+)", head)[1])
            return body + line.recv(size - len(body), socket.MSG_WAITALL) if len(body) < size else body

        return send

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)


def start_longhold(stack, folder, data, runtime):
    engine = Longhold(folder)
    engine.open(None)
    engine.load(data.texts, data.vectors)
    engine.close()
    command = [
        Path(sys.executable).with_name("longhold"),
        "serve",
        "--store",
        folder,
        "--port",
        "0",
        "--json",
    ]
    server = stack.enter_context(subprocess.Popen(command + runtime, stdout=subprocess.PIPE))
    stack.callback(server.terminate)
    started = json.loads(server.stdout.readline())
    engine.open(None)
    stack.callback(engine.close)
    return Served(
        int(started["url"].rpartition(":")[2]),
        "/v1/recall",
        {"Authorization": f"Bearer {started['token']}"},
        lambda vector: {"vector": vector, "k": K},
        lambda reply: [hit["memory"]["id"] for hit in reply["hits"]],
        {server.pid, *(actor.pid for actor in engine.store.status().actors)},
    )


def start_chroma(stack, data, queries, truth):
    """Its index is kept for the next run."""
    engine = ChromaServer(user_cache_path("longhold") / "peers" / f"over-http-{len(data.texts)}")
    engine.open(None)
    stack.callback(engine.close)
    if engine.collection.count() != len(data.texts):
        engine.load(data.texts, data.vectors)
    tune(engine, queries, None, truth, False)
    collections = "/api/v2/tenants/default_tenant/databases/default_database/collections"
    return engine, Served(
        engine.port,
        f"{collections}/{engine.collection.id}/query",
        {},
        lambda vector: {"query_embeddings": [vector], "n_results": K},
        lambda reply: reply["ids"][0],
        [engine.server.pid],
    )


def under_load(servers, requests):
    """For each server, its median queries a second over the rounds, and its CPU time for a query."""
    lines = {name: [server.connect() for _ in range(CLIENTS)] for name, server in servers.items()}
    rates, before = {name: [] for name in servers}, {name: it.cpu_seconds() for name, it in servers.items()}
    shares = np.array_split(np.arange(4 * QUERIES) % QUERIES, CLIENTS)

    def client(own, send, share):
        for at in share:
            _send(send, own, at)

    with ThreadPoolExecutor(CLIENTS) as threads:
        for name in [*servers] * ROUNDS:
            clients = partial(threads.map, partial(client, requests[name]), lines[name], shares)
            rates[name].append(4 * QUERIES / timed(lambda start: list(start()), clients))
    return [
        (
            Figure(np.median(rates[name]), "a second"),
            Figure(1e3 * (server.cpu_seconds() - before[name]) / (4 * QUERIES * ROUNDS), "ms"),
        )
        for name, server in servers.items()
    ]


def _send(send, requests, at):
    return send(requests[at])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--runtime", choices=("local", "in-process"), help="by default, that of serve")
    options = parser.parse_args()
    data = corpus.load(options.rows)
    queries = data.query_vectors[:QUERIES]
    truth = true_top(data.vectors, queries)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "store"
        chroma, theirs = start_chroma(stack, data, queries, truth)
        ours = start_longhold(stack, folder, data, ["--runtime", options.runtime] if options.runtime else [])
        servers = {"Longhold": ours, "Chroma server": theirs}
        requests = {name: list(map(server.request, queries)) for name, server in servers.items()}
        bare = {name: partial(_send, server.connect(), requests[name]) for name, server in servers.items()}
        recalls = [
            recall_of([server.ids_in(json.loads(bare[name](at))) for at in range(QUERIES)], truth)
            for name, server in servers.items()
        ]
        rows = {
            "recall, bare socket, ms": map(
                latency, in_turns(bare, range(QUERIES)).values(), recalls, strict=True
            )
        }

        # Chroma's own client is built on httpx too.
        http = httpx.Client(base_url=f"http://127.0.0.1:{ours.port}", headers=ours.headers, trust_env=False)
        clients = {
            "Longhold": lambda vector: http.post(ours.path, json=ours.body_of(vector.tolist())).json()[
                "hits"
            ],
            "Chroma server": lambda vector: chroma.search(vector, None),
        }
        rows["recall, from Python, ms"] = map(latency, in_turns(clients, queries).values())
        rates, costs = zip(*under_load(servers, requests), strict=True)
        rows |= {f"queries a second, {CLIENTS} clients": rates, "the server's CPU for one, ms": costs}
    table = [(name, own, other, f"{own.times_better_than(other):.2f}") for name, (own, other) in rows.items()]
    print_table([f"{options.rows:,} memories", *servers, "Times better"], table)


if __name__ == "__main__":
    main()
