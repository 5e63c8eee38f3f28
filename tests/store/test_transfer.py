"""Export and import."""

import io
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import longhold
from longhold import bulk
from longhold.domain.history.commands import Remember

NAMESPACES = ["default", "", "é\n/"]
ODD = {
    "int": 1,
    "float": 1.0,
    "big": 10**30,
    "tiny": 5e-324,
    "none": None,
    "yes": True,
    "": [{"a": "\u2028"}],
}


class Letters:
    def __init__(self, name="letters"):
        self.name = name

    def embed(self, texts):
        return [[len(self.name), text.count("a") / 7, len(text) / 3] for text in texts]


def live(store, seed):
    """Random writes of every kind. Returns the keys that they may have touched."""
    chance = random.Random(seed)
    keys = [(namespace, id) for namespace in NAMESPACES for id in ("1", " b ", "=c", "d")]
    for _ in range(120):
        namespace, id = chance.choice(keys)
        fields = {
            "text": chance.choice([" a\r\nb\0 ", "明天 🙂", "a long tale. " * 300]),
            "tier": chance.choice(["identity_core", "archive"]),
            "importance": chance.random(),
            "tags": chance.choice([[], ["a,b", ""]]),
            "metadata": dict(chance.sample(list(ODD.items()), 3)),
            "session": chance.choice([None, "", "s"]),
            "speaker": chance.choice([None, "", "Dana"]),
            "created_at": chance.choice(
                [None, "0001-01-01", "1970-01-01", "2020-02-29T01:02:03.000004+05:30"]
            ),
            "expires_at": chance.choice([None, None, "2001-01-01", "9999-12-31T23:59:59.999999"]),
            "vector": chance.choice([None, None, [-0.0, 7.038531e-26, chance.random()]]),
        }
        action = chance.choice(["update", "reinforce", "supersede", "forget", "remember"])
        if action == "remember" or not store.get(id, namespace=namespace):
            store.remember(id=id, namespace=namespace, **fields)
        elif action == "update":
            store.update(id, namespace=namespace, **fields)
        elif action == "supersede":
            keys.append((namespace, store.remember(namespace=namespace, supersedes=id, **fields).id))
        else:
            getattr(store, action)(id, namespace=namespace)
    return keys


def contents(store, keys):
    histories = [store.history(id, namespace=namespace) for namespace, id in keys]
    types = [repr(version.metadata) for history in histories for version in history]  # 1 == 1.0 == True
    return histories, types, list(store.browse(namespace=NAMESPACES)), store.conflicts()


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
@pytest.mark.parametrize("embedder", [None, Letters()])
def test_export_then_import_gives_equal_memories(open_store, tmp_path, format, embedder):
    old, new = (open_store(name, embedder=embedder, partition_capacity=50) for name in ("old", "new"))
    keys, file = live(old, format), tmp_path / f"all.{format}"
    rows = old.export_file(file)
    assert new.import_file(file).stored == rows == sum(map(len, contents(old, keys)[0])) > 50
    assert contents(new, keys) == contents(old, keys)
    assert new.import_file(file).stored == 0 and new.verify().ok


def test_an_export_holds_nothing_forgotten_and_revives_nothing(store, tmp_path):
    for id in ("kept", "secret", "later"):
        store.remember(f"text of {id}", id=id)
    store.remember("elsewhere", namespace="other")
    store.forget("secret")
    assert store.export_file(file := tmp_path / "out.jsonl", namespace="default") == 2
    assert "secret" not in file.read_text() and "elsewhere" not in file.read_text()
    store.forget("later")
    store.update("kept", text="newer")
    assert store.import_file(file) == longhold.Imported(2, 0, {"default": 2}, [])
    assert [memory.text for memory in store.browse()] == ["newer"]


def test_an_import_never_erases_a_memory_that_has_the_same_id(open_store, tmp_path):
    ours, theirs = open_store("ours"), open_store("theirs")
    ours.remember("ours", id="profile")
    theirs.remember("their first", id="profile")
    theirs.forget("profile")
    theirs.remember("theirs", id="profile")
    theirs.export_file(file := tmp_path / "out.jsonl")
    assert [ours.import_file(file).stored for _ in "12"] == [1, 0]
    [conflict] = ours.conflicts()
    assert (conflict.current.text, conflict.others[0].text) == ("theirs", "ours")


