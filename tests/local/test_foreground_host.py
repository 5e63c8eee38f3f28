"""`longhold host`, as systemd or a container runs it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from processes import host_of, wait_until

import longhold
from longhold.actors.client import connection, takeover
from longhold.actors.protocols import RouterCalls
from longhold.actors.runtime.hold import holder
from longhold.actors.runtime.protocol import Gone


@pytest.fixture
def command(start, folder):
    return lambda name: start("-c", "from longhold.cli import main; main()", name, "--store", folder)


@pytest.fixture
def host(command, folder, monkeypatch):
    monkeypatch.setenv("LONGHOLD_IDLE_SECONDS", "0")
    process = command("host")
    wait_until(lambda: process.poll() is not None or (folder / "run/socket").exists())
    assert host_of(folder).pid == process.pid
    return process


def test_it_stays_when_idle_restarts_as_itself_and_stops_in_order(host, folder, open_local):
    with open_local() as store:
        store.remember("first")
    routers = [holder(folder).id]
    with open_local(runtime="in-process") as store:  # any other idle holder would give way
        assert (store.count(), holder(folder).id) == (1, routers[0])
    store = open_local(max_open_partitions=3)
    routers.append(holder(folder).id)
    with pytest.raises(Gone):
        store._connection.ask_once(RouterCalls.reopen)  # as a partition does that has found damage
    store.remember("after the repair")
    assert len({*routers, holder(folder).id}) == 3 and host_of(folder).pid == host.pid
    host.terminate()
    assert host.communicate(timeout=60) == ("", f"longhold: hosting {folder}\n") and host.returncode == 0
    assert not (folder / "run/socket").exists()
    assert list(folder.glob("cold/*.parquet")) and list(folder.glob("partitions/*/*.arrow"))
    assert open_local(runtime="in-process").count() == 2


def test_status_gives_up_on_a_stopped_one_and_shutdown_ends_it(
    host, folder, command, open_local, monkeypatch
):
    store = open_local(timeout=3600)
    (process := host_of(folder)).suspend()
    with monkeypatch.context() as patch, pytest.raises(longhold.Unavailable, match="does not answer"):
        patch.setattr(connection, "_STATUS_SECONDS", 0.2)
        store.status()
    process.resume()
    assert store.count() == 0
    assert command("shutdown").wait(120) == 0 and host.wait(60) == 0
    assert host_of(folder) is None


def test_it_refuses_a_store_that_is_in_use(folder, open_local, monkeypatch):
    monkeypatch.setattr(takeover, "_PATIENCE_SECONDS", 0.5)
    store = open_local(runtime="in-process")
    with pytest.raises(longhold.Held, match=r"in use by process \d+ .* stop the programs that have it open"):
        takeover.take_folder(folder)
    assert store.count() == 0


def test_it_takes_over_from_a_host_that_busy_clients_started(command, folder, open_local):
    done = threading.Event()

    def write(store):
        count = 0
        while not done.wait(0.02):
            store.remember("again")
            count += 1
        return count

    stores = [open_local() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        counts, service = pool.map(write, stores), command("host")
        try:
            wait_until(lambda: service.poll() is not None or getattr(holder(folder), "pid", 0) == service.pid)
        finally:
            done.set()
    assert service.poll() is None, service.stderr.read()
    assert sum(counts) == stores[0].count()
    assert host_of(folder).pid == service.pid
