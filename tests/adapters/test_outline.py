"""An outline gives what a look at every row would, and reads few rows where times follow the log."""

import numpy as np
import pytest

from longhold.adapters.partition import outline
from longhold.adapters.partition.kernels.bitmaps import to_bitmap
from longhold.domain.columns import Columns

TIMES = {
    "rising": lambda rng, size: np.arange(size) // 3,
    "equal": lambda rng, size: np.full(size, 7),
    "random": lambda rng, size: rng.integers(-5, 5, size),
    "drifting": lambda rng, size: np.arange(size) // 100 + rng.integers(-1, 2, size),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(outline, "BLOCK_WORDS", 1)


def snapshots(shape, seed):
    """Of one partition, in any order, each with a selection."""
    rng, size = np.random.default_rng(seed), 900
    forgotten = (rng.random(size) < 0.1) | (np.arange(size) // 64 == seed)
    whole = {
        "created_at": TIMES[shape](rng, size) * ~forgotten,
        "namespace_hash": rng.geometric(0.5, size) * ~forgotten,
        "forgotten": forgotten,
    }
    for end in rng.integers(0, size, 20):
        chosen = ~forgotten[:end] & (rng.random(end) < rng.choice([0, 0.02, 0.5, 1]))
        yield Columns({name: column[:end] for name, column in whole.items()}), chosen


@pytest.mark.parametrize("shape", TIMES)
@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_look_at_every_row(shape, seed):
    own = outline.Outline()
    for columns, chosen in snapshots(shape, seed):
        rows, bitmap = np.flatnonzero(chosen), to_bitmap(chosen)
        in_order = rows[np.lexsort((rows, columns["created_at"][rows]))]
        for limit in (0, 1, 20, 100, 1000):
            for step in (1, -1):
                found = own.first_in_time(columns, bitmap, limit, newest_first=step < 0)
                assert set(in_order[::step][:limit]) <= set(found) <= set(rows)
        examples, hashes = own.one_of_each_namespace(columns, bitmap), columns["namespace_hash"]
        assert chosen[examples].all() and sorted(hashes[examples]) == sorted(set(hashes[rows]))


@pytest.mark.parametrize("shape", ["rising", "equal"])
@pytest.mark.parametrize("newest_first", [False, True])
def test_it_leaves_few_rows_where_times_follow_the_log(shape, newest_first):
    columns = Columns({"created_at": TIMES[shape](None, 5000), "forgotten": np.zeros(5000, bool)})
    found = outline.Outline().first_in_time(columns, to_bitmap(np.ones(5000, bool)), 20, newest_first)
    assert 20 <= len(found) <= 128
