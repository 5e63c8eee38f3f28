"""Memories that name others: forgetting reaches what was derived, and one write may supersede several."""

import json
import random

import pytest
import stores
from traces import places_with, texts

import longhold
from longhold import InvalidInput, NotFound, VersionMismatch, bulk
from longhold.domain.history.commands import Forget, remember_all
from longhold.domain.history.events import Events
from longhold.domain.history.ledger import Ledger
from longhold.domain.history.transaction import Transaction
from longhold.domain.model.drafts import linked_draft
from longhold.domain.model.labels import key_of


def derive(store):
    store.remember_many(
        [
            {"id": "a", "text": "episode a"},
            {"id": "b", "text": "episode b"},
            {"id": "fact", "text": "zqfact", "sources": ["a", "b"]},
            {"id": "summary", "text": "zqsummary", "sources": ["fact"], "speaker": "é"},
            {"id": "other", "text": "of b alone", "sources": ["b"]},
        ]
    )


def test_a_forget_erases_what_was_derived_from_every_file_and_backend(on_redis, redis):
    derive(store := on_redis())
    store.remember("written anew", id="fact")  # its history still has the derived text
    store.remember("elsewhere", id="a", namespace="x")
    store.remember("from elsewhere", sources=["a"], namespace="x")
    store.sync()
    assert {"redis", "memories.db"} <= {
        each.removesuffix("-wal") for each in places_with("zqfact", store.path, redis)
    }
    assert store.forget("a")
    assert set(texts(store)) == {"b", "other"} and store.history("fact") == []
    store.compact()
    assert places_with("zqfact", store.path, redis) == places_with("zqsummary", store.path, redis) == []
    assert store.count(namespace="x") == 2 and store.status().unerased == 0 and store.verify().ok


def test_forget_all_counts_what_it_took_and_a_filter_finds_sources(store):
    derive(store)
    assert set(texts(store, where={"sources": {"$contains": "b"}})) == {"fact", "other"}
    assert set(texts(store, where={"sources": []})) == {"a", "b"}
    assert store.forget_all(namespace="default", where={"id": "a"}) == 3
    assert store.forget_all(namespace="default") == 2


@pytest.mark.parametrize(
    "way", ["restart", "parquet:{}/cold", "sqlite:{}/memories.db", "x.jsonl", "x.parquet"]
)
def test_the_links_outlast(way, open_store, tmp_path):
    derive(store := open_store())
    store.forget("other")
    store.compact()
    if way.startswith("x."):
        store.export_file(tmp_path / way)
        (copy := open_store("copy")).import_file(tmp_path / way)
    else:
        stores.put_away(store)
        copy = (
            open_store() if way == "restart" else longhold.restore(tmp_path / "copy", way.format(store.path))
        )
    with copy:
        assert copy.get("fact").sources == ["a", "b"]
        copy.forget("b")
        assert set(texts(copy)) == {"a"}


@pytest.mark.parametrize("used_again", [False, True])
@pytest.mark.parametrize("forgets", ["here", "there"])
def test_a_fact_of_one_fork_goes_with_a_source_that_the_other_forgot(
    forgets, used_again, open_store, tmp_path
):
    here = open_store()
    here.remember("episode", id="a")
    here.sync()
    with longhold.restore(tmp_path / "fork", f"sqlite:{here.path}/memories.db") as there:
        forgetter, deriver = (here, there) if forgets == "here" else (there, here)
        deriver.remember("zqfact", id="fact", sources=["a"])
        deriver.remember("zqsummary", sources=["fact"])
        forgetter.forget("a")
        if used_again:
            forgetter.remember("another episode", id="a")
            forgetter.remember("another fact", id="new", sources=["a"])
        there.export_file(tmp_path / "fork.jsonl")
        there.shutdown()
    here.attach("fork", f"sqlite:{tmp_path}/fork/memories.db")
    assert here.import_file(tmp_path / "fork.jsonl").stored == 0
    assert set(texts(here)) == ({"a", "new"} if used_again else set())
    here.compact()
    assert places_with("zqfact", here.path) == []
    assert places_with("zqsummary", here.path) == [] and here.verify().ok


