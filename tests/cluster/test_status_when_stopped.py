"""`status()` while an actor's process is stopped, on real Ray."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from private_clusters import wait_until

import longhold
from longhold.actors.client import connection

WRITERS = 40  # more than the router has threads


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with longhold.open(tmp_path_factory.mktemp("stopped") / "store", embedder=None, timeout=600) as store:
        store.remember("a")
        yield store


def pids(store, role):
    return [actor.pid for actor in store.status().actors if actor.role == role]


@contextmanager
def stopped(store, role):
    wait_until(lambda: pids(store, role))
    process = psutil.Process(pids(store, role)[0])
    process.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


@pytest.mark.parametrize("role", ["partition", "backend", "reconciler"])
def test_status_answers_while_writes_wait_for_a_stopped_actor(store, role):
    before = store.count()
    with ThreadPoolExecutor(WRITERS + 1) as pool, stopped(store, role):
        writes = [pool.submit(store.remember, "b") for _ in range(WRITERS)]
        wait_until(lambda: all(write.running() or write.done() for write in writes))
        for _ in range(2):
            assert pool.submit(store.status).result(60).events >= before
    assert store.count() == before + len([write.result() for write in writes])


def test_status_says_that_a_stopped_router_does_not_answer(store, monkeypatch):
    with ThreadPoolExecutor(1) as pool, stopped(store, "router"), monkeypatch.context() as patch:
        patch.setattr(connection, "_PROMPT_SECONDS", 0.5, raising=False)
        with pytest.raises(longhold.Unavailable, match="did not answer"):
            pool.submit(store.status).result(60)
    assert store.status().events
