"""A large store goes on with the day's audit where the last router stopped."""

import json
import sqlite3
from contextlib import closing

import pytest
import stores
from processes import wait_until

from longhold.actors.backend import Follower
from longhold.domain.replication import reconciliation

EVENTS = 50


@pytest.fixture
def audited(open_store, monkeypatch):
    """The first numbers of the spans that are read, after a store has been audited and stopped."""
    monkeypatch.setattr(reconciliation, "QUICK_AUDIT_EVENTS", 10)
    store = open_store()
    store.remember_many({"id": str(n), "text": f"secret{n}x"} for n in range(EVENTS))
    store.sync()
    stores.put_away(store)
    firsts, audit = [], Follower.audit

    def noting(follower, session, first, last):
        firsts.append(first)
        return audit(follower, session, first, last)

    monkeypatch.setattr(Follower, "audit", noting)
    return firsts


def lose_a_row(folder):
    with closing(sqlite3.connect(folder / "memories.db")) as db, db:
        db.execute("DELETE FROM events WHERE number = 3")


def test_what_was_audited_today_is_not_read_again(open_store, audited, monkeypatch, tmp_path):
    monkeypatch.setattr("longhold.actors.router.maintenance.QUICK_AUDIT_EVENTS", 10)
    for visit in range(1, 3):
        store = open_store()
        store.remember("more")
        assert store.get("3").text == "secret3x"
        stores.put_away(store)
        noted = json.loads((tmp_path / "store" / "audited").read_text())
        assert [number for _, (_, number), _ in noted] == [EVENTS + visit] * 2
    assert all(first > EVENTS for first in audited)


def test_sync_takes_nothing_on_trust(open_store, audited, tmp_path):
    lose_a_row(tmp_path / "store")
    store = open_store()
    store.sync()
    assert any("had to be mended" in warning for warning in store.status().warnings)


def test_an_erasure_reaches_what_was_skipped(open_store, audited, tmp_path):
    store = open_store()
    store.forget("7")
    stores.put_away(store)
    files = [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
    assert [path for path in files if b"secret7x" in path.read_bytes()] == []
    assert any(b"secret8x" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url, through, time: [url, through, time - reconciliation.SCRUB_SECONDS],
        lambda url, through, time: [url, through, time + 3600],
        lambda url, through, time: [url, [through[0] + 1, through[1]], time],
        lambda url, through, time: [url, [through[0], EVENTS + 1], time],
        lambda url, through, time: [url, [through[0], -(10**9)], time],
        lambda url, through, time: [url + "2", through, time],
        lambda url, through, time: "junk",
    ],
    ids=["a day old", "ahead", "of a fork", "past the end", "before the start", "of another", "damaged"],
)
def test_a_note_that_does_not_fit_is_ignored(open_store, audited, tmp_path, spoil):
    path = tmp_path / "store" / "audited"
    path.write_text(json.dumps([spoil(*note) for note in json.loads(path.read_text())]))
    lose_a_row(tmp_path / "store")
    store = open_store()
    wait_until(lambda: any("had to be mended" in warning for warning in store.status().warnings))
