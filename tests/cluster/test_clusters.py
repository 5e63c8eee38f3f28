import os
import shutil
import socket
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from guests import Guest
from private_clusters import daemons, kill, kill_all, lives, processes, wait_until

from longhold.actors import cluster_driver, cluster_hold, cluster_notice, clusters, daemon, launcher
from longhold.domain.errors import Held, InvalidInput, NewerFormat, Unavailable

ELSEWHERE = cluster_notice.Cluster("id", "127.0.0.1:0", "/none", None, "token", "elsewhere", "Longhold 0")


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


@pytest.fixture
def guest(store, own_runtime):
    started = []

    def start(**variables):
        started.append(Guest("cluster_guest.py", store, store.parent, variables))
        return started[-1]

    yield start
    for each in started:
        if each.process.returncode is None:
            each.leave()
        each.answers.close()


def listening_on(members):
    sockets = [each for member in members for each in member.net_connections()]
    return {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"}


def test_racing_processes_share_one_cluster_that_leaves_when_nothing_uses_it(guest, own_runtime):
    guests = [guest(LONGHOLD_IDLE_SECONDS="0.2") for _ in range(3)]
    for each in guests:
        each.send("join_from_threads()")
    (address,) = {address for each in guests for address in each.receive()}
    assert address.startswith("127.0.0.1:")
    (owner,) = daemons(own_runtime)

    time.sleep(1)
    assert lives(owner), "drivers keep it"
    actor = psutil.Process(guests[0]("take()")["pid"])
    guests[0].process.kill()
    assert [each.leave() for each in guests[1:]] == [(0, "", "")] * 2
    time.sleep(1)
    assert lives(owner), "an actor keeps it"

    members = processes(own_runtime)
    kill([actor])
    wait_until(lambda: not any(map(lives, members)))
    assert not list(own_runtime.glob("*/ray")), "its logs are gone"


def test_the_application_and_the_cluster_stay_out_of_each_others_way(guest, store, own_runtime):
    (store.parent / "msgpack.py").write_text("raise SystemExit('imported from the working folder')")
    application = guest(DATABASE_PASSWORD="hunter2", RAY_AUTH_MODE="disabled", RAY_AUTH_TOKEN="another's")
    assert application("'ray' in sys.modules") is False
    before = application("__import__('ray') and dict(os.environ)")
    application("join()")
    assert application("dict(os.environ)") == before

    actor = application("take()")
    assert not {str(store.parent), str(Path(__file__).parent), ""} & set(actor["path"])
    assert "DATABASE_PASSWORD" not in actor["environment"]
    assert actor["nice"] == os.nice(0)
    assert listening_on([*processes(own_runtime), psutil.Process(application.process.pid)]) == {"127.0.0.1"}

    holder = cluster_hold.holder(store)
    assert holder.auth_mode == "token"
    assert Path(holder.token_file).read_text() not in (store / "holder").read_text()
    assert not any(path.stat().st_mode & 0o077 for path in [*store.iterdir(), *own_runtime.iterdir()])

    application("(call := keeper().hang.remote())")
    kill([psutil.Process(actor["pid"])])  # Ray would report this on stdout.
    assert "ActorDiedError" in application("__import__('ray').get(call)")
    time.sleep(0.5)
    application.process.terminate()
    application.process.wait(60)
    assert application.leave() == (42, "", "")


def test_a_process_outlives_its_cluster_however_that_dies(guest, own_runtime):
    application = guest()
    application("join()")
    for victim in ("everything", "daemon", "raylet", "gcs_server"):
        old = application("clusters.cluster_driver.current_cluster().id")
        assert "pid" in application("take()")
        application("(waiter := wait_in_a_thread())")
        members = processes(own_runtime)
        named = [member for member in members if member.name() == victim]
        kill({"everything": members, "daemon": daemons(own_runtime)}.get(victim, named))
        wait_until(lambda members=members: not any(map(lives, members)))
        assert application("clusters.is_alive()") is False

        assert application("join()").startswith("127.0.0.1:")
        assert application("clusters.is_alive()") is True
        assert application("clusters.cluster_driver.current_cluster().id") != old
        assert application("waiter.result()") == "left in peace"
    kill_all(own_runtime)
    assert application.leave()[:2] == (0, "")


def test_a_store_is_joined_on_its_cluster_and_refused_on_another(guest, store, own_runtime):
    owner, stranger, visitor = guest(), guest(), guest()
    assert owner("start_local()") is True, "the environment is as it was"
    address = owner("join()")
    assert listening_on(psutil.Process(owner.process.pid).children(recursive=True)) == {"127.0.0.1"}
    owner("take()")
    assert visitor("join()") == address
    assert not daemons(own_runtime)
    assert visitor.leave() == (0, "", "")

    stranger("clusters.join(folder / 'another')")
    stranger.send("join()")
    with pytest.raises(Held, match=address):
        clusters.hold(store)
    refusal = stranger.receive()
    assert refusal.startswith("Held") and address in refusal
    assert not clusters.is_wanted(store)

    owner("__import__('ray').kill(keeper())")
    assert "pid" in owner("take(yields=True)")
    assert stranger("join()") != address
    assert "pid" in stranger("take()")
    assert owner.leave() == (0, "", "")


def test_ray_address_is_used_and_needs_the_token(guest, own_runtime):
    first = guest()
    address = first("join()")
    token = daemon.running().token_file
    other = {"RAY_ADDRESS": address, "LONGHOLD_RUNTIME_DIR": str(own_runtime / "unused")}
    assert guest(**other, RAY_AUTH_TOKEN_PATH=token)("join()") == address
    assert guest(**other, RAY_AUTH_TOKEN="wrong")("join()").startswith("Unavailable")

    first("take()")
    afar = guest(**other, RAY_AUTH_TOKEN_PATH=token)
    afar("setattr(sys.modules['longhold.actors.cluster_notice'], 'this_network', lambda: 'another node')")
    assert afar("clusters.holder(folder).is_joinable(), join()") == [False, address]
    first("__import__('ray').kill(keeper())")

    first("__import__('ray').shutdown()")
    assert first("start_local()") is True
    assert first("join()") != address
    assert "pid" in first("take()")


def test_a_dead_ray_address_is_refused_at_once(store, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(Unavailable, match="nothing answers there"):
            clusters._connect(store)


def test_a_long_runtime_folder_works_and_removing_it_ends_the_cluster(guest, own_runtime):
    runtime = own_runtime / ("long " * 30)
    application = guest(LONGHOLD_RUNTIME_DIR=str(runtime))
    try:
        assert application("join()").startswith("127.0.0.1:")
        members = processes(runtime)
        assert members
        shutil.rmtree(runtime, ignore_errors=True)
        wait_until(lambda: not any(map(lives, members)))
    finally:
        kill_all(runtime)


def test_a_daemon_that_cannot_start_says_why(own_runtime, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", str(own_runtime / "no python here"))
    with pytest.raises(Unavailable, match=r"did not start.*daemon\.log"), daemon.private_cluster():
        pass


def test_a_runtime_folder_that_others_can_read_is_refused(own_runtime):
    daemon.private_folder().mkdir()
    daemon.private_folder().chmod(0o755)
    with pytest.raises(Unavailable, match="0700"), daemon.private_cluster():
        pass


@pytest.fixture
def no_ray(monkeypatch):
    monkeypatch.setattr(cluster_driver, "current_cluster", lambda: ELSEWHERE)
    monkeypatch.setattr(cluster_hold, "PATIENCE_SECONDS", 0.1)


def test_a_folder_has_one_holder_at_a_time(store, no_ray):
    (store / "wanted").touch()
    first = clusters.hold(store)
    assert first.is_current() and not clusters.is_wanted(store)
    assert cluster_hold.holder(store) == ELSEWHERE
    with pytest.raises(Held, match=r"127\.0\.0\.1:0, on another host.*Longhold 0"):
        clusters.hold(store)
    first.release()
    assert not first.is_current() and cluster_hold.holder(store) is None
    clusters.hold(store).release()


def test_a_hold_lapses_when_the_folder_is_replaced(store, no_ray):
    first = clusters.hold(store)
    store.rename(store.with_name("moved"))
    assert not first.is_current()
    with pytest.raises(Unavailable):
        clusters.hold(store)
    shutil.copytree(store.with_name("moved"), store)
    assert cluster_hold.holder(store) is None
    second = clusters.hold(store)
    assert second.is_current() and not first.is_current()
    first.release()
    second.release()


def test_a_cluster_of_another_network_or_version_is_not_joinable(guest):
    guest()("join()")
    cluster = daemon.running()
    assert cluster.is_joinable()
    assert not replace(cluster, network="elsewhere").is_joinable()
    assert not replace(cluster, software="Longhold 0").is_joinable()


def test_a_newer_notice_is_refused(store, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(cluster_notice, "FORMAT", cluster_notice.FORMAT + 1)
        notice = cluster_notice.post(store / "holder", ELSEWHERE)
    with notice, pytest.raises(NewerFormat):
        cluster_hold.holder(store)


@pytest.mark.parametrize("text", ["soon", "-1", "nan", "inf"])
def test_a_bad_idle_time_is_refused(text, monkeypatch):
    monkeypatch.setenv("LONGHOLD_IDLE_SECONDS", text)
    with pytest.raises(InvalidInput, match="LONGHOLD_IDLE_SECONDS"):
        clusters.idle_seconds()


def test_the_quiet_environment_keeps_its_token_and_drops_another_clusters(tmp_path):
    first = launcher.quiet_environment(tmp_path, {"RAY_ADDRESS": "auto", "RAY_AUTH_TOKEN": "x", "KEPT": "1"})
    assert first["KEPT"] == "1" and not {"RAY_ADDRESS", "RAY_AUTH_TOKEN"} & set(first)
    assert Path(first["HOME"], "ray_bootstrap_config.yaml").exists()
    token = Path(first["RAY_AUTH_TOKEN_PATH"]).read_text()
    assert Path(launcher.quiet_environment(tmp_path)["RAY_AUTH_TOKEN_PATH"]).read_text() == token
