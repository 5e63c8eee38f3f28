"""The everyday calls on each runtime, on a store whose memories lie in several partitions."""

import os
import threading
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta, timezone
from functools import partial

import numpy as np
import pandas
import pyarrow as pa
import pytest
import stores
from runtimes import quiet_ray

import longhold
from longhold.actors.client.discovery import RUNTIMES

PAST = "2001-01-01"
SMALL = {"partition_capacity": 4, "max_open_partitions": 3}


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request):
    with quiet_ray() if request.param == "ray" else nullcontext():
        yield request.param


@pytest.fixture
def open_store(open_store, runtime):
    return partial(open_store, runtime=runtime)


@pytest.fixture
def new_store(open_store):
    return open_store(**SMALL)


@pytest.fixture(scope="module")
def shared_store(runtime, tmp_path_factory):
    store = longhold.open(tmp_path_factory.mktemp("shared"), embedder=None, runtime=runtime, **SMALL)
    yield store
    stores.put_away(store)


@pytest.fixture
def store(request, runtime):
    """It has no memories. Where a new one would start processes, tests share one.

    A forgotten id keeps its count of versions, so a test that looks at those needs an id of its own.
    """
    if runtime == "in-process":
        return request.getfixturevalue("new_store")
    store = request.getfixturevalue("shared_store")
    for namespace in {"default", *store.namespaces()}:
        store.forget_all(namespace=namespace)
    return store


def fill(store, count=10, **options):
    return store.remember_many([{"text": f"filler {n}"} for n in range(count)], **options)


def texts(memories):
    return [getattr(each, "memory", each).text for each in memories]


def test_the_actors_run_where_the_runtime_says(store, runtime):
    store.remember("tea")
    assert texts(store.recall("tea")) == ["tea"]
    actors = store.status().actors
    pids = {actor.pid for actor in actors}
    assert {actor.role for actor in actors} >= {"router", "backend", "partition"}
    assert len(pids) == (len(actors) if runtime == "ray" else 1)
    assert (os.getpid() in pids) == (runtime == "in-process")


def test_every_field_comes_back_exactly_after_a_restart(new_store, open_store):
    metadata = {
        "n": 10,
        "f": 10.0,
        "t": True,
        "s": "10",
        "none": None,
        "big": 2**70,
        "deep": {"a": [1, {}]},
        "": "é",
    }
    written = new_store.remember(
        " Tab\there\x00 🙂\r\n", id="a/../b", namespace="x:y", tier="archive", kind="procedural",
        importance=0.3, tags=["b", "a"], metadata=metadata, session="s",
        created_at="2026-05-01T12:00+02:00",
        expires_at=datetime(2999, 1, 1), vector=[3, 4],
    )  # fmt: skip
    stores.put_away(new_store)
    found = open_store().get("a/../b", namespace="x:y")
    assert found == written
    assert (found.text, found.tier, found.kind, found.importance) == (
        " Tab\there\x00 🙂\r\n",
        "archive",
        "procedural",
        0.3,
    )
    assert repr(found.metadata) == repr(metadata)
    assert (found.tags, found.session, found.version, found.vector.tolist()) == (["b", "a"], "s", 1, [3, 4])
    assert (found.created_at, found.expires_at) == (
        datetime(2026, 5, 1, 10, tzinfo=UTC),
        datetime(2999, 1, 1, tzinfo=UTC),
    )


def test_an_empty_store_answers(new_store):
    assert (
        new_store.recall("anything")
        == new_store.recall(vector=[1, 0])
        == list(new_store.browse())
        == new_store.namespaces()
        == []
    )
    assert (new_store.count(), new_store.get("a"), new_store.forget("a"), new_store.history("a")) == (
        0,
        None,
        False,
        [],
    )
    assert new_store.forget_all(namespace="default") == 0
    assert new_store.remember_many([]) == new_store.recall_many([]) == []


