"""A store on threads, between two power cuts. It says what it finds, and then writes until it is killed.

All that it does goes into a transcript on another disk, as lines of JSON.
"""

import json
import os
import random
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fault_clients import ROUTING, random_record

import longhold
from longhold.adapters.storage import log

CAPACITY = 400
_IDS = 100


def note(transcript, *line):
    with Path(transcript).open("ab", buffering=0) as file:
        file.write(json.dumps(line).encode() + b"\n")


class Work:
    def __init__(self, store, tell, seed):
        self._store, self._tell, self._random = store, tell, random.Random(seed)

    def write(self, namespace, count=None):
        """A batch or a forget. It is announced as pairs of an id and its new text, or None."""
        draw, own = self._random, {"namespace": namespace}
        ids = [f"m{draw.randrange(_IDS)}" for _ in range(count or draw.choice((1, 1, 3)))]
        if not count and draw.random() < 0.4:
            self._tell("writing", namespace, [(ids[0], None)])
            self._store.forget(ids[0], **own)
        else:
            records = [random_record(draw, id) | {"vector": [1, draw.random(), 1]} for id in ids]
            self._tell("writing", namespace, [(each["id"], each["text"]) for each in records])
            self._store.remember_many(records, **own)
        self._tell("acknowledged", namespace)
        time.sleep(0.005)

    def roll(self):
        """From a batch that crosses into the next partition, until the full one is in its file."""
        events = self._store.status().events
        last = (events // CAPACITY + 1) * CAPACITY
        with self._doing("a roll"):
            self.write("rolls", last - events + 1)
            while not any(self._store.path.glob(f"partitions/*/*-{last:012d}-*.arrow")):
                time.sleep(0.002)

    def compact(self):
        for _ in range(3):
            self.write("rolls")  # whose forgets reach many partitions
        with self._doing("compaction"):
            self._store.compact()

    @contextmanager
    def _doing(self, what):
        self._tell("began", what)
        yield
        self._tell("ended", what)


def main(folder, redis_url, transcript, moment, seed, *flags):
    tell = partial(note, transcript)
    threading.excepthook = lambda failure: tell("failed", "".join(traceback.format_exception(failure[1])))
    if "--unsynced-log" in flags:
        log._sync = lambda descriptor: None

    backends = {"hot": redis_url, "db": "sqlite:memories.db", "cold": "parquet:cold"}
    tell("began", "opening")
    store = longhold.open(
        folder,
        backends=backends,
        routing=ROUTING,
        embedder=None,
        partition_capacity=CAPACITY,
        timeout=300,
        runtime="in-process",
    )
    tell("ended", "opening")
    found = {
        namespace: {
            memory.id: [each.text for each in store.history(memory.id, namespace=namespace)]
            for memory in store.browse(namespace=namespace)
        }
        for namespace in store.namespaces()
    }
    store.sync()
    tell("found", found, store.verify().faults)

    def repeat(step):
        while True:
            step()

    one, two, aimed = (Work(store, tell, f"{seed} {n}") for n in range(3))
    steps = [partial(one.write, "one"), partial(two.write, "two")]
    for step in steps + {"a roll": [aimed.roll], "compaction": [aimed.compact]}.get(moment, []):
        threading.Thread(target=repeat, args=(step,), daemon=True).start()
    sys.stdin.read()  # so that it does not outlive its parent
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
