"""What could outlast a forget: a successor's id, the file of a killed export, and the rows of a load."""

import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import stores
from processes import wait_until
from traces import places_with, texts

import longhold
from longhold.actors.protocols import ReembeddingCalls
from longhold.loading import Load, Loaded

MISDATED = Path(__file__).parents[1] / "fixtures" / "format1" / "misdated"


def export(store):
    store.export_file(out := io.BytesIO())
    return out.getvalue()


def successors(store, id="old"):
    return [memory.superseded_by for memory in store.history(id)]


@pytest.mark.parametrize("then", ["nothing", "the id is used again", "the old one is replaced", "a crash"])
def test_a_forgotten_id_leaves_the_memory_that_it_superseded(open_store, tmp_path, then):
    store = open_store(partition_capacity=3)
    old = store.remember("lives in Porto", id="old", speaker="Dana", vector=[1, 2])
    store.remember("lives in Lisbon", id="zqsecret", supersedes="old")
    store.compact()
    before, expected = export(store), [None, ""]
    store.forget("zqsecret")
    if then == "the id is used again":
        store.remember("another", id="zqsecret")
    elif then == "the old one is replaced":
        expected.append(store.remember("back", id="old").superseded_by)
    elif then == "a crash":
        stores.crash(store)
        store = open_store()
    assert successors(store) == expected
    assert store.import_file(io.BytesIO(before)).stored == 0
    store.compact()
    if then != "the id is used again":
        assert places_with("zqsecret", store.path) == [] and b"zqsecret" not in export(store)
    assert store.verify().ok
    (copy := open_store("copy")).import_file(io.BytesIO(export(store)))
    stores.put_away(store)
    with longhold.restore(tmp_path / "restored", f"sqlite:{store.path}/memories.db") as restored:
        for each in (open_store(), copy, restored):
            assert successors(each) == expected
            assert each.recall("lives") == []
            assert [hit.memory for hit in each.recall("lives", as_of=old.recorded_at)] == [old]


@pytest.mark.parametrize("forgotten", ["while it is embedded", "once it is staged"])
def test_a_forgotten_id_leaves_the_files_of_a_reembed(store, forgotten):
    store.remember("a", id="old")
    store.remember("b", id="zqsecret", supersedes="old")
    events, _ = store._connection.ask(ReembeddingCalls.unstaged, "another")
    steps = [lambda: store._connection.ask(ReembeddingCalls.stage, "another", events)]
    steps.insert(forgotten == "once it is staged", lambda: (store.forget("zqsecret"), store.compact()))
    for step in steps:
        step()
    assert places_with("zqsecret", store.path) == []
    assert any(place.startswith("reembedding") for place in places_with('"old"', store.path))


def test_a_forgotten_id_leaves_redis(on_redis, redis):
    store = on_redis()
    store.remember("a", id="old")
    store.remember("b", id="zqsecret", supersedes="old")
    store.sync()
    store.forget("zqsecret")
    store.compact()
    assert places_with("zqsecret", store.path, redis) == []


def test_an_import_does_not_bring_a_forgotten_id_back(open_store):
    store, other = open_store(), open_store("other")
    other.remember("b", id="zqsecret")
    store.import_file(io.BytesIO(export(other)))
    store.forget("zqsecret")
    store.compact()
    other.remember("a", id="old")
    other.remember("b", id="zqsecret", supersedes="old")
    store.import_file(io.BytesIO(export(other)))
    store.sync()
    assert (successors(store), places_with("zqsecret", store.path)) == ([None, ""], [])
    assert store.verify().ok and store.import_file(io.BytesIO(export(other))).stored == 0


