"""An actor whose process is stopped is replaced, and one that is only busy is not."""

import threading

import psutil
from private_clusters import lives, wait_until

import longhold
from longhold.actors import runtime
from longhold.actors.router import supervisor
from longhold.adapters.partition.search import Search


def test_a_stopped_partition_is_ended_and_replaced(tmp_path):
    with longhold.open(tmp_path / "store", embedder=None, timeout=180) as store:
        store.remember("the zebra is striped")
        [stopped] = [psutil.Process(each.pid) for each in store.status().actors if each.role == "partition"]
        stopped.suspend()
        try:
            assert store.recall("zebra")[0].memory.text == "the zebra is striped"
            store.remember("a plain horse")
            assert store.count() == 2
            wait_until(lambda: not lives(stopped))  # or it could wake, and save an index with erased words
        finally:
            if lives(stopped):
                stopped.kill()


def test_a_busy_partition_goes_on_beating(open_store, monkeypatch):
    monkeypatch.setattr(runtime, "BEAT_SECONDS", 0.01)
    store, beats, hear = open_store(), threading.Semaphore(0), supervisor.Supervisor.hear
    store.remember("the zebra is striped")

    def hearing(self, address):
        if "/partition/" in address:
            beats.release()
        return hear(self, address)

    def count_slowly(_):
        monkeypatch.setattr(supervisor.Supervisor, "hear", hearing)
        return sum(beats.acquire(timeout=60) for _ in range(3))

    monkeypatch.setattr(Search, "count", count_slowly)
    assert store.count() == 3
