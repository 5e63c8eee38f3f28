"""One caller's long or large read does not hurt the others. No test here looks at a clock."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import longhold
from longhold.actors.client import reader
from longhold.actors.runtime.calls import Actor, Shell
from longhold.adapters.partition import selection, steps
from longhold.adapters.partition.indexing import postings

CONDITIONS = 300
SLOW = {"$or": [{"text": {"$contains": f"absent {n}"}} for n in range(CONDITIONS)] + [{"id": "7"}]}


@pytest.fixture
def filled(open_store, monkeypatch):
    """Each turn of a read is one step."""
    monkeypatch.setattr(steps, "TURN_SECONDS", 0)
    store, chance = open_store(), np.random.default_rng(0)
    store.remember_many(
        {"id": str(n), "text": f"note {n} of w{n % 7}", "vector": chance.normal(size=8)} for n in range(200)
    )
    return store


class Scans:
    """Counts the conditions that have been tested, and holds the first until it is let go."""

    def __init__(self, monkeypatch):
        self.count, self.began, self.go = 0, threading.Event(), threading.Event()
        monkeypatch.setattr(selection, "contains", self)

    def __call__(self, *arguments):
        self.began.set()
        assert self.go.wait(60)
        self.count += 1
        return postings.contains(*arguments)


@pytest.mark.parametrize("other", ["advance", "search"])
def test_a_write_or_a_read_overtakes_a_long_filter(filled, monkeypatch, other):
    scans, seen = Scans(monkeypatch), []
    send, run = Actor.send, Shell._run

    def sending(self, request):
        call = send(self, request)
        if request.method == other:
            scans.go.set()  # it is in the mailbox now
        return call

    def running(self, method, arguments):
        if method == other:
            seen.append(scans.count)
        return run(self, method, arguments)

    with ThreadPoolExecutor() as pool:
        counting = pool.submit(filled.count, SLOW)
        assert scans.began.wait(60)
        monkeypatch.setattr(Actor, "send", sending)
        monkeypatch.setattr(Shell, "_run", running)
        filled.remember("absent 299") if other == "advance" else filled.count()
        assert counting.result() == 1
    assert seen[0] == 1
    assert scans.count == CONDITIONS


def test_a_read_stops_once_its_caller_has_timed_out(filled, monkeypatch):
    scans = Scans(monkeypatch)
    with monkeypatch.context() as patch, pytest.raises(longhold.Unavailable):
        patch.setattr(filled._connection, "timeout", 0.2)
        filled.count(SLOW)
    scans.go.set()
    assert filled.count() == 200
    assert scans.count <= 1


READS = {
    "texts": lambda store: store.recall_many(["note w3", "w5", "note 7"] * 2, k=5),
    "vectors": lambda store: store.recall_many(vectors=np.eye(8), k=5),
    "many hits": lambda store: [store.recall("note w3", vector=np.ones(8), k=10_000)],
    "many namespaces": lambda store: [store.recall("note w3", namespace=[*map(str, range(99)), "default"])],
    "many words": lambda store: [store.recall(" ".join(f"w{n}" for n in range(600)), k=50)],
}


def ids(answers):
    return [[hit.memory.id for hit in hits] for hits in answers]


@pytest.mark.parametrize("kind", READS)
def test_a_long_recall_takes_turns_and_keeps_to_its_moment(filled, monkeypatch, kind):
    before, send, written = ids(READS[kind](filled)), Actor.send, []

    def writing_between(self, request):
        if request.method == "resume" and len(written) < 3:
            written.append(filled.forget(before[-1][len(written)]))
            filled.remember_many({"text": "note 7 w3 w5", "vector": np.eye(8)[7]} for _ in range(70))
        return send(self, request)

    monkeypatch.setattr(Actor, "send", writing_between)
    assert ids(READS[kind](filled)) == before
    assert written


@pytest.mark.parametrize("capacity", [1000, 16])
@pytest.mark.parametrize("kind", READS)
def test_a_large_answer_comes_in_pages(open_store, monkeypatch, kind, capacity):
    store, chance = open_store(partition_capacity=capacity), np.random.default_rng(0)
    store.remember_many(
        {"text": f"note {n} w{n % 7}" + " " * 20_000 + ".", "vector": chance.normal(size=8)}
        for n in range(40)
    )
    before, call, sizes = READS[kind](store), Shell.call, []

    def measuring(self, request):
        answer = call(self, request)
        sizes.append(len(answer) * (type(self.object).__name__ == "PartitionHost"))
        return answer

    monkeypatch.setattr(reader, "ANSWER_BYTES", 100_000, raising=False)
    monkeypatch.setattr(Shell, "call", measuring)
    after = READS[kind](store)
    assert [[hit.memory for hit in hits] for hits in after] == [[h.memory for h in hits] for hits in before]
    assert 0 < max(sizes) < 110_000


def test_a_filter_on_text_copies_few_bytes_at_once(store, monkeypatch):
    store.remember_many({"text": f"{n}" + " " * 1_000_000 + "."} for n in range(12))
    sizes = []
    monkeypatch.setattr(
        selection, "contains", lambda *given: sizes.append(len(given[1])) or postings.contains(*given)
    )
    assert store.count({"text": {"$contains": "1"}}) == 3
    assert max(sizes) < 6_000_000


@pytest.mark.parametrize("negated", [False, True])
def test_a_large_filter_is_unpacked_a_part_at_a_time(store, monkeypatch, negated):
    store.remember_many({"id": str(n), "text": "note"} for n in range(1500))
    odd = {"$or": [{"id": str(n)} for n in range(1, 3000, 2)]}
    where = {"$and": [odd] + [{"id": {"$ne": str(n)}} for n in range(700)]}
    run, loose = Shell._run, []

    def running(self, method, arguments):
        if method == "search":
            loose.append(repr(arguments[2].where).count("Terms("))
        return run(self, method, arguments)

    monkeypatch.setattr(Shell, "_run", running)
    assert store.count({"$not": where} if negated else where) == (1100 if negated else 400)
    assert max(loose) < 512


def test_a_recall_over_many_namespaces_is_that_over_those_with_memories(store):
    store.remember_many({"text": f"note w{n % 3} {n}", "namespace": str(n % 4 * 20)} for n in range(40))
    few, many = (store.recall("note w1", namespace=[*map(str, range(0, 80, step))]) for step in (20, 1))
    assert [hit.memory for hit in many] == [hit.memory for hit in few] != []


def test_contains_agrees_with_python():
    chance = np.random.default_rng(0)
    for _ in range(300):
        needle, *values = (bytes(chance.choice([97, 98], size).tolist()) for size in (5, 0, 4, 9, 30, 30))
        offsets, data = postings.Ragged.of(values)
        found = postings.contains(offsets, np.frombuffer(data, np.uint8), 1, np.frombuffer(needle, np.uint8))
        assert found.tolist() == [needle in value[1:] for value in values]
