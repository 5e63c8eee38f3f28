from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import stores
from processes import wait_until
from samples import add_secret
from traces import contents, fill, places_with, stored_bytes, texts

import longhold
from longhold.actors.router import maintenance
from longhold.adapters.storage.archive import Archive
from longhold.adapters.storage.log import Log


@pytest.mark.parametrize("capacity", [16, 1000])
def test_after_compaction_no_file_and_no_backend_has_a_trace(on_redis, redis, capacity):
    store = on_redis(partition_capacity=capacity)
    vector = add_secret(store)
    stores.put_away(store)
    assert {"redis", "memories.db", "cold", "partitions"} <= {
        place.split("/")[0] for place in places_with("zqsecret", store.path, redis)
    }
    store = on_redis()
    store.update("zqsecretid", importance=1)
    store.forget("zqsecretid")
    expected = contents(store)
    store.compact()
    assert places_with("zqsecret", store.path, redis) == []
    assert not any(vector in data for data in stored_bytes(store.path, redis).values())
    stores.crash(store)
    assert contents(on_redis()) == expected


def test_erasure_runs_by_itself(open_store, monkeypatch):
    monkeypatch.setattr(maintenance, "_ERASE_SECONDS", 0.2)
    store = open_store()
    add_secret(store)
    store.sync()
    store.forget("zqsecretid")
    wait_until(lambda: not places_with("zqsecret", store.path))


def test_a_backend_that_was_down_is_erased_when_it_returns(on_redis, redis, monkeypatch):
    monkeypatch.setattr(maintenance, "GRACE_SECONDS", 0)
    store = on_redis()
    add_secret(store)
    store.sync()
    redis.client().save()
    redis.kill()
    store.forget("zqsecretid")
    with pytest.raises(longhold.Unavailable, match="'hot' will be erased when it returns"):
        store.compact()
    assert places_with("zqsecret", store.path) == []
    stores.crash(store)
    redis.start()
    assert places_with("zqsecret", store.path, redis) == ["redis"]
    store = on_redis()
    assert store.get("zqsecretid") is None
    wait_until(lambda: not places_with("zqsecret", store.path, redis))


@pytest.mark.parametrize("step", [(Log, "trim"), (Archive, "erase")])
def test_an_erasure_that_is_cut_short_is_finished_later(open_store, monkeypatch, step):
    store = open_store(partition_capacity=16)
    add_secret(store)
    store.forget("zqsecretid")
    expected, real = contents(store), getattr(*step)

    def once_then_fail(*arguments):
        real(*arguments)
        raise OSError("cut short")

    with monkeypatch.context() as patch, pytest.raises(longhold.WriteFailed):
        patch.setattr(*step, once_then_fail)
        store.compact()
    stores.crash(store)
    store = open_store()
    assert contents(store) == expected
    store.compact()
    assert places_with("zqsecret", store.path) == []


def test_a_new_life_shows_nothing_of_the_old_one(store, open_store):
    store.remember("zqsecret", id="a")
    then = datetime.now(UTC)
    store.forget("a")
    store.remember("anew", id="a")
    for _ in range(2):
        assert [memory.text for memory in store.history("a")] == ["anew"]
        assert store.recall("zqsecret", as_of=then) == []
        store.compact()
        stores.crash(store)
        store = open_store()
    assert places_with("zqsecret", store.path) == []


def test_an_update_that_races_a_forget_never_brings_it_back(store):
    def update(id):
        with suppress(longhold.NotFound):
            store.update(id, text="back")

    ids = store.remember_many({"text": "a"} for _ in range(30))
    with ThreadPoolExecutor(8) as pool:
        for call in [pool.submit(act, id) for id in ids for act in (update, store.forget, update)]:
            call.result()
    assert texts(store) == {}


def test_forgetting_one_namespace_leaves_the_others(store):
    expected = fill(store)
    assert store.forget_all(namespace="other") == 8
    store.compact()
    assert contents(store) == {key: each for key, each in expected.items() if key[0] != "other"}


def test_compaction_empties_the_log_and_merges_cold_files(open_store):
    store = open_store(routing="write-through")
    fill(store)
    store.compact()
    assert sum(path.stat().st_size for path in store.path.glob("log/*")) == 0
    assert len(list(store.path.glob("cold/*.parquet"))) == 1