def test_vectors_of_another_embedder_are_refused_or_made_anew(open_store, tmp_path):
    old, new = open_store("old", embedder=Letters()), open_store("new", embedder=Letters("other"))
    old.remember("aaa", id="a")
    old.reinforce("a")
    old.export_file(file := tmp_path / "out.parquet")
    with pytest.raises(longhold.InvalidInput, match=r"row 1.*letters.*other"):
        new.import_file(file)
    new.import_file(file, reembed=True)
    assert new.get("a").vector[0] == len("other") and new.get("a").reinforcements == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tier": "gold"}, "tier"),
        ({"vectors": [[0, 0]]}, "zeros"),
        ({"vectors": [[1, 2, 3]]}, "dimensions"),
        ({"version": 2**40}, "version"),
        ({"recorded_at": "2999-01-01"}, "recorded_at"),
        ({"colour": "red"}, "colour"),
        ({"id": None}, "id"),
    ],
)
def test_an_edited_export_is_checked(open_store, change, cause):
    old, new = open_store("old"), open_store("new")
    old.remember("tea", vector=[1, 2])
    old.export_file(out := io.BytesIO())
    edited = json.dumps(json.loads(out.getvalue()) | change).encode()
    with pytest.raises(longhold.InvalidInput, match=f"line 2: .*{cause}.*Nothing was written"):
        new.import_file(io.BytesIO(out.getvalue() + edited))
    assert not new.count()


@pytest.mark.parametrize("bad", ['{"text": "x", "importance": 7}', '{"text": ', '{"body": "x"}', "17"])
def test_a_bad_row_after_many_good_ones_is_named_and_nothing_goes_in(store, monkeypatch, bad):
    monkeypatch.setattr(bulk, "BATCH_EVENTS", 4)
    with pytest.raises(longhold.InvalidInput, match=r"line 12: .*Nothing was written"):
        store.import_file(io.BytesIO(('{"text": "good"}\n' * 10 + "\n" + bad).encode()))
    assert not store.count()


@pytest.mark.parametrize("fault", [longhold.WriteFailed("the disk is full"), KeyboardInterrupt()])
def test_an_import_that_is_cut_short_says_what_went_in_and_can_go_on(store, tmp_path, monkeypatch, fault):
    (file := tmp_path / "notes.csv").write_text("text\n" + "\n".join(map(str, range(10))))
    write = store._connection.write_counting

    def failing(command: Remember, **options):
        if store.count() == 8:
            raise fault
        return write(command, **options)

    with (
        monkeypatch.context() as patch,
        pytest.raises(type(fault), match="first 8 of 10 records were stored"),
    ):
        patch.setattr(bulk, "BATCH_EVENTS", 4)
        patch.setattr(store._connection, "write_counting", failing)
        store.import_file(file)
    store.import_file(file, skip=8)
    assert [memory.text for memory in store.browse()] == list(map(str, range(10)))


def test_an_export_that_fails_leaves_the_old_file(store, tmp_path, monkeypatch):
    store.remember("tea")
    (file := tmp_path / "out" / "all.jsonl").parent.mkdir()
    file.write_text("the last backup")
    pages = list(store.read_events())

    def failing():
        yield from pages
        raise longhold.Unavailable("gone")

    monkeypatch.setattr(store, "read_events", failing)
    with pytest.raises(longhold.Unavailable):
        store.export_file(file, overwrite=True)
    assert [each.read_text() for each in file.parent.iterdir()] == ["the last backup"]


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_an_empty_store_goes_there_and_back(store, tmp_path, format):
    assert (
        store.export_file(tmp_path / f"a.{format}") == store.import_file(tmp_path / f"a.{format}").rows == 0
    )


def test_a_damaged_parquet_export_is_refused(store, tmp_path):
    store.remember_many({"text": "x", "vector": v} for v in np.random.default_rng(0).random((50, 400)))
    store.export_file(file := tmp_path / "a.parquet")
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    with pytest.raises(longhold.InvalidInput, match="cannot be read as Parquet"):
        store.import_file(file)


def test_someone_elses_parquet(store, tmp_path):
    moment = pa.array([1_777_627_800_000_000_123], pa.timestamp("ns"))
    columns = {"Body": ["tea"], "ID": [7], "createdAt": moment, "seen": moment, "gap": [float("nan")]}
    columns |= {"kind": ["drink"], "vector": pa.array([[1, 2]], pa.list_(pa.float32(), 2))}
    pq.write_table(pa.table(columns), file := tmp_path / "a.parquet")
    done = store.import_file(file, text_column="body", metadata_columns=["kind"], namespace="n")
    assert done == longhold.Imported(1, 1, {"n": 1}, ["seen", "kind"])
    memory = store.get("7", namespace="n")
    assert memory.metadata == {"seen": "2026-05-01T09:30:00", "kind": "drink"} and memory.vector.tolist() == [
        1,
        2,
    ]
    assert memory.created_at.isoformat() == "2026-05-01T09:30:00+00:00"
