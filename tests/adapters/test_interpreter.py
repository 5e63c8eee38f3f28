"""A kernel does the same in the interpreter as in machine code."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from longhold.adapters.partition.indexing import words
from longhold.adapters.partition.indexing.postings import Run
from longhold.adapters.partition.kernels.bitmaps import count_rows, to_bitmap
from longhold.adapters.partition.kernels.kernel import Helper, Kernel
from longhold.adapters.partition.kernels.schedule import SCHEDULE
from longhold.adapters.partition.kernels.sources import names_in
from longhold.adapters.partition.vectors import graph, nearest
from longhold.adapters.partition.vectors.scores import empty_top

WORDS = ["tea", "coffee", "garden", "train", "ticket", "sister", "piano", "winter", "lisbon", "café"]


def assert_same(interpreted, compiled):
    """Fractions may differ in their last digits, as they do between two CPUs."""
    if isinstance(compiled, tuple):
        for pair in zip(interpreted, compiled, strict=True):
            assert_same(*pair)
        return
    assert type(interpreted) is type(compiled)
    if np.asarray(compiled).dtype.kind == "f":
        np.testing.assert_allclose(interpreted, compiled, rtol=1e-5, atol=1e-5, strict=True)
    else:
        np.testing.assert_array_equal(interpreted, compiled, strict=True)


def written(kernel, arguments):
    if kernel.source.__name__ != "encode":
        return arguments
    halves = arguments[-1].view(np.uint32)  # a code has a fraction in it
    return np.delete(halves, -2, axis=1), halves[:, -2].view(np.float32)


@pytest.fixture
def both_ways(monkeypatch):
    """Makes each call of a kernel both ways, and compares. It is the set of those that were called."""
    called, differences = set(), []

    def call(kernel, *arguments):
        copies = deepcopy(arguments)
        result = SCHEDULE._machine_code(kernel, may_compile=True)(*arguments)
        try:
            assert_same(
                (kernel.interpret(*copies), written(kernel, copies)), (result, written(kernel, arguments))
            )
        except Exception as error:  # a store would try again, or report it as its own
            differences.append(f"{kernel.source.__name__}: {error!r}")
        called.add(kernel)
        return result

    monkeypatch.setattr(Kernel, "__call__", call)
    monkeypatch.setattr(SCHEDULE, "note_interpreted", lambda seconds: None)
    yield called
    assert differences == []


def reached_from(functions):
    for function in functions:
        named = map(function.source.__globals__.get, names_in(function.source.__code__))
        yield from (function, *reached_from(each for each in named if isinstance(each, Helper)))


class Embedder:
    name = "by words"

    def embed(self, texts):
        return [np.random.default_rng(list(text.encode())).normal(size=150) for text in texts]


def test_every_kernel_does_the_same_both_ways(both_ways, open_store, monkeypatch):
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
    assert store.recall("piano", where={"place": {"$contains": "ff"}, "row": {"$gt": 2}})
    assert store.recall("sister", where={"text": {"$contains": "tea"}})
    for few in (nearest._FEW, 0):
        monkeypatch.setattr(nearest, "_FEW", few)
        assert all(store.recall_many(vectors=chance.normal(size=(2, 150)), k=5))

    selected, prints = to_bitmap(chance.random(70) < 0.8), chance.integers(9, size=70).astype(np.uint32) << 28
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


def test_a_count_stops_at_its_greatest_both_ways(both_ways):
    assert Run.of([b"a"] * 70_000, np.zeros(70_000, np.int64)).counts.tolist() == [0xFFFF]


@pytest.mark.parametrize(
    "wrong", [np.zeros(4, np.int64), np.zeros(8, np.uint64)[::2], np.zeros((2, 2), "u8")]
)
def test_the_interpreter_refuses_what_machine_code_refuses(wrong):
    for way in (count_rows.interpret, SCHEDULE._machine_code(count_rows, may_compile=True)):
        with pytest.raises(TypeError):
            way(wrong)
