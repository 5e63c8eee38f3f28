"""An OpenAI-compatible embedding endpoint on loopback, which misbehaves when told to."""

import json
import threading
from base64 import b64encode
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import numpy as np


def vector_of(text, dimensions=32):
    """Texts that share words are close."""
    words = (np.random.default_rng(crc32(word.encode())) for word in text.lower().split() or [""])
    return sum(word.normal(size=dimensions) for word in words).astype("<f4")


class EmbeddingServer(ThreadingHTTPServer):
    """It always answers in reverse order. Each request takes the next of `faults`: a status, or a word."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.faults, self.requests, self.headers = deque(), [], []
        self.most_texts, self.redirect_to, self.stopping = 2048, "", threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def texts(self):
        return [text for request in self.requests for text in request["input"]]

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.headers.append(self.headers)
        fault, texts = server.faults.popleft() if server.faults else None, request["input"]
        sizes = [len(text.encode()) for text in texts]
        if len(texts) > server.most_texts or not 0 < min(sizes) <= max(sizes) <= 8192 or sum(sizes) > 300_000:
            fault = 400
        if isinstance(fault, int):
            said = f"no luck for {self.headers['Authorization']}"
            return self.answer(fault, {"error": {"message": said}})
        if fault == "hang":
            server.stopping.wait()
        if fault in ("hang", "drop"):
            return None
        if fault == "slow":
            server.stopping.wait(0.3)
        vectors = [vector_of(text, request.get("dimensions", 32)) for text in texts]
        data = [
            {"index": index, "embedding": b64encode(each).decode() if index % 2 else each.tolist()}
            for index, each in reversed(list(enumerate(vectors)))
        ]
        if fault == "short":
            del data[0]
        elif fault == "twice":
            data[0] = data[1]
        elif fault == "nan":
            data[-1]["embedding"][0] = float("nan")
        return self.answer(200, "<html>" if fault == "page" else {"data": data})

    def answer(self, status, body):
        content = json.dumps(body).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Retry-After-Ms", "10")
            self.send_header("Location", self.server.redirect_to)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
