"""Clients that write, edit, forget and read at random, and compare every answer with a plain dict."""

import random
import re
import threading
import time
from contextlib import suppress

import numpy as np
import traces

import longhold

ROUTING = [
    {"where": {"tier": "active_context"}, "strategy": "selective", "to": ["hot"]},
    {"where": {"tier": "archive"}, "strategy": "selective", "to": ["cold"]},
    {"where": {"tier": "identity_core"}, "strategy": "write-through"},
]
_IDS = 150
_TIERS = ("identity_core", "active_context", "long_term", "archive")


def random_record(draw, id):
    return {"id": id, "text": f"zq{draw.getrandbits(64):016x}", "tier": draw.choice(_TIERS)}


def texts_in(folder, redis=None):
    """The texts of random records that are in any file, or in Redis."""
    stored = b"".join(traces.stored_bytes(folder, redis).values())
    return {text.decode() for text in re.findall(rb"zq[0-9a-f]{16}", stored)}


class Model:
    """An embedder. Each generation gives a text another vector."""

    def __init__(self, generation):
        self.generation, self.name = generation, f"model {generation}"

    def embed(self, texts):
        draws = (random.Random(f"{self.name} {text}") for text in texts)
        return [[draw.uniform(0.1, 1) for _ in range(3 + self.generation % 2)] for draw in draws]

    def check(self, memory):
        [expected] = self.embed([memory.text])
        assert np.allclose(memory.vector, expected), f"{memory.id} has a vector that is not of {self.name}"


class Client:
    """It has a namespace to itself, so each answer has one right value. It reads through a second handle."""

    def __init__(self, namespace, seed):
        self.expected = {}  # the texts of each memory's versions
        self.forgotten = set()
        self.steps, self.longest = 0, 0.0
        self._own, self._random = {"namespace": namespace}, random.Random(f"{seed} {namespace}")
        self._failure, self._stopping = None, threading.Event()

    def start(self, writer, reader, model):
        """Repeats `step` on a thread, until it is stopped or fails."""
        self._writer, self._reader, self._model = writer, reader, model
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()
        self.check()

    def check(self):
        if self._failure:
            raise self._failure

    def step(self):
        id = f"m{self._random.randrange(_IDS)}"
        writes = (self._remember, self._remember_many, self._update, self._forget)
        self._random.choices(writes, (4, 1, 4, 2))[0](id)
        self._random.choice((self._get, self._history, self._recall, self._count))(id)

    def compare_all(self, store):
        shown = {memory.id: memory.text for memory in store.browse(**self._own)}
        assert shown == {id: texts[-1] for id, texts in self.expected.items()}
        for id, texts in self.expected.items():
            assert self._texts(store.history(id, **self._own)) == texts

    def _run(self):
        try:
            while not self._stopping.wait(0.01):
                self.step()
                self.steps += 1
        except BaseException as error:
            self._failure = error

    def _remember(self, id):
        record = random_record(self._random, id)
        self._call(self._writer.remember, **record)
        self.expected.setdefault(id, []).append(record["text"])

    def _remember_many(self, id):
        records = [random_record(self._random, each) for each in (id, f"{id}a", f"{id}b")]
        self._call(self._writer.remember_many, records)
        for record in records:
            self.expected.setdefault(record["id"], []).append(record["text"])

    def _update(self, id):
        record = random_record(self._random, id)
        if id in self.expected:
            self._call(self._writer.update, **record)
            self.expected[id].append(record["text"])
        else:
            with suppress(longhold.NotFound):
                self._call(self._writer.update, **record)
                raise AssertionError(f"{id} was updated, and does not exist")

    def _forget(self, id):
        assert self._call(self._writer.forget, id) == (id in self.expected), id
        self.forgotten.update(self.expected.pop(id, ()))

    def _get(self, id):
        memory = self._call(self._reader.get, id)
        assert self._texts([memory] if memory else []) == self.expected.get(id, [])[-1:], id

    def _history(self, id):
        assert self._texts(self._call(self._reader.history, id)) == self.expected.get(id, []), id

    def _recall(self, id):
        [vector] = self._model.embed([id])
        hits = self._call(self._reader.recall, vector=vector, where={"id": id})
        assert self._texts([hit.memory for hit in hits]) == self.expected.get(id, [])[-1:], id

    def _count(self, _):
        assert self._call(self._reader.count) == len(self.expected)

    def _texts(self, memories):
        for memory in memories:
            self._model.check(memory)
        return [memory.text for memory in memories]

    def _call(self, method, *arguments, **options):
        began = time.monotonic()
        try:
            return method(*arguments, **options, **self._own)
        finally:
            self.longest = max(self.longest, time.monotonic() - began)
