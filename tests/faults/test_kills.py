"""Real Ray, real processes and `kill -9`."""

import gc
import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import private_clusters
import psutil
import pytest
from fault_harness import KINDS
from guests import Guest
from private_clusters import wait_until

import longhold


@pytest.fixture
def guest(tmp_path, own_runtime):
    started = []

    def start(**variables):
        started.append(Guest("store_guest.py", tmp_path / "store", tmp_path, variables))
        return started[-1]

    yield start
    for each in started:
        each.kill()


def test_clients_agree_with_a_dict_through_every_kind_of_fault():
    harness = [sys.executable, Path(__file__).with_name("fault_harness.py")]
    run = subprocess.run(
        [*harness, "--faults", str(len(KINDS))], capture_output=True, text=True, timeout=3600
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["faults"].keys() == KINDS.keys()


def test_four_writers_and_a_kill_of_every_process(guest, own_runtime, tmp_path):
    writers = [guest() for _ in range(4)]
    for name, writer in enumerate(writers):
        writer.send(f"write('first{name}', 200)")
    assert [writer.receive() for writer in writers] == [None] * 4
    assert [writer("store.count()") for writer in writers] == [800] * 4

    for name, writer in enumerate(writers):
        writer.send(f"write('second{name}', 10**9)")
    wait_until(lambda: len((tmp_path / "acknowledged").read_text().split()) > 1000)
    clients = [psutil.Process(writer.process.pid) for writer in writers]
    private_clusters.kill([*clients, *private_clusters.processes(own_runtime)])

    acknowledged, survivor = (tmp_path / "acknowledged").read_text().split(), guest()
    found = survivor("[memory.text for memory in store.browse()]")
    assert set(acknowledged) <= set(found)
    assert len(set(found)) == len(found) <= len(acknowledged) + len(writers)
    assert survivor("store.verify().faults") == []


def test_a_rebuild_that_is_killed_half_way_is_finished_by_the_next_open(guest, own_runtime, tmp_path):
    client, folder = guest(), tmp_path / "store"
    records = "({'text': f'note {n}'} for n in range(12_000))"
    assert client(f"len(store.remember_many({records})), store.shutdown()") == [12_000, None]
    while not 0 < len(list(folder.glob("partitions/*"))) < 40:  # until a kill lands in time
        for part in ("log", "partitions"):
            shutil.rmtree(folder / part, ignore_errors=True)
        (folder / "holder").unlink()
        client = guest()
        wait_until((folder / "holder").exists, pause=0.001)
        cluster = private_clusters.processes(own_runtime)  # listing them takes too long to do it later
        wait_until(lambda: any(folder.glob("partitions/*")), pause=0.001)
        for process in reversed(cluster):
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        client.process.kill()
        private_clusters.kill_all(own_runtime)
    client = guest()
    assert client("sum(map(len, store.read_events())), store.verify().faults") == [12_000, []]


def test_a_service_with_threads_outlives_its_cluster(guest, own_runtime):
    client = guest(AS_A_SERVICE="1")
    assert client("hold_calls()") == 1000
    private_clusters.kill_all(own_runtime)
    assert client("rejoin_in_another_thread()") == 2000


def test_a_change_to_a_frozen_memory_shows_at_once_to_another_process(guest):
    one, other = guest(), guest()
    one("store.remember_many({'id': f'm{n}', 'text': f'old{n}'} for n in range(400))")
    assert one("store.inspect('m19').address.partition, store.status().partitions[0].frozen") == [0, True]
    shown = "[hit.memory.text for hit in store.recall('old{0} new{0}', where={{'id': 'm{0}'}})]".format
    for n in range(20):
        assert other(shown(n)) == [f"old{n}"]
        one(f"store.update('m{n}', text='new{n}')" if n % 2 else f"store.forget('m{n}')")
        assert other(shown(n)) == [f"new{n}"] * (n % 2)
    assert other("store.count()") == 390


def test_opening_and_closing_leaks_nothing(tmp_path):
    def visit(times):
        for _ in range(times):
            with longhold.open(tmp_path, embedder=None) as store:
                store.recall(vector=[1, 0])
                pids = sorted(actor.pid for actor in store.status().actors)
        gc.collect()
        processes = [psutil.Process(), *map(psutil.Process, pids)]
        return pids, [
            (each.num_fds(), each.num_threads(), each.memory_info().rss >> 20) for each in processes
        ]

    with longhold.open(tmp_path, embedder=None) as store:
        store.remember("a", vector=[1, 0])
    (pids, before), (same_pids, after) = visit(40), visit(200)
    longhold.open(tmp_path).shutdown()
    assert pids == same_pids
    for old, new in zip(before, after, strict=True):
        assert max(now - then for then, now in zip(old, new, strict=True)) < 40, (before, after)