def test_forgets_agree_with_a_plain_model_however_commands_share_commits():
    rng, ledger, log = random.Random(7), Ledger(), []
    model: dict[str, set[str]] = {}
    for commit in range(150):
        transaction = Transaction(
            ledger, lambda numbers: Events.concat(log).take(numbers - 1), commit + 1, None
        )
        for place in range(rng.randint(1, 5)):
            id = rng.choice("abcdefgh")
            if rng.random() < 0.25:
                command, going = Forget([key_of("n", id)]), {id} & model.keys()
                while going:
                    model = {each: own for each, own in model.items() if each not in going}
                    going = {each for each, own in model.items() if own & going}
            else:
                others = sorted(model.keys() - {id})
                sources = rng.sample(others, min(len(others), rng.randrange(3)))
                command = remember_all([linked_draft({"id": id, "text": id, "sources": sources}, "n", 1)])
                model[id] = model.get(id, set()) | set(sources)
            transaction.decide(10 * commit + place + 1, command)
        if len(events := transaction.events):
            ledger.append(events)
            log.append(events)
        assert {id for id in "abcdefgh" if ledger.standing(key_of("n", id)).exists} == model.keys()


def test_a_source_must_exist(store):
    store.remember("gone", id="gone")
    store.forget("gone")
    for source in ("gone", "never"):
        with pytest.raises(NotFound, match=source):
            store.remember("fact", sources=[source])
    with pytest.raises(InvalidInput, match="its own source"):
        store.remember("fact", id="a", sources=["a"])
    with pytest.raises(InvalidInput, match="an id in sources must be a string"):
        store.remember("fact", sources=[1])
    assert store.count() == 0


def test_one_write_supersedes_several_or_none(store):
    store.remember_many({"id": id, "text": id} for id in "abc")
    with pytest.raises(NotFound, match="'missing'"):
        store.remember("both", supersedes=["a", "missing"])
    new = store.remember("both", id="new", supersedes=["a", "b", "a"])
    assert store.remember("both", id="new", supersedes=("b", "a")) == new
    assert [store.history(id)[-1].recorded_at for id in "ab"] == [new.recorded_at] * 2
    with pytest.raises(VersionMismatch, match=r"'b' .* already superseded by 'new'"):
        store.remember("third", supersedes=["c", "b"])
    assert set(texts(store)) == {"c", "new"}


@pytest.mark.parametrize("batch", [1, 1000])
def test_records_supersede_in_their_order_and_a_bad_one_stops_all(batch, store, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH_EVENTS", batch)
    store.remember_many({"id": id, "text": id} for id in "ab")
    records = [
        {"id": "c", "text": "c", "supersedes": ["a", "b"]},
        {"id": "d", "text": "d", "supersedes": "c"},
    ]
    for bad, error in (("missing", NotFound), ("a", VersionMismatch)):
        with pytest.raises(error, match=repr(bad)):
            store.remember_many([*records, {"text": "e", "supersedes": bad}])
        assert set(texts(store)) == {"a", "b"}
    assert store.remember_many(records) == ["c", "d"]
    assert texts(store) == {"d": "d"} and store.history("c")[-1].superseded_by == "d"


def test_memories_and_hits_give_plain_json(store):
    store.remember("tea", id="a", vector=[1, 0])
    memory = store.remember(
        "green tea", sources=["a"], created_at="2026-03-04", metadata={"n": [1]}, vector=[1, 1]
    )
    hit = store.recall("green", vector=[1, 1])[0].to_dict()
    assert json.loads(json.dumps(hit)) == hit and hit["passage"] == "green tea"
    assert hit["memory"] == memory.to_dict() and "vectors" not in hit["memory"]
    assert (hit["memory"]["created_at"], hit["memory"]["sources"]) == ("2026-03-04T00:00:00Z", ["a"])
