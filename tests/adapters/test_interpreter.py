"""A kernel does the same in the interpreter as in machine code."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from comparing_kernels import both_ways  # noqa: F401

from longhold.adapters.partition.indexing import encoding, words
from longhold.adapters.partition.indexing.postings import Run
from longhold.adapters.partition.kernels.bitmaps import count_rows, to_bitmap
from longhold.adapters.partition.kernels.kernel import Helper
from longhold.adapters.partition.kernels.schedule import SCHEDULE
from longhold.adapters.partition.kernels.sources import names_in
from longhold.adapters.partition.vectors import graph, nearest
from longhold.adapters.partition.vectors.scores import empty_top

WORDS = ["tea", "coffee", "garden", "train", "ticket", "sister", "piano", "winter", "lisbon", "café"]


def reached_from(functions):
    for function in functions:
        named = map(function.source.__globals__.get, names_in(function.source.__code__))
        yield from (function, *reached_from(each for each in named if isinstance(each, Helper)))


class Embedder:
    name = "by words"

    def embed(self, texts):
        return [np.random.default_rng(list(text.encode())).normal(size=150) for text in texts]


def test_every_kernel_does_the_same_both_ways(both_ways, open_store, monkeypatch):  # noqa: F811
    chance, store = np.random.default_rng(0), open_store(embedder=Embedder())
    for batch in range(3):
        store.remember_many(
            {
                "id": f"{batch}-{row}",
                "text": " ".join(chance.choice(WORDS, 900 if row == 7 else chance.integers(1, 9))),
                "session": f"s{row % 3}",
                "importance": chance.random(),
                "created_at": datetime.now(UTC) - timedelta(days=90 * chance.random()),
                "metadata": {"place": str(chance.choice(WORDS)), "row": row},
            }
            for row in range(25)
        )
        assert store.recall("tea in the garden")
    store.forget("0-3")
    assert store.recall("piano", where={"metadata.place": {"$contains": "ff"}, "metadata.row": {"$gt": 2}})
    assert store.recall("sister", where={"text": {"$contains": "tea"}})
    for few in (nearest._FEW, 0):
        monkeypatch.setattr(nearest, "_FEW", few)
        assert all(store.recall_many(vectors=chance.normal(size=(2, 150)), k=5))

    selected, prints = to_bitmap(chance.random(70) < 0.8), chance.integers(9, size=70).astype(np.uint32) << 28
    encoding.erase(chance.integers(1 << 62, size=(9, 4)).astype(np.uint64), np.array([2, 8]))
    words.without_copies(selected, prints, np.unique(prints[:3]))
    zeros, cosines = np.zeros(70, np.int64), -np.sort(-chance.random((4, 16), np.float32))
    strength = (
        chance.random(70, np.float32),
        zeros,
        zeros.astype("u1"),
        zeros.astype("i4"),
        np.ones(1),
        0.3,
        0,
    )
    graph._settle(
        chance.integers(70, size=(4, 16)), cosines, selected, strength, 0.3, 0.1, *empty_top(4, 5, 0.1)
    )

    assert [each.source.__name__ for each in set(SCHEDULE.kernels) - set(reached_from(both_ways))] == []


def test_a_count_stops_at_its_greatest_both_ways(both_ways):  # noqa: F811
    assert Run.of([b"a"] * 70_000, np.zeros(70_000, np.int64)).counts.tolist() == [0xFFFF]


@pytest.mark.parametrize(
    "wrong", [np.zeros(4, np.int64), np.zeros(8, np.uint64)[::2], np.zeros((2, 2), "u8")]
)
def test_the_interpreter_refuses_what_machine_code_refuses(wrong):
    SCHEDULE.load_all()
    for way in (count_rows.interpret, count_rows.compiled):
        with pytest.raises(TypeError):
            way(wrong)