def test_remembering_an_id_again_replaces_it_whole_and_update_patches(store):
    store.remember("first", id="replaced", tags=["t"], metadata={"x": 1}, session="s")
    fill(store)
    patched = store.update("replaced", metadata={"y": 2}, importance=0.9, session=None)
    assert (patched.text, patched.tags, patched.metadata, patched.session) == (
        "first",
        ["t"],
        {"x": 1, "y": 2},
        None,
    )
    replaced = store.remember("second", id="replaced")
    assert (replaced.tags, replaced.metadata, replaced.version) == ([], {}, 3)
    assert texts(store.history("replaced")) == ["first", "first", "second"]
    assert (texts(store.recall("first second")), store.count()) == (["second"], 11)


def test_update_needs_the_memory_and_its_version(store):
    store.remember("one", id="versioned")
    with pytest.raises(longhold.NotFound):
        store.update("b", text="two")
    store.update("versioned", text="two", if_version=1)
    with pytest.raises(longhold.VersionMismatch, match="version 2"):
        store.update("versioned", text="three", if_version=1)
    assert store.get("versioned").text == "two"


def test_concurrent_patches_all_count(store):
    store.remember("shared", id="a")
    workers = [
        threading.Thread(target=store.update, args=["a"], kwargs={"metadata": {str(n): n}}) for n in range(20)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert store.get("a").metadata == {str(n): n for n in range(20)}


def test_a_memory_being_edited_is_seen_exactly_once(store, open_store):
    ids = store.remember_many([{"text": f"common {n}", "vector": [1, n]} for n in range(12)])
    editor = open_store(store.path)
    edits = threading.Thread(
        target=lambda: [editor.update(ids[n % 12], importance=n / 100) for n in range(100)]
    )
    edits.start()
    while edits.is_alive():
        for hits in (store.recall(vector=[1, 1], k=50), store.recall("common", k=50)):
            assert sorted(hit.memory.id for hit in hits) == sorted(ids)


def test_a_frozen_memory_is_reached_like_an_active_one(new_store, open_store):
    other = open_store()
    new_store.remember("old parrot", id="a")
    new_store.remember("old budgie", id="b")
    fill(new_store)
    assert new_store.inspect("b").address == (0, 1)
    assert len(other.recall("old")) == 2
    weak = new_store.inspect("a").strength
    assert new_store.reinforce("a").reinforcements == 1
    assert new_store.inspect("a").strength > weak
    assert new_store.forget("b")
    assert (texts(other.recall("old")), other.get("b"), other.history("b")) == (["old parrot"], None, [])


def test_a_forgotten_id_starts_a_new_life(store):
    store.remember("secret", id="a")
    before = datetime.now(UTC)
    fill(store)
    store.forget("a")
    store.remember("public", id="a")
    assert texts(store.history("a")) == ["public"]
    assert store.recall("secret", as_of=before) == []


def test_namespaces_never_see_each_other(store):
    for name in ("a", "b", "", "a b"):
        store.remember(f"fact of <{name}>", id="same", namespace=name)
    fill(store, namespace="b")
    assert texts(store.recall("fact", namespace="a")) == ["fact of <a>"]
    assert sorted(texts(store.recall("fact", namespace=["a", ""]))) == ["fact of <>", "fact of <a>"]
    assert store.forget_all(namespace="b") == 11
    assert (store.namespaces(), store.count(namespace="a")) == (["", "a", "a b"], 1)


def test_browse_goes_by_creation_time(store):
    days = [5, 1, 9, 3, 7, 2, 8]
    store.remember_many([{"text": str(day), "created_at": f"2026-01-0{day}"} for day in days])
    assert texts(store.browse()) == list("1235789")
    assert texts(store.browse(limit=3, newest_first=True)) == list("987")
    assert texts(store.browse({"created_at": {"$gte": "2026-01-03"}}, limit=2)) == list("35")
    assert list(store.browse(limit=0)) == []


def test_a_limit_cuts_browse_short_without_changing_its_order(open_store):
    store, days = open_store(partition_capacity=25), np.random.default_rng(0).integers(1, 5, 60)
    store.remember_many([{"text": str(at), "created_at": f"2026-01-0{day}"} for at, day in enumerate(days)])
    for newest_first in (False, True):
        everything = texts(store.browse(newest_first=newest_first))
        for limit in range(30):
            assert texts(store.browse(limit=limit, newest_first=newest_first)) == everything[:limit]


def test_times_without_an_offset_are_utc(store):
    store.remember("naive", created_at=datetime(2026, 1, 1, 12))
    store.remember("tokyo", created_at=datetime(2026, 1, 1, 20, tzinfo=timezone(timedelta(hours=9))))
    assert texts(store.browse()) == ["tokyo", "naive"]
    assert texts(store.browse({"created_at": {"$gt": "2026-01-01T11:30"}})) == ["naive"]


def test_a_superseded_memory_stays_in_history_and_in_the_past(store):
    store.remember("lives in Oslo", id="old")
    fill(store)
    then = datetime.now(UTC)
    store.remember("lives in Lisbon", id="new", supersedes="old")
    assert (texts(store.recall("lives")), store.get("old")) == (["lives in Lisbon"], None)
    assert texts(store.recall("lives", as_of=then)) == ["lives in Oslo"]
    assert store.history("old")[-1].superseded_by == "new"
    store.forget("new")
    assert store.recall("lives") == []
    assert store.forget("old")
    with pytest.raises(longhold.NotFound):
        store.remember("lives in Rome", supersedes="old")
    assert store.count() == 10


def test_an_expired_memory_is_hidden_but_can_be_forgotten(store):
    store.remember("coupon", id="a", expires_at=PAST)
    assert (store.get("a"), store.recall("coupon"), store.count(), list(store.browse())) == (None, [], 0, [])
    assert texts(store.history("a")) == ["coupon"]
    assert store.forget_all(namespace="default") == 1


@pytest.mark.parametrize(
    "metadata",
    [
        pa.array([{"n": 1}, {"m": 2}]),
        pa.array(['{"n": 1}', '{"m": 2}']),
        pa.array([[("n", 1)], [("m", 2)]], pa.map_(pa.string(), pa.int64())),
    ],
)
def test_an_arrow_table_is_a_batch_of_records(store, metadata):
    vectors = pa.array([[1.0, 0.0], None], pa.list_(pa.float32(), 2))
    table = pa.table({"id": ["a", "b"], "text": ["x", "y"], "metadata": metadata, "vector": vectors})
    assert store.remember_many(table) == ["a", "b"]
    assert [each.metadata for each in store.browse()] == [{"n": 1}, {"m": 2}]
    assert (store.get("a").vector.tolist(), store.get("b").vector) == ([1, 0], None)


@pytest.mark.parametrize(
    "bad", [{"text": "x", "tier": "gold"}, {"text": "x", "vector": [1, 2, 3]}, {}, "text"]
)
def test_one_bad_record_stops_the_whole_batch(store, bad):
    before = store.status().events
    with pytest.raises(ValueError, match="record 5000: "):
        store.remember_many([*({"text": "good", "vector": [1, 2]} for _ in range(5000)), bad])
    assert store.status().events == before


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": "x" * (2**20 + 1)}, "1,048,576 bytes"),
        ({"text": " "}, "blank"),
        ({"text": "\ud800"}, "surrogate"),
        ({"text": b"x"}, "must be a string"),
        ({"id": "é" * 257}, "512 bytes"),
        ({"namespace": "n" * 513}, "512 bytes"),
        ({"metadata": {"a": "x" * 2**16}}, "65,536 bytes"),
        ({"metadata": nested(33)}, "limit of 32"),
        ({"metadata": {1: 2}}, "keys must be strings"),
        ({"metadata": {"a": float("nan")}}, "NaN"),
        ({"metadata": {"a": datetime(2020, 1, 1)}}, "not a JSON value"),
        ({"tags": "one"}, "list of strings"),
        ({"importance": 2}, "from 0 to 1"),
        ({"created_at": "yesterday"}, "ISO 8601"),
        ({"colour": "red"}, "unknown field 'colour'"),
        ({"vector": [1, 2, 3]}, "3 dimensions"),
        ({"vector": [1, float("nan")]}, "NaN"),
        ({"vector": [0, 0]}, "all zeros"),
        ({"vector": np.ones(8193)}, "8,192"),
    ],
)
def test_bad_input_is_refused_with_its_cause(store, fields, cause):
    store.remember("first", vector=[1, 2], metadata=nested(32))
    before = store.status().events
    with pytest.raises(longhold.InvalidInput, match=cause):
        store.remember(**{"text": "fine", **fields})
    assert store.status().events == before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"query": ""},
        {"query": "a", "k": 10_001},
        {"query": "a", "k": 0},
        {"vector": [1, 2, 3]},
        {"query": 5},
    ],
)
def test_a_bad_question_is_refused(store, options):
    store.remember("first", vector=[1, 2])
    with pytest.raises(longhold.InvalidInput):
        store.recall(**options)


