"""Clients that write, edit, forget and read at random, and compare every answer with a plain dict."""

import random
import re
import threading
import time
from contextlib import suppress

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


class Worker(threading.Thread):
    """Repeats `step` until it is stopped or fails."""

    pause = 0.01

    def __init__(self):
        super().__init__(daemon=True)
        self.steps, self.failure, self._stopping = 0, None, threading.Event()

    def run(self):
        try:
            while not self._stopping.wait(self.pause):
                self.step()
                self.steps += 1
        except BaseException as error:
            self.failure = error

    def stop(self):
        self._stopping.set()
        self.join()

    def check(self):
        if self.failure:
            raise self.failure


class Client(Worker):
    """It has a namespace to itself, so each answer has one right value. It reads through a second handle."""

    def __init__(self, writer, reader, namespace, seed):
        super().__init__()
        self.expected = {}  # the texts of each memory's versions
        self.forgotten = set()
        self.writes, self.longest = 0, 0.0
        self._writer, self._reader, self._own = writer, reader, {"namespace": namespace}
        self._random = random.Random(f"{seed} {namespace}")

    def step(self):
        id = f"m{self._random.randrange(_IDS)}"
        writes = (self._remember, self._remember_many, self._update, self._forget)
        self._random.choices(writes, (4, 1, 4, 2))[0](id)
        self.writes += 1
        self._random.choice((self._get, self._history, self._recall, self._count))(id)

    def compare_all(self, store):
        shown = {memory.id: memory.text for memory in store.browse(**self._own)}
        assert shown == {id: texts[-1] for id, texts in self.expected.items()}
        for id, texts in self.expected.items():
            assert [memory.text for memory in store.history(id, **self._own)] == texts

    def _remember(self, id):
        record = self._record(id)
        self._call(self._writer.remember, **record)
        self.expected.setdefault(id, []).append(record["text"])

    def _remember_many(self, id):
        records = [self._record(each) for each in (id, f"{id}a", f"{id}b")]
        self._call(self._writer.remember_many, records)
        for record in records:
            self.expected.setdefault(record["id"], []).append(record["text"])

    def _update(self, id):
        record = self._record(id)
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
        assert ([memory.text] if memory else []) == self.expected.get(id, [])[-1:], id

    def _history(self, id):
        assert [each.text for each in self._call(self._reader.history, id)] == self.expected.get(id, []), id

    def _recall(self, id):
        hits = self._call(self._reader.recall, vector=[1, 1, 1], where={"id": id})
        assert [hit.memory.text for hit in hits] == self.expected.get(id, [])[-1:], id

    def _count(self, _):
        assert self._call(self._reader.count) == len(self.expected)

    def _record(self, id):
        draw = self._random
        vector = [draw.uniform(0.1, 1) for _ in range(3)]
        return {
            "id": id,
            "text": f"zq{draw.getrandbits(64):016x}",
            "tier": draw.choice(_TIERS),
            "vector": vector,
        }

    def _call(self, method, *arguments, **options):
        began = time.monotonic()
        try:
            return method(*arguments, **options, **self._own)
        finally:
            self.longest = max(self.longest, time.monotonic() - began)


class Compactor(Worker):
    """Keeps a compaction under way for much of the time, so that faults land inside one."""

    pause = 2.0

    def __init__(self, store):
        super().__init__()
        self._store = store

    def step(self):
        try:
            self._store.compact()
        except longhold.Unavailable as error:
            if "will be erased when it returns" not in str(error):
                raise
