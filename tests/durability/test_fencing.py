"""A router that lost its lock while it was frozen, as on a network file system, and then wakes."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import stores

from longhold.actors.protocols import router_name
from longhold.actors.runtime.protocol import Gone
from longhold.domain.history.commands import Remember
from longhold.domain.model.drafts import new_draft, to_events


@pytest.mark.parametrize("earlier", [[], ["before"]])
def test_a_write_that_was_under_way_leaves_no_trace(open_store, monkeypatch, earlier):
    old = open_store()
    old.remember_many([{"text": text} for text in earlier])
    old.sync()
    frozen, woken, pwrite = threading.Event(), threading.Event(), os.pwrite

    def freezing(descriptor, data, offset):
        if b"stale" in bytes(data):
            frozen.set()
            assert woken.wait(60)
        return pwrite(descriptor, data, offset)

    monkeypatch.setattr(os, "pwrite", freezing)
    router = stores.router_of(old)
    stale = Remember(to_events([new_draft({"text": "stale"}, "default", 1) for _ in range(3)]))
    with ThreadPoolExecutor() as pool:
        write = pool.submit(router.write, 1, stale, False)
        assert frozen.wait(60)
        old._connection._closed.set()
        engine, router._stopping = router.parts.engine, True
        router._background.stop()  # its other threads stand still too
        router._occupancy.stop_listening()
        engine.supervisor.disband()
        router._runtime.retire(router_name(old.path))
        for locked in ("lock", "holder"):
            (old.path / locked).unlink()

        new = open_store()
        new.remember("after")
        woken.set()
        with pytest.raises(Gone):
            write.result(60)
    engine.hold.release()
    stores.crash(new)

    store = open_store()
    assert [each.text for each in store.browse()] == [*earlier, "after"]
    assert store.verify().ok
