"""A store's history goes two ways: a backup is put back, or a copy is edited apart."""

import shutil

import pytest
import stores
from processes import wait_until
from traces import contents, places_with, texts

import longhold

HOT_ONLY = [{"where": {"id": "added"}, "strategy": "selective", "to": ["hot"]},
            {"where": {"id": "elsewhere"}, "strategy": "selective", "to": ["db"]}]  # fmt: skip


def back_up(store, name):
    store.remember_many({"id": id, "text": f"zq{id}"} for id in ("edited", "forgotten", "kept"))
    stores.put_away(store)
    return shutil.copytree(store.path, store.path.with_name(name))


def put_back(backup, store):
    shutil.rmtree(store.path)
    shutil.copytree(backup, store.path)


def go_on(store):
    store.update("edited", text="later")
    store.forget("forgotten")
    store.remember("added", id="added")


LATER = {"edited": "later", "kept": "zqkept", "added": "added"}


@pytest.mark.parametrize("erased", [False, True])
@pytest.mark.parametrize("routing", [None, HOT_ONLY])
def test_a_folder_put_back_learns_from_redis_what_happened_since(on_redis, redis, routing, erased):
    backup = back_up(on_redis(routing=routing), "backup")
    store = on_redis()
    store.remember("leaves a hole in a selective Redis", id="elsewhere", namespace="other")
    go_on(store)
    store.compact() if erased else store.sync()
    stores.crash(store)
    put_back(backup, store)
    store = on_redis()
    assert (texts(store), store.conflicts()) == (LATER, [])
    assert [memory.text for memory in store.history("edited")] == ["zqedited", "later"]
    store.compact()
    assert places_with("zqforgotten", store.path, redis) == []
    assert store.verify().ok


def test_a_folder_put_back_under_an_open_handle(on_redis):
    backup = back_up(on_redis(), "backup")
    store = on_redis(routing="write-through")
    store.sync()
    go_on(store)
    store.sync()
    store.path.rename(store.path.with_name("aside"))
    shutil.copytree(backup, store.path)
    store.remember("next", id="next")
    assert texts(store) == LATER | {"next": "next"}


def test_a_folder_put_back_and_edited_while_redis_is_down_is_merged_later(on_redis, redis):
    backup = back_up(on_redis(), "backup")
    store = on_redis()
    go_on(store)
    stores.put_away(store)
    redis.client().save()
    redis.kill()
    put_back(backup, store)
    store = on_redis()
    store.update("edited", text="latest")
    store.update("forgotten", text="an edit never beats a forget")
    redis.start()
    wait_until(lambda: texts(store) == LATER | {"edited": "latest"})
    [conflict] = store.conflicts()
    assert (conflict.current.text, [memory.text for memory in conflict.others]) == ("latest", ["later"])
    store.sync()
    assert store.verify().ok


@pytest.fixture
def forks(open_store):
    back_up(open_store(), "fork")
    return open_store(), open_store("fork")


def attach(store, fork, source="sqlite:{}/memories.db"):
    stores.put_away(fork)
    store.attach("fork", source.format(fork.path))


@pytest.mark.parametrize("source", ["sqlite:{}/memories.db", "parquet:{}/cold"])
@pytest.mark.parametrize("order", [1, -1])
def test_both_sides_of_a_conflict_are_kept_and_the_later_wins(forks, open_store, tmp_path, source, order):
    for side, text in zip(forks[::order], ("earlier", "later"), strict=True):
        side.update("edited", text=text)
    attach(*forks, source)
    stores.crash(forks[0])
    copy = longhold.restore(tmp_path / "copy", source.format(forks[1].path))
    for store in (open_store(), copy):
        assert [memory.text for memory in store.history("edited")] == ["zqedited", "earlier", "later"]
        assert [hit.memory.text for hit in store.recall("earlier later")] == ["later"]
        [conflict] = store.conflicts()
        assert (conflict.current.text, [memory.text for memory in conflict.others]) == ("later", ["earlier"])
        assert (store.status().conflicts, store.count()) == (1, 3)
    copy.close()


@pytest.mark.parametrize("order", [1, -1])
def test_a_forget_on_either_side_beats_a_later_edit(forks, order):
    forgets, edits = forks[::order]
    forgets.forget("forgotten")
    edits.update("forgotten", text="zqforgotten again")
    attach(*forks)
    store = forks[0]
    assert (store.get("forgotten"), store.history("forgotten"), store.conflicts()) == (None, [], [])
    store.compact()
    assert places_with("zqforgotten", store.path) == []


def test_edits_to_different_memories_merge_without_conflict(forks):
    store, fork = forks
    store.update("kept", text="ours")
    go_on(fork)
    attach(store, fork)
    assert (texts(store), store.conflicts()) == (LATER | {"kept": "ours"}, [])
    before = contents(store)
    store.attach("again", f"parquet:{fork.path}/cold")
    assert contents(store) == before


@pytest.mark.parametrize("order", [1, -1])
def test_a_forget_in_an_unrelated_store_takes_no_memory_with_the_same_id(open_store, order):
    stores = open_store(), open_store("stranger")
    for store in stores:
        store.remember("mine", id="1")
    forgets, keeps = stores[::order]
    forgets.forget("1")
    with pytest.raises(ValueError, match="unrelated"):
        attach(*stores)
    assert open_store(keeps.path.name).get("1").text == "mine"
