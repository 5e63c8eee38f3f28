"""A partition's file or index is harmed under a running store. No answer may be wrong."""

import errno
import threading

import numpy as np
import pytest
import stores
from processes import wait_until
from traces import contents, fill, places_with

from longhold.adapters import folder_watch
from longhold.adapters.partition import contents as partition_contents
from longhold.adapters.partition.indexing import index, index_file, segments
from longhold.adapters.storage.event_files import EventFile
from longhold.domain.model.drafts import new_draft, to_events

PIECES, INDEXES = "partitions/*/[0-9]*.arrow", "partitions/*/index-*.arrow"


def overwrite(store, pattern, old, new):
    """In place, so that whoever has mapped the file sees it."""
    [path] = [path for path in store.path.glob(pattern) if old in path.read_bytes()]
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(old))
        file.write(new)
    return path


def kill_partitions(store):
    for worker in stores.workers_of(store, "PartitionHost"):
        worker.kill()


def recalled(store, query, namespace="user1"):
    return [hit.memory.text for hit in store.recall(query, namespace=namespace)]


@pytest.fixture(params=[1000, 2], ids=["active", "frozen"])
def mapped(request, open_store, monkeypatch):
    """A store whose partitions have mapped their files and saved indexes."""
    monkeypatch.setattr(segments, "ROWS", 2)  # only a full segment stays mapped
    store = open_store(partition_capacity=request.param)
    store.remember("the zebra is striped", id="zebra", namespace="user1", vector=[1, 0.5, 0.25])
    store.remember("a plain horse", id="horse", namespace="user2", vector=[0, 1, 0])
    store.remember("a goat", id="goat", namespace="user1", vector=[0, 0.75, 1])
    stores.put_away(store)
    store = open_store()
    assert recalled(store, "zebra") == ["the zebra is striped"]
    return store


def test_an_index_is_not_rebuilt_from_damaged_events(mapped):
    for path in mapped.path.glob(INDEXES):
        path.unlink()
    overwrite(mapped, PIECES, b'user1","zebra', b"user3")
    kill_partitions(mapped)
    assert recalled(mapped, "zebra", "user3") == []
    assert mapped.forget_all(namespace="user3") == 0
    assert recalled(mapped, "zebra") == ["the zebra is striped"]
    assert mapped.verify().ok


@pytest.mark.parametrize("notices", [True, False])
@pytest.mark.parametrize("new", [b"spotted", b"\xff\xfe"])
def test_recall_gives_the_true_text_and_repairs_the_file(mapped, monkeypatch, new, notices):
    if not notices:  # as when the disk itself changes a byte
        monkeypatch.setattr(folder_watch.FolderWatch, "may_have_changed", lambda _: False)
    path = overwrite(mapped, PIECES, b"striped", new)
    assert recalled(mapped, "zebra") == ["the zebra is striped"]
    assert b"striped" in path.read_bytes()


def test_a_filter_does_not_read_damaged_text(mapped):
    overwrite(mapped, PIECES, b"striped", b"spotted")
    assert mapped.count({"text": {"$contains": "striped"}}, namespace="user1") == 1


def test_forget_all_does_not_go_by_damaged_text(mapped, monkeypatch):
    monkeypatch.setattr(folder_watch.FolderWatch, "may_have_changed", lambda _: False)
    overwrite(mapped, PIECES, b"striped", b"spotted")
    assert mapped.forget_all(namespace="user1", where={"text": {"$contains": "spotted"}}) == 0


def test_a_damaged_vector_does_not_hide_its_memory(mapped):
    overwrite(mapped, PIECES, np.float32([1, 0.5, 0.25]).tobytes(), np.float32([-1, -1, -1]).tobytes())
    assert mapped.recall(vector=[1, 0.5, 0.25], namespace="user1", k=1)[0].memory.id == "zebra"


def test_a_file_that_is_cut_short_is_not_read(mapped):
    for path in mapped.path.glob(PIECES):
        path.write_bytes(b"")
    assert mapped.history("zebra", namespace="user1")[0].text == "the zebra is striped"
    assert recalled(mapped, "zebra") == ["the zebra is striped"]


def test_a_damaged_index_does_not_hide_a_word(mapped):
    overwrite(mapped, INDEXES, index.prefix("user1", "text") + b"zebra", b"12345678zebrb")
    assert recalled(mapped, "zebra") == ["the zebra is striped"]


