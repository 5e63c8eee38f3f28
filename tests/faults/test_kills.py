"""Real processes and `kill -9`."""

import gc
import json
import shutil
import subprocess
import sys
from pathlib import Path

import processes
import psutil
import pytest
from fault_harness import kinds_on
from guests import Guest
from processes import wait_until

import longhold


@pytest.fixture
def guest(tmp_path):
    started = []

    def start(**variables):
        started.append(Guest("store_guest.py", tmp_path / "store", tmp_path, variables))
        return started[-1]

    yield start
    for each in started:
        each.kill()
    processes.kill_host(tmp_path / "store")


def run_harness(runtime, *words):
    """Each kind of fault that has one of the words, once."""
    kinds = {kind for kind in kinds_on(runtime) if any(word in kind for word in words)}
    harness = [sys.executable, Path(__file__).with_name("fault_harness.py"), "--runtime", runtime]
    run = subprocess.run(
        [*harness, "--faults", str(len(kinds)), "--only", *words],
        capture_output=True,
        text=True,
        timeout=3600,
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["faults"].keys() == kinds


def test_clients_agree_with_a_dict_through_every_kind_of_fault():
    run_harness("local", "")


def test_on_ray_they_agree_as_each_actor_is_killed_alone():
    run_harness("ray", "killed during a roll")


def test_four_writers_and_a_kill_of_every_process(guest, tmp_path):
    writers = [guest() for _ in range(4)]
    for name, writer in enumerate(writers):
        writer.send(f"write('first{name}', 200)")
    assert [writer.receive() for writer in writers] == [None] * 4
    assert [writer("store.count()") for writer in writers] == [800] * 4

    for name, writer in enumerate(writers):
        writer.send(f"write('second{name}', 10**9)")
    wait_until(lambda: len((tmp_path / "acknowledged").read_text().split()) > 1000)
    clients = [psutil.Process(writer.process.pid) for writer in writers]
    processes.kill([*clients, processes.host_of(tmp_path / "store")])

    acknowledged, survivor = (tmp_path / "acknowledged").read_text().split(), guest()
    found = survivor("[memory.text for memory in store.browse()]")
    assert set(acknowledged) <= set(found)
    assert len(set(found)) == len(found) <= len(acknowledged) + len(writers)
    assert survivor("store.verify().faults") == []


def test_a_rebuild_that_is_killed_half_way_is_finished_by_the_next_open(guest, tmp_path):
    client, folder = guest(), tmp_path / "store"
    records = "({'text': f'note {n}'} for n in range(12_000))"
    assert client(f"len(store.remember_many({records})), store.shutdown()") == [12_000, None]
    while not 0 < len(list(folder.glob("partitions/*"))) < 40:  # until a kill lands in time
        for part in ("log", "partitions"):
            shutil.rmtree(folder / part, ignore_errors=True)
        client = guest()
        wait_until(lambda: any(folder.glob("partitions/*")), pause=0.001)
        processes.kill([processes.host_of(folder), psutil.Process(client.process.pid)])
        processes.kill_host(folder)  # the client may have had time to start another
    client = guest()
    assert client("sum(map(len, store.read_events())), store.verify().faults") == [12_000, []]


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
            with longhold.open(tmp_path, embedder=None, runtime="local") as store:
                store.recall(vector=[1, 0])
                pids = sorted({actor.pid for actor in store.status().actors})
        gc.collect()
        both = [psutil.Process(), *map(psutil.Process, pids)]
        return pids, [(each.num_fds(), each.num_threads(), each.memory_info().rss >> 20) for each in both]

    with longhold.open(tmp_path, embedder=None, runtime="local") as store:
        store.remember("a " * 300_000, vector=[1, 0])  # enough that the host loads its machine code at once
    (pids, before), (same_pids, after) = visit(40), visit(200)
    longhold.open(tmp_path, runtime="local").shutdown()
    assert pids == same_pids
    for old, new in zip(before, after, strict=True):
        assert max(now - then for then, now in zip(old, new, strict=True)) < 40, (before, after)


@pytest.mark.parametrize("harm", [(b"{", b"\xfb"), (b'"id"', b'"ie"'), (b'"id": "', b'"id":"x')])
def test_a_store_whose_holder_file_is_damaged_can_still_be_opened(tmp_path, harm):
    with longhold.open(tmp_path, embedder=None, runtime="local") as store:
        store.remember("a", id="a")
        with (tmp_path / "holder").open("r+b") as file:
            file.write((tmp_path / "holder").read_bytes().replace(*harm, 1))
        with longhold.open(tmp_path, runtime="local") as other:
            assert other.get("a").text == store.get("a").text == "a"
            other.shutdown()
