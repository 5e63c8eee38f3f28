"""The host that a program starts: one for a store, replaced when it fails, and gone when idle."""

import os
import shutil
import signal
import sys
import threading

import pytest
from processes import host_of, kill_host, lives, wait_until

import longhold
from longhold.actors.client import connection
from longhold.actors.runtime.local import link


def test_twenty_processes_that_open_a_new_folder_at_once_get_one_store(program, open_local):
    source = """
        import multiprocessing
        context, open = multiprocessing.get_context("fork"), longhold.open
        ready = context.Barrier(20)

        def work(number):
            ready.wait()
            with open(folder, embedder=None) as store:
                store.remember(str(number))
                return store._connection.admission.settings.store_id, store.status().actors[0].pid

        with context.Pool(20) as pool:
            print(len(set(pool.map(work, range(20), 1))))
    """
    assert program(source) == "1"
    assert sorted(int(memory.text) for memory in open_local().browse(limit=50)) == list(range(20))


def test_a_killed_host_is_replaced_by_the_next_call_and_not_by_the_lease(folder, open_local, monkeypatch):
    monkeypatch.setattr(connection, "_RENEW_SECONDS", 0.01)
    store = open_local()
    store.remember("kept")
    assert store.count() == 1
    renewals, renew = [], store._connection._renew
    kill_host(folder)
    monkeypatch.setattr(store._connection, "_renew", lambda: renewals.append(renew()))
    wait_until(lambda: len(renewals) > 5)
    assert host_of(folder) is None
    assert store.count() == 1 and host_of(folder)


def test_a_stopped_host_is_replaced_while_status_waits(folder, open_local, monkeypatch):
    monkeypatch.setattr(link, "_STOPPED_SECONDS", 0.5)
    store = open_local()
    store.remember("kept", id="a")
    (stopped := host_of(folder)).suspend()
    assert {actor.pid for actor in store.status().actors} == {host_of(folder).pid}
    assert not lives(stopped) and store.get("a").text == "kept"


def test_the_host_outlives_its_starter_and_leaves_when_idle(folder, start, open_local, monkeypatch):
    monkeypatch.setenv("LONGHOLD_IDLE_SECONDS", "0.5")
    source = "import longhold; store = longhold.open('store', embedder=None); print(flush=True); input()"
    starter = start("-c", source, start_new_session=True)
    assert starter.stdout.readline()
    store, host = open_local(), host_of(folder)
    os.killpg(starter.pid, signal.SIGINT)
    starter.communicate(timeout=60)  # the host has none of its pipes
    store.remember("after the starter")
    assert host_of(folder) == host
    store.close()
    wait_until(lambda: not lives(host))
    assert not (folder / "run/socket").exists()


def test_a_client_is_light_and_needs_no_standard_streams(program):
    source = """
        os.close(0)
        with longhold.open(folder, embedder=None) as store:
            store.remember("a red kite", vector=[1, 0])
            store.status()
            print(store.recall(vector=[1, 0])[0].memory.text, {"ray", "numba"} & set(sys.modules))
    """
    assert program(source) == "a red kite set()"


def test_errors_at_open_keep_their_types(folder, open_local):
    folder.mkdir()
    (folder / "wanted").mkdir()  # the host cannot remove it, and fails before it listens
    with pytest.raises(longhold.WriteFailed, match="cannot hold the store"):
        open_local()
    (folder / "wanted").rmdir()
    (folder / "longhold.toml").write_text("format = 99\n")
    with pytest.raises(longhold.NewerFormat):
        open_local()


def test_ctrl_c_or_a_timeout_leaves_the_handle_usable(folder, open_local, monkeypatch):
    monkeypatch.setattr(link, "_STOPPED_SECONDS", 600)
    store = open_local()
    for id in "abc":
        store.remember(id, id=id)
    (host := host_of(folder)).suspend()
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    await_event = link.Link.await_event

    def interrupted(*arguments):
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGUSR1)
        await_event(*arguments)

    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(link.Link, "await_event", interrupted)
            store.get("a")
        with monkeypatch.context() as patch, pytest.raises(longhold.Unavailable, match="did not answer"):
            patch.setattr(store._connection, "timeout", 0.1)
            store.get("b")
    finally:
        signal.signal(signal.SIGUSR1, before)
        host.resume()
    assert [store.get(id).text for id in "cccba"] == list("cccba")  # never the answer to an earlier call
    assert host_of(folder) == host


def test_many_threads_on_hundreds_of_partitions_need_few_descriptors(program):
    source = """
        import resource
        from concurrent.futures import ThreadPoolExecutor
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        store = longhold.open(folder, embedder=None, partition_capacity=1, timeout=280)
        store.remember_many([{"text": str(number)} for number in range(200)])
        with ThreadPoolExecutor(12) as pool:
            print(set(pool.map(lambda _: store.count(), range(12))))
    """
    assert program(source) == "{200}"


def test_a_long_path_works_and_the_folder_can_be_copied_after_shutdown(tmp_path, open_local):
    long = tmp_path / ("x" * 150) / ("y" * 150)
    store = open_local(long)
    store.remember("kept", id="a")
    assert (long / "run/socket").is_socket()
    store.shutdown()
    shutil.copytree(long, tmp_path / "copy")
    assert open_local(tmp_path / "copy", runtime="in-process").get("a").text == "kept"


def test_a_store_whose_socket_is_removed_comes_back(folder, open_local):
    store, host = open_local(), host_of(folder)
    store.remember("kept")
    shutil.rmtree(folder / "run")
    wait_until(lambda: not lives(host))
    assert store.count() == open_local().count() == 1


def test_the_host_takes_a_signal_that_its_starter_had_blocked(folder, open_local):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        open_local()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    (host := host_of(folder)).terminate()
    wait_until(lambda: not lives(host))
    assert not (folder / "run/socket").exists()


@pytest.mark.parametrize("executable", [None, "", shutil.which("ls")])
def test_a_program_without_a_python_to_start_is_told_what_to_do(open_local, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)  # as in a server that embeds Python
    with pytest.raises(longhold.Unavailable, match='runtime="in-process"'):
        open_local(timeout=20)
