import fault_kinds
import pytest
import stores
from processes import wait_until
from traces import contents, fill, is_whole, places_with, texts

import longhold
from longhold.actors.router import array, maintenance


@pytest.fixture
def patient(monkeypatch):
    """On a busy machine a backend can be late, and the store then rightly goes on without it."""
    monkeypatch.setattr(array, "_READ_SECONDS", 60)
    monkeypatch.setattr(array, "_WRITE_SECONDS", 60)


def events_in(redis):
    with redis.client() as client:
        return sum(client.hlen(key) - 1 for key in client.keys("*:events"))


@pytest.mark.parametrize("fault", fault_kinds.OF_REDIS)
def test_no_call_fails_and_redis_ends_complete_by_itself(on_redis, redis, tmp_path, fault):
    store = on_redis(routing="write-through")
    fill(store)
    store.sync()
    with fault(redis):
        store.update("m0", text="during")
        store.forget("m6")
        store.remember("fresh", id="fresh")
        assert (store.get("m0").text, store.get("m6"), store.get("m7").text) == ("during", None, "note 7 é")
    assert (store.get("m0").text, store.get("m6")) == ("during", None)
    assert [hit.memory.id for hit in store.recall("during", k=1)] == ["m0"]
    wait_until(lambda: events_in(redis) == store.status().events and is_whole(store))
    with longhold.restore(tmp_path / "copy", redis.url) as copy:
        assert contents(copy) == contents(store)


def test_an_event_overwritten_in_redis_is_not_served(on_redis, redis, patient):
    store = on_redis()
    store.remember("old", id="a")
    store.update("a", text="new")
    store.sync()
    with redis.client() as client:
        [key] = client.keys("*:events")
        good = client.hget(key, 2)
        client.hset(key, 2, client.hget(key, 1))
        assert store.get("a").text == "new"
        wait_until(lambda: client.hget(key, 2) == good)


def test_a_snapshot_from_before_an_erasure_is_erased_again(on_redis, redis):
    store = on_redis()
    store.remember("zqsecret", id="a")
    store.forget("a")
    store.sync()
    with fault_kinds.restarted_from_old_snapshot(redis):
        store.compact()
    store.remember("more")
    store.compact()
    assert places_with("zqsecret", store.path, redis) == []


def test_sync_shows_progress_and_names_the_backend_that_is_down(on_redis, redis):
    shown = []
    store = on_redis(progress=shown.append)
    redis.kill()
    store.remember("a")
    with pytest.raises(longhold.Unavailable, match="'hot'"):
        store.sync(timeout=1.5)
    assert ("hot" in shown[-1].task, shown[-1].done, shown[-1].total) == (True, 0, 1)
    hot = store.status().backends["hot"]
    assert (hot.healthy, hot.lag, bool(hot.error)) == (False, 1, True)


def test_with_every_backend_down_writes_go_on_and_status_says_so(open_store, redis):
    store = open_store(backends={"hot": redis.url})
    redis.kill()
    store.remember("kept", id="a")
    assert any("every backend is down" in warning for warning in store.status().warnings)
    stores.crash(store)
    store = open_store()
    assert texts(store) == {"a": "kept"}
    redis.start()
    wait_until(lambda: is_whole(store))
    assert events_in(redis) == 1


def test_a_stand_in_holds_a_memory_until_its_home_returns(on_redis, redis, patient):
    store = on_redis(routing=[{"strategy": "selective", "to": ["hot"]}])
    store.sync()
    with fault_kinds.killed(redis):
        store.remember("a", id="a")
        assert store.inspect("a").versions == {"hot": None, "db": 1, "cold": None}
    wait_until(lambda: store.inspect("a").versions == {"hot": 1, "db": None, "cold": None})


@pytest.mark.parametrize("leaves_db", ["as a stand-in", "by an edit"])
def test_what_moves_to_redis_keeps_two_copies_on_disk(on_redis, redis, patient, monkeypatch, leaves_db):
    monkeypatch.setattr(maintenance, "_TRIM_SECONDS", 3600)  # which would mend the log, but only later
    to_redis = {"where": {"tier": "active_context"}, "strategy": "selective", "to": ["hot"]}
    store = on_redis(routing=[to_redis, {"strategy": "selective", "to": ["db"]}])
    store.sync()
    if leaves_db == "as a stand-in":
        with fault_kinds.killed(redis):
            store.remember("first", id="a", tier="active_context")
            with pytest.raises(longhold.Unavailable):
                store.compact()
    else:
        store.remember("first", id="a")
        store.compact()
        store.update("a", text="second", tier="active_context")
    wait_until(lambda: store.inspect("a").versions["db"] is None)
    stores.crash(store)

    for path in store.path.glob("partitions/*/0*.arrow"):
        path.unlink()
    with fault_kinds.flushed(redis):
        assert on_redis().history("a")[0].text == "first"
