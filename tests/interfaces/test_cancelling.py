"""A cancelled bulk call stops between two batches."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from longhold import aio, bulk, loading
from longhold import store as store_module
from longhold.actors.client.connection import Connection
from longhold.adapters.storage.settings_file import read_settings

RECORDS = [{"text": f"note {number}"} for number in range(30)]


@pytest.fixture
def cancel(monkeypatch):
    """Cancels a call inside a method. Returns what `look` gives then, and once its thread has ended."""
    for module, name in ((bulk, "BATCH_EVENTS"), (loading, "PART_ROWS")):
        monkeypatch.setattr(module, name, 10)
    monkeypatch.setattr(store_module, "_PAGE", 10)
    monkeypatch.setattr(aio, "_LAST_BATCH_SECONDS", 60, raising=False)
    pool = ThreadPoolExecutor(1)
    monkeypatch.setattr(aio, "_threads", lambda: pool)

    def cancel(call, owner, method, look):
        entered, released, real = threading.Event(), threading.Event(), getattr(owner, method)

        def held(*arguments, **options):
            entered.set()
            assert released.wait(60)
            return real(*arguments, **options)

        async def run():
            task = asyncio.create_task(call)
            assert await asyncio.to_thread(entered.wait, 60)
            task.cancel()
            asyncio.get_running_loop().call_later(0.05, released.set)
            with pytest.raises(asyncio.CancelledError):
                await task
            at_once = look()
            await asyncio.to_thread(pool.shutdown)
            return at_once, look()

        monkeypatch.setattr(owner, method, held)
        return asyncio.run(run())

    return cancel


class Model:
    name = "model"

    def embed(self, texts):
        return [[1.0, len(text)] for text in texts]


@pytest.mark.parametrize("name", ["remember_many", "import_file", "load"])
@pytest.mark.parametrize(
    ("owner", "method", "stored"), [(Connection, "write_counting", 10), (Model, "embed", 0)]
)
def test_nothing_lands_after_a_cancelled_write(open_store, cancel, tmp_path, name, owner, method, stored):
    store, file = open_store(embedder=Model()), tmp_path / "notes.json"
    file.write_text(json.dumps(RECORDS))
    call = getattr(aio.AsyncStore(store), name)(RECORDS if name == "remember_many" else file)
    assert cancel(call, owner, method, store.count) == (stored, stored)


def test_a_cancelled_forget_all_stops(store, cancel):
    store.remember_many(RECORDS)
    call = aio.AsyncStore(store).forget_all(namespace="default")
    assert cancel(call, Connection, "write", store.count) == (20, 20)


def test_a_cancelled_export_leaves_no_file(store, cancel, tmp_path):
    store.remember_many(RECORDS)
    (folder := tmp_path / "out").mkdir()
    call = aio.AsyncStore(store).export_file(folder / "all.jsonl")
    assert cancel(call, store._connection, "show", lambda: list(folder.iterdir()))[1] == []


def test_a_cancelled_reembed_keeps_the_old_model(store, cancel):
    store.remember_many(RECORDS)
    store.close()
    call = aio.reembed(store.path, Model())
    assert cancel(call, Model, "embed", lambda: read_settings(store.path).embedder) == (None, None)