@pytest.mark.parametrize("source", ["store", "cold", "export"])
def test_the_faults_that_format_1_holds_do_no_more_harm(open_store, tmp_path, source):
    folder = shutil.copytree(MISDATED / "store", tmp_path / "old")
    if source == "cold":
        longhold.restore(tmp_path / "store", f"parquet:{folder}/cold").close()
    store = open_store("old" if source == "store" else "store")
    if source == "export":
        store.import_file(MISDATED / "all.jsonl")

    def seen(as_of):
        return {hit.memory.id: hit.memory.text for hit in store.recall("note", as_of=as_of)}

    assert texts(store) == {"lisbon": "note Lisbon", "faro": "note Faro", "drink": "note oolong"}
    assert successors(store, "porto") == [None, "lisbon", "faro"]
    assert seen(store.get("lisbon").recorded_at) == {"lisbon": "note Lisbon"}
    with pytest.raises(longhold.VersionMismatch):
        store.remember("note Braga", supersedes="porto")
    ahead, coffee = store.get("drink"), store.update("drink", text="note coffee")
    assert coffee.recorded_at < ahead.recorded_at
    assert seen(coffee.recorded_at) == texts(store) and store.get("drink") == coffee
    assert [memory.version for memory in store.history("drink")] == [1, 2, 3]
    store.compact()
    assert (successors(store), places_with("zqsecret", store.path)) == ([None, ""], [])
    assert store.verify().ok and store.conflicts() == []


@pytest.mark.parametrize("way", ["attach", "import"])
def test_forks_of_format_1_that_ticked_the_same_microseconds_conflict(open_store, tmp_path, way):
    shutil.copytree(MISDATED / "store", tmp_path / "store")
    store = open_store()
    if way == "attach":
        store.attach("fork", f"parquet:{shutil.copytree(MISDATED / 'fork', tmp_path / 'fork')}")
    else:
        store.import_file(MISDATED / "fork.jsonl")
    [conflict] = store.conflicts()
    assert {conflict.current.text, conflict.others[0].text} == {"note oolong", "note mate"}


STUCK_EXPORT = """
import os, sys
from longhold.adapters.backends.samples import sample_events
from longhold.adapters.transfer.export_files import write_export
from longhold.domain.history.ledger import Ledger
from longhold.domain.history.lineage import origins_of

def batches():
    yield sample_events(range(1, 500))
    print("writing", flush=True)
    sys.stdin.read()

if sys.argv[2] == "named":
    vars(os).pop("O_TMPFILE", None)
write_export(sys.argv[1], None, True, batches(), None, origins_of(Ledger(), 0))
"""


@pytest.mark.parametrize("files", ["nameless", "named"])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, None])
def test_an_export_leaves_the_old_file_or_the_new_and_nothing_else(tmp_path, files, ending):
    (file := tmp_path / "all.jsonl").write_text("the last backup")
    command = [sys.executable, "-c", STUCK_EXPORT, file, files]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as process:
        assert process.stdout.readline() == b"writing\n"
        if ending:
            os.killpg(process.pid, ending)
            process.wait()
    wait_until(lambda: list(tmp_path.iterdir()) == [file])
    if ending:
        assert file.read_text() == "the last backup"
    else:
        assert (file.read_bytes().count(b"\n"), file.stat().st_mode & 0o777) == (499, 0o600)


@pytest.mark.parametrize("rows", ["id,text\n1,zqsecret\n2,kept\n", "text\nzqsecret\nkept\n"])
def test_a_load_that_is_run_again_leaves_out_what_was_forgotten(store, tmp_path, rows):
    (file := tmp_path / "notes.csv").write_text(rows)
    store.load(file)
    store.forget_all(namespace="default", where={"text": "zqsecret"})
    store.compact()
    assert (store.load(file), list(texts(store).values())) == (Loaded(0, 2), ["kept"])


def test_a_load_does_not_undo_what_happens_while_it_embeds(store, tmp_path, monkeypatch):
    def meanwhile(*_):
        store.remember_many({"id": id, "text": "by hand"} for id in "12")
        store.forget("1")

    monkeypatch.setattr(Load, "_collect", meanwhile)
    (file := tmp_path / "notes.csv").write_text("id,text\n1,a\n2,b\n3,c\n")
    assert (store.load(file), texts(store)) == (Loaded(1, 2), {"2": "by hand", "3": "c"})
