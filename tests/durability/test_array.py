"""Routing, attaching, detaching and converging."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import stores
from traces import contents, fill, is_whole, texts

import longhold

BY_TIER = [
    {"where": {"tier": "archive"}, "strategy": "selective", "to": ["cold"]},
    {"where": {"metadata.pinned": True}, "strategy": "write-through"},
    {"strategy": "selective", "to": ["db"]},
]


def test_reopening_with_default_settings_keeps_everything(store):
    store.remember_many({"text": f"note {n}"} for n in range(10))
    stores.put_away(store)
    with longhold.open(store.path) as again:
        assert again.count() == 10


def test_rules_choose_the_backends_by_tier_and_metadata(open_store):
    store = open_store(routing=BY_TIER)
    store.remember_many(
        [
            {"id": "old", "text": "a", "tier": "archive"},
            {"id": "pinned", "text": "b", "metadata": {"pinned": True}},
            {"id": "rest", "text": "c"},
        ]
    )
    store.sync()
    assert {id: store.inspect(id).versions for id in ("old", "pinned", "rest")} == {
        "old": {"db": None, "cold": 1},
        "pinned": {"db": 1, "cold": 1},
        "rest": {"db": 1, "cold": None},
    }


def test_a_memory_that_changes_tier_moves_with_its_history(open_store, tmp_path):
    store = open_store(routing=BY_TIER)
    store.remember("first", id="a")
    store.update("a", tier="archive")
    store.sync()
    assert store.inspect("a").versions == {"db": None, "cold": 2}
    with longhold.restore(tmp_path / "copy", f"parquet:{store.path}/cold") as copy:
        assert [memory.tier for memory in copy.history("a")] == ["long_term", "archive"]


def test_converge_copies_everything_however_often_the_store_has_settled(open_store):
    store = open_store(routing=BY_TIER)
    fill(store)
    for _ in range(3):
        store.sync()
    assert not is_whole(store)
    store.converge()
    assert is_whole(store)


def test_converge_notices_a_file_that_cold_storage_has_just_lost(store, tmp_path):
    expected = fill(store)
    store.sync()
    next(store.path.glob("cold/*.parquet")).unlink()
    store.converge()
    with longhold.restore(tmp_path / "copy", f"parquet:{store.path}/cold") as copy:
        assert contents(copy) == expected


def test_convergence_survives_a_restart_and_ends_when_told(open_store):
    store = open_store(routing=BY_TIER)
    store.converge()
    stores.crash(store)
    store = open_store()
    store.remember("a", id="a")
    store.sync()
    assert store.status().converging and store.inspect("a").versions == {"db": 1, "cold": 1}
    store.converge(False)
    store.sync()
    assert store.inspect("a").versions == {"db": 1, "cold": None}


def test_after_shutdown_under_a_writer_cold_storage_alone_is_the_whole_store(on_redis, tmp_path):
    routing = [{"where": {"tier": "active_context"}, "strategy": "selective", "to": ["hot"]}, *BY_TIER]
    store, other = on_redis(routing=routing, partition_capacity=32), on_redis()
    expected, superseded = fill(store), store.history("m5")
    acknowledged, writing = {}, threading.Event()

    def write():
        with pytest.raises(longhold.Closed):
            while True:
                memory = other.remember("live", namespace="live", tier="active_context")
                acknowledged[memory.id] = memory.text
                writing.set()

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        assert writing.wait(60)
        store.converge()
        store.shutdown()
        writer.result()
    (store.path / "cold").rename(tmp_path / "cold")
    shutil.rmtree(store.path)
    with longhold.restore(tmp_path / "copy", f"parquet:{tmp_path}/cold") as copy:
        assert {key: each for key, each in contents(copy).items() if key[0] != "live"} == expected
        assert texts(copy, namespace="live") == acknowledged
        assert [each.superseded_by for each in copy.history("m5")] == [
            each.superseded_by for each in superseded
        ]


def test_shutdown_raises_and_stays_up_while_a_backend_is_down(on_redis, redis):
    store = on_redis()
    redis.kill()
    with pytest.raises(longhold.Unavailable, match="'hot'"):
        store.shutdown()
    store.remember("still up", id="a")
    assert texts(store) == {"a": "still up"}


def test_attach_fills_a_backend_and_it_is_there_at_the_next_open(store, open_store, tmp_path):
    expected = fill(store)
    store.attach("spare", f"sqlite:{tmp_path}/spare.db")
    stores.crash(store)
    with longhold.restore(tmp_path / "copy", f"sqlite:{tmp_path}/spare.db") as copy:
        assert contents(copy) == expected
    assert list(open_store().status().backends) == ["db", "cold", "spare"]


def test_a_name_can_be_attached_again_at_another_url(store, tmp_path):
    store.remember("a", id="a")
    for name in ("one", "two"):
        store.attach("spare", f"sqlite:{tmp_path}/{name}.db")
        assert store.inspect("a").versions["spare"] == 1 and (tmp_path / f"{name}.db").exists()
        store.detach("spare")
    assert {actor.name for actor in store.status().actors if actor.role == "backend"} == {"db", "cold"}


def test_detach_is_refused_while_it_holds_the_last_copy(open_store):
    store = open_store(routing=BY_TIER)
    expected = fill(store)
    with pytest.raises(longhold.Unavailable, match="converge"):
        store.detach("db")
    store.converge()
    store.detach("db")
    with pytest.raises(longhold.InvalidInput, match="only one"):
        store.detach("cold")
    assert contents(store) == expected


def test_a_backend_that_another_store_writes_is_refused(store, open_store):
    store.remember("mine", id="a")
    other = open_store("other")
    with pytest.raises(longhold.Held):
        other.attach("theirs", f"sqlite:{store.path}/memories.db")
    stores.put_away(store)
    with pytest.raises(longhold.Held, match="restore"):
        open_store("third", backends={"db": f"sqlite:{store.path}/memories.db"})
    assert (texts(other), texts(open_store())) == ({}, {"a": "mine"})


def test_concurrent_updates_all_count(store):
    store.remember("a", id="a")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.update("a", metadata={f"k{n}": n}), range(40)))
    assert store.get("a").metadata == {f"k{n}": n for n in range(40)}
