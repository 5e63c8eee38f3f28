"""No failure in the background goes unseen, stops another task, or puts a secret in the log file."""

import errno
import logging
import shutil
import threading

import pytest
import stores
from processes import wait_until
from traces import is_whole, places_with

import longhold
from longhold.actors.reconciler import Reconciler
from longhold.actors.router import maintenance
from longhold.actors.router.array import StorageArray
from longhold.actors.router.partition_pool import PartitionPool
from longhold.adapters.storage import operator_log
from longhold.adapters.storage.arrow_files import Unsound
from longhold.adapters.storage.journal import Journal
from longhold.cli import output, views
from longhold.domain.health import TaskHealth


def fail(*_, **__):
    try:
        raise OSError(errno.ENOSPC, "zqsecret", "zqsecret")
    except OSError as error:
        raise ValueError("cannot take 'zqsecret' to redis://me:zqpassword@host") from error


def task(store, name):
    return store.status().tasks[name]


def logged(store):
    return (store.path / operator_log.NAME).read_text()


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name in ("_ERASE_SECONDS", "_TRIM_SECONDS", "_PING_SECONDS"):
        monkeypatch.setattr(maintenance, name, 0.1)
    monkeypatch.setattr("longhold.actors.router.administration.GRACE_SECONDS", 0)


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("erase", (Journal, "erase")),
        ("trim log", (Journal, "trim_log")),
        ("flush", (Journal, "flush")),
        ("start partitions", (PartitionPool, "prepare")),
        ("tend reconciler", (Reconciler, "tend")),
    ],
)
def test_a_failing_task_shows_blocks_no_other_and_recovers(open_store, monkeypatch, capfd, name, step):
    real, broken = getattr(*step), threading.Event()
    monkeypatch.setattr(*step, lambda *a, **k: (fail if broken.is_set() else real)(*a, **k))
    store = open_store()
    assert store.verify().ok
    broken.set()
    wait_until(lambda: task(store, name).failures > 1)
    failed = task(store, name)
    assert "cannot take" in failed.last_error and "zqpassword" not in failed.last_error
    assert failed.last_success < failed.last_failure
    assert f"background task {name!r} is failing" in store.status().warnings
    assert any(name in fault for fault in store.verify().faults)
    for other in {"erase", "trim log", "flush", "start partitions"} - {name}:
        wait_until(lambda other=other: task(store, other).last_success > failed.last_failure)

    broken.clear()
    wait_until(lambda: not task(store, name).failing and is_whole(store))
    assert task(store, name).last_error and store.verify().ok
    assert logged(store).count(f"task {name!r} failed") == 1
    assert f"task {name!r} works again" in logged(store)
    assert "zq" not in logged(store)
    assert capfd.readouterr().err == ""


def test_a_hung_erasure_holds_up_neither_status_nor_the_other_tasks(store, monkeypatch):
    hung, released = threading.Event(), threading.Event()
    monkeypatch.setattr(PartitionPool, "reindex", lambda *_: (hung.set(), released.wait()))
    store.remember("a", id="a")
    store.update("a", text="b")
    store.forget("a")
    try:
        assert hung.wait(60)
        before = store.status()
        assert before.unerased == 1
        for name in ("trim log", "tend reconciler", "collect health"):
            wait_until(lambda name=name: task(store, name).last_success != before.tasks[name].last_success)
    finally:
        released.set()
    wait_until(lambda: not store.status().unerased)


