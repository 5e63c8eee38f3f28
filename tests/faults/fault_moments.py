"""Moments for a kill. Each is a block that begins while the store is in the middle of something."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from processes import wait_until

PATIENCE_SECONDS = 300
_OWN = {"namespace": "moments"}


@contextmanager
def writes(store, redis, capacity):
    """The clients never stop."""
    yield


@contextmanager
def a_roll(store, redis, capacity):
    """A batch that crosses into the next partition is on the log, and not yet acknowledged."""
    with ThreadPoolExecutor() as pool:
        while True:
            before, count = store.count(**_OWN), max(capacity - store.status().events % capacity + 1, 20)
            logged = _log_bytes(store)
            batch = pool.submit(store.remember_many, [{"text": "x" * 500}] * count, **_OWN)
            if catch(lambda goal=logged + 500 * count: _log_bytes(store) > goal, batch):
                break
            batch.result()
        yield
        ids = batch.result()
    assert store.count(**_OWN) == before + count
    assert len(store.history(ids[-1], **_OWN)) == 1


@contextmanager
def compaction(store, redis, capacity):
    """The store is rewriting its files without a forgotten memory, unasked."""
    store.forget(store.remember("to be erased", **_OWN).id, **_OWN)
    wait_until((store.path / "erasing").exists, PATIENCE_SECONDS, pause=0.001)
    yield


@contextmanager
def reconciliation(store, redis, capacity):
    """Redis was flushed, and has just been claimed to be filled again."""
    with redis.client() as client:
        wait_until(lambda: client.keys("*:events"), PATIENCE_SECONDS)
        client.flushall()
        wait_until(lambda: client.keys("*:lease"), PATIENCE_SECONDS, pause=0.0005)
    yield


ALL = writes, a_roll, compaction, reconciliation


def catch(condition, task):
    """Whether the condition came to hold before the task was done."""
    while not task.done():
        if condition():
            return not task.done()
        time.sleep(0.0002)
    return False


def _log_bytes(store):
    while True:
        with suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in store.path.glob("log/*.log"))
