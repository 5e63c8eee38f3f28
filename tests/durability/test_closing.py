"""What the last `close` waits for."""

import numpy as np
import pytest
import stores

from longhold.actors.backend import Follower
from longhold.actors.router import maintenance
from longhold.actors.router.array import StorageArray
from longhold.domain.history.events import Events


@pytest.mark.parametrize("is_erasing", [False, True])
def test_a_large_store_waits_for_an_audit_only_if_it_has_something_to_erase(
    open_store, monkeypatch, is_erasing
):
    store = open_store()
    store.remember("first", id="first")
    stores.put_away(store)

    def endless_audit(follower, *_):
        return follower._receipt(np.zeros(0, np.int64), Events.empty())

    def settle(*arguments, **options):
        left_behind.append(real(*arguments, **options))
        return left_behind[-1]

    real, left_behind = StorageArray.settle, []
    monkeypatch.setattr(Follower, "audit", endless_audit)
    monkeypatch.setattr(StorageArray, "settle", settle)
    monkeypatch.setattr(maintenance, "QUICK_AUDIT_EVENTS", 0)
    monkeypatch.setattr(maintenance, "_DRAIN_SECONDS", 0.2 if is_erasing else 120)
    store = open_store()
    store.forget("first") if is_erasing else store.remember("second")
    store.close()
    assert set(left_behind[0]) == ({"db", "cold"} if is_erasing else set())
    if not is_erasing:
        assert [backend.lag for backend in open_store().status().backends.values()] == [0, 0]
