"""Other users, other versions and other mounts, at a store's socket."""

import fcntl
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

import needs
import pytest
from processes import host_of, kill_hosts, lives, wait_until

import longhold
from longhold.actors.client import takeover
from longhold.actors.runtime.local import sockets
from longhold.actors.runtime.local.wire import Greeting

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start another user's process")
AS_NOBODY = f"import os, socket, sys\nos.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY})\n"
VISITOR = """
line = socket.socket(socket.AF_UNIX)
try:
    line.connect(sys.argv[1])
    line.sendall(sys.argv[2].encode())
    print(line.recv(4096) or "hung up")
except ConnectionError:
    print("hung up")
except PermissionError:
    print("denied")
"""
STAND_IN = """
os.makedirs(os.path.dirname(sys.argv[1]))
listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
print(flush=True)
print(listener.accept()[0].recv(4096), flush=True)
"""


@pytest.fixture
def open_to_all():
    folder = Path(tempfile.mkdtemp()).resolve()
    folder.chmod(0o777)
    yield folder
    kill_hosts(folder)
    shutil.rmtree(folder)


@contextmanager
def held(folder, notice):
    """As a running store of another version holds its folder."""
    folder.mkdir(exist_ok=True)
    (folder / "holder").write_text(json.dumps(notice))
    with (folder / "lock").open("w") as lock, (folder / "holder").open() as posted:
        for file in (lock, posted):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


@as_root
def test_another_user_cannot_reach_the_socket(open_to_all, open_local, start):
    open_local(open_to_all, runtime="in-process")
    path = open_to_all / "run/socket"

    def visit():
        visitor = start("-c", AS_NOBODY + VISITOR, path, Greeting.ours().as_line().decode())
        return visitor.communicate(timeout=60)[0].strip()

    assert visit() == "denied"
    for loosened in (path.parent, path):
        loosened.chmod(0o777)
    assert visit() == "hung up"


@as_root
def test_another_user_cannot_stand_in_for_the_host(open_to_all, open_local, start):
    stand_in = start("-c", AS_NOBODY + STAND_IN, open_to_all / "run/socket")
    assert stand_in.stdout.readline()
    with pytest.raises(longhold.Held, match=f"belongs to user {NOBODY}"):
        open_local(open_to_all)
    os.chown(open_to_all / "run", 0, 0)  # now only the peer's user gives it away
    with held(open_to_all, {}), pytest.raises(longhold.Held, match=f"belongs to user {NOBODY}"):
        open_local(open_to_all)
    assert stand_in.stdout.readline() == "b''\n"


def test_another_version_is_refused_by_a_busy_host_and_replaces_an_idle_one(
    folder, open_local, program, tmp_path, monkeypatch
):
    (metadata := tmp_path / "other/longhold-9.dist-info/METADATA").parent.mkdir(parents=True)
    metadata.write_text("Name: longhold\nVersion: 9\n")
    metadata.with_name("entry_points.txt").write_text(distribution("longhold").read_text("entry_points.txt"))
    source = """
        sys.path.insert(0, "other")
        try:
            print(longhold.open(folder).count())
        except longhold.Held as error:
            print(error)
    """
    monkeypatch.setenv("LONGHOLD_IDLE_SECONDS", "600")
    store, host = open_local(), host_of(folder)
    store.remember("kept")
    assert "is running on Longhold 0" in (refusal := program(source)) and "program on Longhold 9" in refusal
    store.close()
    assert program(source) == "1"
    wait_until(lambda: not lives(host))


def test_a_router_reads_no_request_from_another_version_or_for_another_router(folder, open_local):
    open_local(runtime="in-process")
    for greeting, lines in [(Greeting(), 1), (Greeting.ours(id="an earlier router"), 0)]:
        with sockets.connect(folder) as line:
            line.settimeout(60)
            line.sendall(greeting.as_line())
            assert len(line.makefile().readlines()) == lines


def test_a_folder_held_by_version_0_1_is_refused_while_in_use_and_taken_when_idle(
    folder, open_local, monkeypatch
):
    notice = {
        "format": 1, "id": "1f", "address": "127.0.0.1:0", "raylet_socket": "/none", "token_file": None,
        "auth_mode": "token", "network": f"{socket.gethostname()} 1", "node": "9c",
        "software": "Longhold 0.1.0, Ray 2.61.0, Python 3.11.7",
    }  # fmt: skip
    with monkeypatch.context() as patch, held(folder, notice):
        patch.setattr(takeover, "_PATIENCE_SECONDS", 0.1)
        with pytest.raises(longhold.Held, match=r"running on Longhold 0\.1\.0, Ray"):
            open_local()
    assert not (folder / "wanted").exists()
    holding = threading.Event()

    def leave_when_asked():
        with held(folder, notice):
            holding.set()
            wait_until((folder / "wanted").exists)

    threading.Thread(target=leave_when_asked).start()
    assert holding.wait(60)
    monkeypatch.setattr(takeover, "_PATIENCE_SECONDS", 60)
    assert open_local(runtime="in-process").count() == 0


def test_a_container_with_the_folder_mounted_elsewhere_shares_the_store(folder, open_local, tmp_path):
    store = open_local(runtime="in-process")
    store.remember("from outside")
    (tmp_path / "volume").mkdir()
    source = (
        "import longhold; store = longhold.open('volume'); store.remember('inside'); print(store.count())"
    )
    script = 'mount --bind store volume && mount -t tmpfs none store && exec "$0" -c "$1"'
    command = [*needs.own_mounts(), "sh", "-c", script, sys.executable, source]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120) == "2\n"
    assert store.count() == 2


@as_root
@pytest.mark.parametrize("runtime", ["local", "in-process"])
def test_root_leaves_no_file_that_would_lock_the_owner_out(folder, open_local, runtime):
    open_local(runtime="in-process").close()
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, NOBODY, NOBODY)
    with pytest.raises(longhold.Held, match=f"belongs to user {NOBODY}"):
        open_local(runtime=runtime)
    assert [path.name for path in folder.rglob("*") if path.stat().st_uid != NOBODY] == []