def test_settings_are_saved_and_change_only_when_no_one_else_has_the_store(new_store, open_store):
    fill(new_store)
    with pytest.raises(longhold.InvalidInput, match="partition_capacity = 4"):
        open_store(partition_capacity=7)
    new_store.close()
    with open_store() as again:
        assert [each.rows for each in again.status().partitions] == [4, 4, 2]
    changed = open_store(partition_capacity=7)
    assert ([each.rows for each in changed.status().partitions], changed.count()) == ([7, 3], 10)


def test_a_closed_handle_raises(store, open_store):
    (other := open_store(store.path)).close()
    with pytest.raises(longhold.Closed):
        other.count()


def test_open_partitions_stay_within_their_bound(open_store):
    store = open_store(partition_capacity=2, max_open_partitions=4)
    ids = store.remember_many([{"text": f"word {n}", "vector": [1, n]} for n in range(400)])
    for hits in (store.recall("word", k=400), store.recall(vector=[1, 0], k=400)):
        assert sorted(hit.memory.id for hit in hits) == sorted(ids)
    status = store.status()
    assert len(status.partitions) == 200
    assert (
        sum(each.open for each in status.partitions)
        == sum(each.role == "partition" for each in status.actors)
        == 4
    )


def test_unload_closes_what_no_other_namespace_uses(open_store):
    store = open_store(partition_capacity=2)
    store.remember_many([{"text": "word", "namespace": name} for name in "aaabbbc"])
    assert (store.count(namespace="a"), store.count(namespace="b")) == (3, 3)
    store.unload("a")
    assert [each.open for each in store.status().partitions] == [False, True, True, True]
    assert store.count(namespace="a") == 3


