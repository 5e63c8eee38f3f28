"""A write returns only when a backend holds it, whichever way it races with the reconciler."""

import pytest

from longhold.actors.router import array


@pytest.mark.parametrize("reported", [True, False])
def test_a_stand_in_that_was_moved_past_a_write_still_gets_it(on_redis, redis, monkeypatch, reported):
    monkeypatch.setattr(array, "_WRITE_SECONDS", 60)
    store = on_redis(routing=[{"strategy": "selective", "to": ["hot"]}])
    store.sync()
    confirm, raced = array.StorageArray.confirm, []

    def racing(self, pushes):
        if not raced:  # the reconciler's turn comes while "hot" still seems to be up
            raced.append(order := self._order("db", self.plan._next_delivery("db")))
            receipt = self.backend_pool.ask("db", order.call, timeout=60)
            if reported:
                self.report("db", order.operation, receipt)
        return confirm(self, pushes)

    with monkeypatch.context() as patch:
        patch.setattr(array.Reconciliation, "next_operation", lambda *_, **__: None)
        patch.setattr(array.StorageArray, "confirm", racing)
        redis.kill()
        store.remember("a", id="a")
        assert store.inspect("a").versions == {"hot": None, "db": 1, "cold": None}
