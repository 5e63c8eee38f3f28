"""A memory's speaker, through each way in and out."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import longhold


def speakers(store, where=None):
    return {memory.id: memory.speaker for memory in store.browse(where)}


def test_it_is_kept_changed_and_cleared(store):
    assert store.remember("I like tea", id="a", speaker="Dana").speaker == "Dana"
    assert store.update("a", importance=0.9).speaker == "Dana"
    assert store.reinforce("a").speaker == "Dana"
    assert store.update("a", speaker="Bo").speaker == "Bo"
    assert store.recall("tea")[0].memory.speaker == "Bo"
    assert store.update("a", speaker=None).speaker is None
    assert [each.speaker for each in store.history("a")] == ["Dana", "Dana", "Dana", "Bo", None]


@pytest.mark.parametrize("bad", [7, ["Dana"], "x" * 513, "\ud800"])
def test_a_bad_one_is_refused(store, bad):
    with pytest.raises(longhold.InvalidInput, match="speaker"):
        store.remember("text", speaker=bad)


@pytest.mark.parametrize("form", [list, pa.Table.from_pylist])
@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("Dana", "a"),
        (None, "c"),
        ({"$ne": "Dana"}, "bc"),
        ({"$in": ["Bo", None]}, "bc"),
        ({"$exists": True}, "ab"),
        ({"$contains": "an"}, "a"),
    ],
)
def test_filters_find_it(store, form, condition, ids):
    said = {"a": "Dana", "b": "Bo", "c": None}
    store.remember_many(form([{"id": id, "text": "hello", "speaker": who} for id, who in said.items()]))
    assert speakers(store, {"speaker": condition}) == {id: said[id] for id in ids}


def test_routing_goes_by_it(open_store):
    store = open_store(routing=[{"where": {"speaker": "Bo"}, "strategy": "selective", "to": ["db"]}])
    store.remember_many({"id": who, "text": "hello", "speaker": who} for who in ("Dana", "Bo"))
    store.sync()
    assert [bool(store.inspect(id).versions["cold"]) for id in ("Dana", "Bo")] == [True, False]


@pytest.mark.parametrize("call", ["import_file", "load"])
def test_a_column_is_the_field_unless_kept_as_metadata(open_store, tmp_path, call):
    (file := tmp_path / "chat.csv").write_text("id,Speaker,text\na,Dana,hello\nb,,hi\n")
    getattr(store := open_store(), call)(file)
    assert speakers(store) == {"a": "Dana", "b": None} and store.get("a").metadata == {}
    getattr(other := open_store("other"), call)(file, metadata_columns=["speaker"])
    assert (other.get("a").speaker, other.get("a").metadata) == (None, {"Speaker": "Dana"})


def test_numbered_speakers_become_names(store, tmp_path):
    (file := tmp_path / "call.jsonl").write_text('{"id": "a", "text": "hello", "speaker": 0}\n')
    store.import_file(file)
    assert speakers(store) == {"a": "0"}


def test_a_load_tells_rows_apart_by_it(store, tmp_path):
    for who in ("Dana", "Bo"):
        (file := tmp_path / "chat.csv").write_text(f"speaker,text\n{who},yes\n")
        store.load(file)
    assert list(speakers(store).values()) == ["Dana", "Bo"]


@pytest.mark.parametrize("source", ["sqlite:{}/memories.db", "parquet:{}/cold"])
def test_backends_give_it_back(store, tmp_path, source):
    said = {"a": 'D"ana ]\\ 🧠', "b": "", "c": None}
    store.remember_many({"id": id, "text": "hello", "speaker": who} for id, who in said.items())
    store.shutdown()
    assert pq.read_table(store.path / "cold")["speaker"].to_pylist() == list(said.values())
    with longhold.restore(tmp_path / "copy", source.format(store.path)) as copy:
        assert speakers(copy) == said