def test_forget_all_spares_a_memory_that_stops_matching_meanwhile(store, monkeypatch):
    store.remember_many({"id": id, "text": id, "tier": "active_context"} for id in ("left", "edited", "idle"))
    gather = store._reader.read

    def gather_and_be_overtaken(*question):
        found = gather(*question)
        monkeypatch.setattr(store._reader, "read", gather)
        store.update("left", tier="identity_core")
        store.update("edited", text="still active")
        return found

    monkeypatch.setattr(store._reader, "read", gather_and_be_overtaken)
    assert store.forget_all(namespace="default", where={"tier": "active_context"}) == 2
    assert [memory.id for memory in store.browse()] == ["left"]


@pytest.mark.parametrize("stopped", [False, True])
def test_opening_again_keeps_a_backend_that_was_attached(open_store, stopped):
    store = open_store(backends={"db": "sqlite:memories.db"})
    store.attach("spare", "parquet:spare")
    if stopped:
        stores.put_away(store)
    assert list(open_store(backends={"db": "sqlite:memories.db"}).status().backends) == ["db", "spare"]


def test_a_mistyped_field_is_refused_even_if_it_is_none(store):
    store.remember("tea", id="a")
    with pytest.raises(ValueError, match="sesion"):
        store.update("a", sesion=None)


def test_a_filtered_data_frame_goes_in_as_a_table(store):
    frame = pandas.DataFrame({"text": ["a", "b", "c", "d"]}).iloc[[0, 1, 3]]
    with pytest.raises(ValueError, match="Arrow table, not DataFrame"):
        store.remember_many(frame)
    store.remember_many(pa.Table.from_pandas(frame))
    assert [memory.text for memory in store.browse()] == ["a", "b", "d"]
