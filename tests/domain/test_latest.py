import random

import numpy as np
import pytest

from longhold.domain.history.latest import LatestEvents


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_a_dict(seed):
    rng = random.Random(seed)
    halves = [rng.randbytes(8) for _ in range(rng.choice([3, 60, 3000]))] + [bytes(8)]
    latest, model, size = LatestEvents(rng.choice([0, 5000])), {}, 0
    for _ in range(40):
        # Many keys share a half, and so a slot.
        keys = [rng.choice(halves) + rng.choice(halves[-9:]) for _ in range(rng.choice([1, 9, 700, 1500]))]
        latest.follow(np.frombuffer(b"".join(keys), "V16"))
        model.update(zip(keys, range(size + 1, size + 1 + len(keys)), strict=True))
        size += len(keys)
        asked = [rng.choice(halves) + rng.choice(halves[-12:]) for _ in range(50)]
        assert list(map(latest.get, asked)) == [model.get(key, 0) for key in asked]
    assert {key: latest.get(key) for key in model} == model
