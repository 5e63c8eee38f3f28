"""An index is saved in segments: a change rewrites only its own, and the answers are those of one index."""

import mmap
from pathlib import Path

import numpy as np
import psutil
import pytest
import stores
from processes import wait_until
from samples import Letters
from traces import flip, places_with

from longhold.adapters.partition.indexing import index_file, saving, segments

ROWS = 8


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(segments, "ROWS", ROWS)


@pytest.fixture
def written(monkeypatch):
    """The number of each segment that is written."""
    numbers = []

    def write(folder, number, segment):
        numbers.append(number)
        return index_file.write_segment(folder, number, segment)

    monkeypatch.setattr(saving, "write_segment", write)
    return numbers


def word(n):
    return f"zq{chr(97 + n // 10)}{chr(97 + n % 10)}q"


def note(n):
    return {"id": str(n), "text": f"note {word(n)} of {n % 3}", "vector": [np.cos(n / 9), np.sin(n / 9)]}


def files(store):
    return sorted(store.path.glob("partitions/000_*/index-*"))


def answers(store, rows=range(0, 36, 5)):
    asked = [{"query": f"{word(n)} of {n % 3}"} for n in rows] + [{"vector": note(n)["vector"]} for n in rows]
    return [[hit.memory.id for hit in store.recall(k=4, **each)] for each in asked]


@pytest.fixture(params=[1000, 36], ids=["active", "frozen"])
def saved(request, open_store):
    """Four full segments, and the start of a fifth."""
    store = open_store(partition_capacity=request.param)
    for start in range(0, 39, 13):
        store.remember_many(map(note, range(start, start + 13)))
    stores.put_away(store)
    assert len(files(store)) == 5
    return open_store()


@pytest.mark.parametrize("rows", [[11], [7, 8], [33]])
def test_an_erasure_rewrites_only_the_segments_of_its_rows(saved, written, rows):
    before = files(saved)
    for row in rows:
        saved.forget(str(row))
    expected = answers(saved)
    saved.compact()
    own = [row // ROWS for row in rows]
    # The tombstones fill the fifth segment, which is then saved in the background, erased or not.
    assert sorted(number for number in written if number < 4) == [number for number in own if number < 4]
    assert [path.exists() for path in before[:4]] == [number not in own for number in range(4)]
    assert [places_with(word(row), saved.path) for row in rows] == [[]] * len(rows)
    assert answers(saved) == expected


def test_a_checkpoint_writes_only_what_is_new(saved, open_store, written):
    full = files(saved)[:4]
    saved.remember(**note(50))
    stores.put_away(saved)
    assert len(written) == 1 and files(saved)[:4] == full
    stores.put_away(open_store())
    assert len(written) == 1


@pytest.mark.parametrize("harm", [flip, Path.unlink])
def test_the_segments_before_a_lost_one_are_kept(saved, open_store, written, harm):
    expected = answers(saved)
    stores.put_away(saved)
    harm(files(saved)[2])
    store = open_store()
    assert answers(store) == expected
    stores.put_away(store)
    assert written == [2, 3, 4] and len(files(store)) == 5


@pytest.mark.parametrize("new_one_is_saved", [False, True])
def test_a_segment_from_before_an_erasure_is_erased_when_it_is_opened(saved, open_store, new_one_is_saved):
    old, data = files(saved)[1], files(saved)[1].read_bytes()
    saved.forget("11")
    stores.put_away(saved)
    if not new_one_is_saved:
        files(saved)[1].unlink()
    old.write_bytes(data)
    assert places_with(word(11), saved.path)
    store = open_store()
    assert store.recall(word(11)) == []
    wait_until(lambda: not places_with(word(11), store.path))


def test_a_refused_save_leaves_no_erased_word_and_is_made_up_for(saved, monkeypatch):
    def refuse(*_):
        raise OSError("no space")

    expected = answers(saved)
    with monkeypatch.context() as patch:
        patch.setattr(index_file, "write_batch", refuse)
        saved.forget("18")
        saved.compact()
        assert places_with(word(18), saved.path) == []
    wait_until(lambda: len(files(saved)) == 5)
    assert answers(saved)[:8:7] == expected[:8:7]


def test_the_first_vector_may_come_after_segments_without_any(open_store):
    store = open_store()
    store.remember_many({"text": f"plain {n}"} for n in range(20))
    stores.put_away(store)
    without_codes = {path: path.read_bytes() for path in files(store)}
    (store := open_store()).remember(**note(1))
    for step in ("running", "reopened", "a crash left a segment without codes"):
        assert [hit.memory.id for hit in store.recall(vector=[1, 0])] == ["1"], step
        assert len(store.recall("plain", k=30)) == 20
        stores.put_away(store)
        if step == "reopened":
            files(store)[1].unlink()
            (old := sorted(without_codes)[1]).write_bytes(without_codes[old])
        store = open_store()


def test_saved_segments_leave_the_heap_and_are_searched_in_their_files(open_store, monkeypatch):
    monkeypatch.setattr(segments, "ROWS", rows := mmap.PAGESIZE)
    store = open_store(embedder=Letters(letters="wazy"))
    store.remember("A cat sat on a mat. " * 200 + "Fizz buzz. " * 200, id="long")
    store.remember_many({"id": str(n), "text": "x", "vector": [1, 0, 0, n]} for n in range(2 * rows))

    [partition] = stores.workers_of(store, "PartitionHost")[0].shell.result().object._open.values()
    wait_until(lambda: len(partition.index._mapped) == 2)
    areas = [each for each in psutil.Process().memory_maps(grouped=False) if "index-" in each.path]
    starts = {int(each.addr.partition("-")[0], 16) for each in areas}
    index = partition.index
    for array in [*index.columns.as_dict().values(), index.codes.first.lines, index.codes.further.lines]:
        assert array.ctypes.data in starts
    store.remember("the last", id="last", vector=[0, 0, 0, -1])
    for vector, id in {(0, 0, 1, 0): "long", (1, 0, 0, 0): "0", (0, 0, 0, -1): "last"}.items():
        assert store.recall(vector=vector, k=1)[0].memory.id == id
