"""What Longhold 0.1.0 wrote opens whole. `fixtures/format1/make.py` made the files."""

import json
import shutil
from contextlib import closing

import pyarrow.parquet as pq
import pytest
import stores
from samples import FIXTURES

import longhold
from longhold.adapters.backends.registry import make_backend
from longhold.adapters.backends.samples import contents, manifest_at, sample_events
from longhold.adapters.models.hub import DEFAULT_MODEL
from longhold.adapters.storage.event_files import find_event_files
from longhold.adapters.storage.log import Log
from longhold.adapters.transfer.tables import from_table, to_table
from longhold.domain.history.events import Events
from longhold.domain.model.labels import decode_labels
from longhold.domain.ports import Location
from longhold.json_form import plain

MEMORIES = [
    each | {"speaker": None, "sources": []} for each in json.loads((FIXTURES / "memories.json").read_bytes())
]


@pytest.fixture
def folder(in_threads, tmp_path):
    return shutil.copytree(FIXTURES / "store", tmp_path / "old")


def memories(store):
    return plain(list(store.browse(namespace=store.namespaces())))


def check_history(store):
    drinks = store.history("drink", namespace="dana")
    assert [each.text for each in drinks] == ["Dana drinks tea", "Dana drinks oolong"]
    assert store.history("porto", namespace="dana")[-1].superseded_by == "lisbon"
    assert store.history("secret", namespace="dana") == []


def test_events_keep_their_bytes_in_every_form(folder):
    events = Events.concat([event_file.map() for event_file in find_event_files(folder / "partitions")])
    cold = Events.concat([from_table(pq.read_table(file)) for file in sorted(folder.glob("cold/*.parquet"))])
    assert len(events.intact()) == 15
    assert contents(cold) == contents(from_table(to_table(events))) == contents(events)
    assert contents(Log(folder / "log").query(12, 15)) == contents(events.slice(11, 15))
    labels = [bytes(value) for value in events.labels.values() if len(value)]
    assert [each.encode() for each in decode_labels(labels)] == labels


def test_the_store_opens_whole_and_answers(folder):
    with longhold.open(folder) as store:
        assert memories(store) == MEMORIES
        check_history(store)
        assert store.verify().ok
        assert store.recall("what must she not eat?", namespace="dana")[0].memory.id == "allergy"
        assert store.count({"speaker": None}, namespace="chat") == 4
        store.remember_many({"text": f"Odile keeps her {each} in the hall"} for each in ("coat", "keys"))
        assert store.recall("Where is Odile's passport?")[0].memory.id == "minutes"


def test_it_takes_speakers_then_compacts_reopens_and_restores(folder, tmp_path):
    store = longhold.open(folder)
    store.remember("Use more rosin", id="turn-3", namespace="chat", session="lesson", speaker="assistant")
    store.update("turn-0", namespace="chat", speaker="user")
    store.forget("turn-1", namespace="chat")
    store.compact()
    expected = memories(store)
    stores.put_away(store)
    assert {each["id"]: each["speaker"] for each in expected if each["session"] == "lesson"} == {
        "turn-0": "user", "turn-2": None, "turn-3": "assistant",
    }  # fmt: skip
    with longhold.open(folder) as store, longhold.restore(tmp_path / "new", f"parquet:{folder}/cold") as copy:
        assert memories(store) == memories(copy) == expected
        assert store.verify().ok and copy.verify().ok


def test_a_cold_folder_may_mix_old_and_new_files(folder):
    """An open store soon merges such small files, so this goes to the backend itself."""
    new = sample_events([16, 17, 18])
    assert any(each.speaker for each in decode_labels(new.labels.values()))
    with closing(make_backend(Location("parquet:cold", folder, None))) as cold:
        cold.claim("test")
        old = cold.query(1, 15)
        cold.persist(new, manifest_at(18), cold.manifest().position)
        files = folder.glob("cold/*.parquet")
        assert {"speaker" in pq.read_schema(file).names for file in files} == {True, False}
        assert contents(cold.query(1, 18).intact()) == contents(old) + contents(new)
        cold.compact()
        assert len(list(folder.glob("cold/*.parquet"))) == 1
        assert len(old) == 15 and contents(cold.query(1, 18).intact()) == contents(old) + contents(new)


@pytest.mark.parametrize("source", ["parquet:{}/cold", "sqlite:{}/memories.db"])
def test_a_backend_restores(folder, tmp_path, source):
    with longhold.restore(tmp_path / "copy", source.format(folder)) as copy:
        assert memories(copy) == MEMORIES
        check_history(copy)
        assert copy.verify().ok


@pytest.mark.parametrize(("file", "only"), [("all.parquet", None), ("dana.jsonl", "dana")])
def test_an_export_imports(open_store, folder, file, only):
    store = open_store(embedder=DEFAULT_MODEL)
    store.import_file(FIXTURES / file)
    assert memories(store) == [each for each in MEMORIES if only in (None, each["namespace"])]
    check_history(store)
    with longhold.open(folder) as old:
        assert store.history("drink", namespace="dana") == old.history("drink", namespace="dana")
        assert old.import_file(FIXTURES / file).stored == 0


def test_a_load_knows_the_rows_that_it_stored(folder):
    with longhold.open(folder) as store:
        loaded = store.load(FIXTURES / "notes.csv", namespace="notes")
    assert (loaded.stored, loaded.skipped) == (0, 1)
