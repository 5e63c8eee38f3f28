"""Erasure that no one asks for: on the last close, on a stop, at a start, and inside a reembed's files."""

import errno
import shutil

import pytest
import stores
from processes import wait_until
from samples import Letters, add_secret
from traces import flip, places_with, texts

import longhold
from longhold.actors.protocols import RouterCalls
from longhold.actors.router import maintenance
from longhold.actors.runtime.calls import Actor
from longhold.adapters.storage import settings_file
from longhold.adapters.storage.event_files import EventFile
from longhold.adapters.storage.journal import Journal
from longhold.adapters.storage.staging import Staging


@pytest.fixture(autouse=True)
def no_erasure_by_the_clock(monkeypatch):
    monkeypatch.setattr(maintenance, "_ERASE_SECONDS", 1e6)
    monkeypatch.setattr(maintenance, "_DRAIN_SECONDS", 120)


@pytest.fixture
def forgetful(open_store):
    """A store that has just forgotten a memory of which every copy has text."""
    with open_store() as store:
        add_secret(store)
    store = open_store()
    assert store.verify().ok
    store.forget("zqsecretid")
    assert {"log", "memories.db", "cold"} & {
        each.split("/")[0] for each in places_with("zqsecret", store.path)
    }
    return store


def test_the_last_close_erases(forgetful, open_store):
    open_store().close()
    assert places_with("zqsecret", forgetful.path)
    forgetful.close()
    stores.stop(gracefully=False)
    assert places_with("zqsecret", forgetful.path) == []


def test_a_stop_erases_for_a_program_that_never_closed(forgetful):
    forgetful._connection._closed.set()
    stores.stop(gracefully=True)
    assert places_with("zqsecret", forgetful.path) == []


def test_a_start_erases_what_a_crash_left(forgetful, open_store):
    assert forgetful.status().unerased == 1
    stores.crash(forgetful)
    store = open_store()
    wait_until(lambda: not store.status().unerased)
    assert places_with("zqsecret", store.path) == []


def test_a_backend_that_missed_an_erasure_is_erased_by_a_later_short_run(on_redis, redis):
    store = on_redis()
    add_secret(store)
    store.sync()
    redis.client().save()
    redis.kill()
    store.forget_all(namespace="default")
    stores.put_away(store)
    store = on_redis()
    assert store.status().unerased == 34  # one of them was forgotten before
    stores.crash(store)
    redis.start()
    on_redis().close()
    stores.stop(gracefully=False)
    assert places_with("zqsecret", store.path, redis) == []
    assert on_redis().status().unerased == 0


def test_an_erasure_that_fails_on_close_is_done_by_the_next_run(forgetful, open_store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "erase", refuse)
        stores.put_away(forgetful)
    assert "task 'erase' failed" in (forgetful.path / "longhold.log").read_text()
    open_store().close()
    assert places_with("zqsecret", forgetful.path) == []


def refuse(*_):
    raise OSError(errno.EIO, "refused")


@pytest.fixture
def half_staged(open_store, tmp_path):
    """Thirty memories, of which a reembed has staged twenty. The first is a secret."""
    with open_store(embedder=Letters(), partition_capacity=10) as store:
        store.remember_many({"id": str(n), "text": f"note {n}" if n else "zqsecret"} for n in range(30))
    with pytest.raises(longhold.EmbeddingFailed):
        longhold.reembed(tmp_path / "store", Letters("new", "wxyz", calls_left=2))
    assert any(place.startswith("reembedding") for place in places_with("zqsecret", store.path))
    return open_store(embedder=Letters())


def finish(store, left=range(1, 30)):
    """Ends the reembed, checks the result, and says how many texts that had to embed."""
    store.close()
    model = Letters("new", "wxyz")
    with longhold.reembed(store.path, model) as store:
        assert texts(store) == {str(n): f"note {n}" for n in left}
        assert {len(each.vector) for each in store.browse()} == {4}
        assert store.verify().ok
    assert places_with("zqsecret", store.path) == []
    return model.embedded


def test_an_erasure_reaches_the_staged_files_and_the_reembed_goes_on(half_staged):
    half_staged.forget("0")
    half_staged.compact()
    assert places_with("zqsecret", half_staged.path) == []
    assert finish(half_staged) < 20


def test_an_erasure_that_fails_in_the_staged_files_is_retried(half_staged, monkeypatch):
    write = EventFile.write
    half_staged.forget("0")
    with monkeypatch.context() as patch:
        patch.setattr(
            EventFile, "write", lambda at, it: refuse() if "reembedding" in at.parts else write(at, it)
        )
        with pytest.raises(longhold.WriteFailed):
            half_staged.compact()
        assert half_staged.status().unerased == 1
        assert not half_staged.verify().ok
    wait_until(lambda: not half_staged.status().unerased)
    assert places_with("zqsecret", half_staged.path) == []
    assert finish(half_staged) < 20


def test_a_damaged_staged_file_is_not_copied_by_an_erasure(half_staged):
    flip(min(half_staged.path.glob("reembedding/*/partitions/*/*.arrow")))
    half_staged.forget("0")
    half_staged.compact()
    assert finish(half_staged) >= 29


def test_what_a_failed_switch_left_is_erased(half_staged, open_store, monkeypatch):
    half_staged.close()
    with monkeypatch.context() as patch, pytest.raises(longhold.WriteFailed):
        patch.setattr(settings_file, "write_settings", refuse)
        longhold.reembed(half_staged.path, Letters("new", "wxyz"))
    [staged] = half_staged.path.glob("reembedding/*")
    (staged / "partitions" / ".killed.unfinished").write_text("zqsecret")
    with open_store(embedder=Letters()) as store:
        store.forget("0")
    assert places_with("zqsecret", store.path) == []


@pytest.mark.parametrize("meanwhile", ["erasure", "one file lost", "all files lost"])
def test_the_switch_takes_every_event_or_none(half_staged, monkeypatch, meanwhile):
    commit, folder = Staging.commit, half_staged.path
    [worker] = stores.workers_of(half_staged, "Router")

    def disturbed(*arguments):
        monkeypatch.setattr(Staging, "commit", commit)
        if meanwhile == "erasure":
            Actor(worker).submit(RouterCalls.compact)
            wait_until(lambda: not places_with("zqsecret", folder / "partitions"))
        elif meanwhile == "one file lost":
            sorted(folder.glob("reembedding/*/partitions/*/*.arrow"))[1].unlink()
        else:
            shutil.rmtree(folder / "reembedding")
        commit(*arguments)

    half_staged.forget("0")
    monkeypatch.setattr(Staging, "commit", disturbed)
    monkeypatch.setattr(
        maintenance.Maintenance, "leave", lambda _: None, raising=False
    )  # or the close erases
    half_staged.close()
    with longhold.reembed(folder, Letters("new", "wxyz")) as store:
        assert texts(store) == {str(n): f"note {n}" for n in range(1, 30)}
        assert {len(each.vector) for each in store.browse()} == {4}
        store.compact()
    assert places_with("zqsecret", folder) == []


def test_staged_files_of_another_history_are_not_taken(half_staged, open_store, tmp_path):
    with open_store("other", embedder=Letters(), partition_capacity=10) as other:
        other.remember_many({"id": str(n), "text": f"note {n}"} for n in range(40, 45))
    shutil.copytree(half_staged.path / "reembedding", other.path / "reembedding")
    finish(other, left=range(40, 45))