@pytest.mark.parametrize("change", ["remember", "forget"])
def test_a_save_does_not_vouch_for_a_damaged_index(mapped, open_store, monkeypatch, change):
    monkeypatch.setattr(folder_watch.FolderWatch, "may_have_changed", lambda _: False)
    term = index.prefix("user1", "text") + b"zebra"
    overwrite(mapped, INDEXES, term, term[:-1] + b"b")
    mapped.remember("one more") if change == "remember" else mapped.forget("horse", namespace="user2")
    stores.put_away(mapped)
    assert recalled(open_store(), "zebra") == ["the zebra is striped"]


def test_damage_that_comes_while_indexing_is_not_saved(mapped, open_store, monkeypatch):
    catch_up, harmed = index.Index.catch_up, threading.Event()

    def harming(self, rows):
        if not harmed.is_set() and rows.event_files and "000000000001-" in rows.event_files[0]:
            harmed.set()
            overwrite(mapped, PIECES, b"zebra is", b"zebrb")
        catch_up(self, rows)

    monkeypatch.setattr(index.Index, "catch_up", harming)
    for path in mapped.path.glob(INDEXES):
        path.unlink()
    kill_partitions(mapped)
    assert recalled(mapped, "zebra") == ["the zebra is striped"]
    assert harmed.is_set()


def test_verify_finds_and_repairs_a_damaged_index(open_store):
    store = open_store(partition_capacity=2)
    store.remember_many({"text": text} for text in ("zebra", "horse", "goat"))
    stores.put_away(store)
    store = open_store()
    path = overwrite(store, INDEXES, b"zebra", b"zebrb")
    assert store.verify().partitions == [f"{path} is damaged"]
    assert store.verify(repair=True).ok
    assert recalled(store, "zebra", "default") == ["zebra"]


def test_a_byte_flipped_anywhere_changes_no_answer(open_store, monkeypatch):
    monkeypatch.setattr(segments, "ROWS", 12)
    store, chance = open_store(partition_capacity=32), np.random.default_rng(0)
    expected = fill(store)

    def answers():
        hits = store.recall("note 7", vector=[1, 7, 0], k=5, where={"metadata.n": {"$gt": 2}})
        return [hit.memory for hit in hits], store.count({"text": {"$contains": "note 1"}})

    before = answers()
    for pattern in [PIECES, INDEXES] * 3:
        stores.put_away(store)
        store = open_store()
        assert answers() == before
        path = chance.choice(sorted(store.path.glob(pattern)))
        with path.open("r+b") as file:
            file.seek(at := chance.integers(path.stat().st_size))
            file.write(bytes([path.read_bytes()[at] ^ 0x40]))
        assert answers() == before
    assert contents(store) == expected


@pytest.mark.parametrize("name", [".abc.unfinished", "index-0.0.0-0123456789abcdef.arrow"])
def test_erasure_removes_an_unfinished_or_outdated_index(store, name):
    store.remember("the zebra is striped", id="zebra")
    store.compact()
    next(store.path.glob("partitions/*")).joinpath(name).write_bytes(b"zebra")
    store.forget("zebra")
    store.compact()
    assert places_with("zebra", store.path) == []


def test_opening_removes_what_a_killed_reembed_left_unfinished(open_store):
    stores.put_away(store := open_store())
    (path := store.path / "reembedding" / "model" / ".abc.unfinished").parent.mkdir(parents=True)
    path.write_bytes(b"zebra")
    open_store()
    assert not path.exists()


def test_a_failed_save_of_an_index_is_shown_and_tried_again(open_store, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = open_store(partition_capacity=2)
    with monkeypatch.context() as patch:
        patch.setattr(index_file, "write_batch", refuse)
        store.remember_many({"text": text} for text in ("zebra", "horse"))
        wait_until(lambda: any("save index 0" in fault for fault in store.verify().faults))
    wait_until(lambda: any(store.path.glob(INDEXES)))


def test_the_compiled_checksum_is_that_of_the_events(tmp_path):
    drafts = [new_draft({"text": "é" * length + "x", "vector": [1, length]}, "n", 1) for length in range(40)]
    events = to_events(drafts).editable()
    events.head["number"] = np.arange(1, 41)
    rows = partition_contents.Contents()
    rows.adopt([EventFile.write(tmp_path, events.sealed()).path], is_active=False)
    assert rows.take(np.arange(40)).text.values() == events.text.values()


@pytest.mark.parametrize(
    "harm", [(b"store_id", b"store_ie"), (b"memories.db", b"memories.dc"), (b"=", b"\xff")]
)
def test_verify_finds_damaged_settings_and_saves_them_again(store, harm):
    store.remember("kept", id="kept")
    path = store.path / "longhold.toml"
    sound = path.read_bytes()
    path.write_bytes(sound.replace(*harm, 1))
    [fault] = store.verify().faults
    assert str(path) in fault
    assert store.verify(repair=True).repaired == [fault]
    assert path.read_bytes() == sound