@pytest.mark.parametrize("step", [(Reconciler, "_carry_out"), (StorageArray, "next_order")])
def test_a_backend_whose_reconciler_thread_dies_is_not_healthy(open_store, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(*step, fail)
        store = open_store()
        store.remember("zqsecret")
        wait_until(lambda: not store.status().backends["cold"].healthy)
        assert "cannot take" in store.status().backends["cold"].error
        assert task(store, "reconcile cold").failing
        assert not store.verify().ok
        with pytest.raises(longhold.Unavailable, match="reconciliation failed"):
            store.sync(0.1)
        wait_until(lambda: "backend 'cold' is down" in logged(store))
    wait_until(lambda: is_whole(store) and store.verify().ok)
    assert "zq" not in logged(store)


def test_the_death_of_the_reconciler_shows_after_it_is_replaced(store):
    assert store.verify().ok
    [reconciler] = stores.workers_of(store, "Reconciler")
    reconciler.kill()
    wait_until(lambda: "died" in task(store, "tend reconciler").last_error)
    store.remember("a")
    wait_until(lambda: is_whole(store) and not task(store, "tend reconciler").failing)


def test_a_failing_save_of_an_index_shows_and_is_logged(open_store, monkeypatch):
    store = open_store(partition_capacity=4)
    with monkeypatch.context() as patch:
        patch.setattr("longhold.adapters.partition.indexing.index_file.write_batch", fail)
        store.remember_many({"text": "zqsecret"} for _ in range(4))
        wait_until(lambda: "background task 'save index 0' is failing" in store.status().warnings)
        assert any("save index 0" in fault for fault in store.verify().faults)
    wait_until(lambda: store.verify().ok)
    assert "task 'save index 0' failed" in logged(store) and "zq" not in logged(store)


def test_each_store_logs_to_its_own_file_alone(open_store, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    erase = Journal.erase
    monkeypatch.setattr(
        Journal, "erase", lambda it, *a: (fail if it._folder.name == "bad" else erase)(it, *a)
    )
    good, bad = open_store("good"), open_store("bad")
    assert (good.verify().ok, bad.verify().ok) == (True, False)
    assert "ValueError at" in logged(bad) and "No space left on device" in logged(bad)
    assert places_with("failed", good.path) == []
    assert not [record for record in caplog.records if "longhold" in record.name]


def test_the_log_file_rotates_is_private_and_brings_no_folder_back(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(operator_log, "MOST_BYTES", 200)
    (folder := tmp_path / "store").mkdir()
    log = operator_log.logger_for(folder)
    for number in range(100):
        log.error("record %d \udcff", number)
    files = sorted(folder.iterdir())
    assert [each.name for each in files] == ["longhold.log", "longhold.log.1", "longhold.log.2"]
    assert {each.stat().st_mode & 0o777 for each in files} == {0o600}
    assert "record 99" in files[0].read_text()
    shutil.rmtree(folder)
    log.error("too late")
    assert not folder.exists() and capfd.readouterr().err == ""


def test_a_step_that_fails_on_a_stop_is_logged_and_the_next_still_runs(store, monkeypatch):
    store.remember("a")
    monkeypatch.setattr(PartitionPool, "checkpoint", fail)
    stores.put_away(store)
    assert "task 'save indexes' failed" in logged(store)
    assert sum(path.stat().st_size for path in store.path.glob("log/*")) == 0


def test_the_command_line_shows_tasks_and_what_is_not_erased(store, monkeypatch, capsys):
    monkeypatch.setattr(Journal, "erase", fail)
    store.forget(store.remember("a").id)
    wait_until(lambda: task(store, "erase").failing)
    output.show(views.status("folder", store.status()))
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["forgotten,", "not", "yet", "erased", "1"] in lines
    assert any(line[:2] == ["erase", "failing"] and "ValueError:" in line for line in lines)


def test_a_failed_task_is_due_again_after_a_pause_that_grows(monkeypatch):
    now, health, pauses = 0.0, TaskHealth(), []
    monkeypatch.setattr("longhold.domain.health.time", type("Clock", (), {"monotonic": lambda: now}))
    for _ in range(9):
        with health.attempt():
            fail()
        failed_at = now
        while not health.should_retry:
            now += 0.125
        pauses.append(now - failed_at)
    assert pauses == sorted(pauses) and pauses[0] < 1 and pauses[-1] == 60
    health.succeed()
    assert not health.should_retry and health.status.last_error


def test_a_file_that_is_damaged_while_the_store_opens_costs_only_another_try(open_store, monkeypatch):
    index = Journal._index

    def damaged_once(*_):
        monkeypatch.setattr(Journal, "_index", index)
        raise Unsound("a file")

    store = open_store()
    store.remember("a")
    stores.put_away(store)
    monkeypatch.setattr(Journal, "_index", damaged_once)
    assert open_store().count() == 1
