"""A store on the threads of its caller, who must find the process as it was afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from processes import host_of, wait_until

from longhold.actors.runtime.calls import Actor
from longhold.actors.runtime.hold import holder, lock_folder
from longhold.actors.runtime.local import sockets
from longhold.actors.runtime.local.wire import Greeting
from longhold.actors.runtime.protocol import Gone, Plan
from longhold.actors.runtime.threads import NODE, ThreadRuntime


def test_fifty_opens_leave_nothing_behind_and_do_not_tune_the_process(program):
    source = """
        import threading
        from pathlib import Path
        from processes import wait_until
        from longhold.actors import host
        host.tune_process = None
        environment, interval = dict(os.environ), sys.getswitchinterval()

        def left_behind():
            files = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
            files += Path("/proc/self/maps").read_text().splitlines()
            threads = [each for each in threading.enumerate()[1:] if "ThreadPool" not in each.name]
            return threads + [name for name in files if folder in name or "socket:" in name]

        handles = []  # closed ones must keep nothing
        for number in range(50):
            with longhold.open(folder, embedder=None, runtime="in-process") as store:
                store.remember("again")
                assert store.count() == number + 1
                assert left_behind()
            handles.append(store)
            assert not Path(folder, "run/socket").exists()
        try:
            wait_until(lambda: not left_behind())
        finally:
            print(left_behind(), environment.items() ^ os.environ.items(), end=" ")
        print(sys.getswitchinterval() == interval)
    """
    assert program(source) == "[] set() True"


def test_the_last_close_stops_it_and_others_use_it_meanwhile(folder, open_local, program, monkeypatch):
    monkeypatch.setattr("longhold.actors.router.router._LET_GO_SECONDS", 300)  # for a busy machine
    with ThreadPoolExecutor(8) as pool:
        *others, last = pool.map(lambda _: open_local(runtime="in-process"), range(8))
    for handle in others:
        handle.close()
    assert program("with longhold.open(folder) as s: print(s.remember('a guest').text)") == "a guest"
    assert last.count() == 1 and lock_folder(folder) is None
    with sockets.connect(folder) as idle:
        idle.settimeout(60)
        idle.sendall(Greeting.ours(id=holder(folder).id).as_line())
        assert program("with longhold.open(folder) as s: print(s.count())") == "1"
        last.close()
        with lock_folder(folder):
            assert host_of(folder) is None
        assert idle.recv(1) == b""


def test_a_guest_goes_on_when_the_program_that_ran_the_store_ends(folder, start, open_local):
    source = "import longhold; s = longhold.open('store', embedder=None, runtime='in-process'); input('.')"
    owner = start("-c", source)
    assert owner.stdout.read(1)
    guest = open_local()
    guest.remember("kept")
    assert host_of(folder).pid == owner.pid
    assert owner.communicate("\n", timeout=60) == ("", "")
    assert guest.count() == 1


class Writer:
    written, began, may_end = [], threading.Event(), threading.Event()

    def __init__(self, name):
        self._name = name
        self.written.append(f"{name} starts")

    def write(self):
        self.began.set()
        assert self.may_end.wait(60)
        self.written.append(f"{self._name} writes")

    def close(self):
        self.written.append(f"{self._name} closes")


def test_a_killed_actor_that_is_stuck_never_writes_beside_its_successor():
    runtime = ThreadRuntime(0, owns_process=False)

    def start(name):
        return runtime.start(Plan(f"post/{name}", f"{__name__}:Writer", (name,), NODE, Path(), "router"))

    old = start("old")
    stuck, queued = Actor(old).submit(Writer.write), Actor(old).submit(Writer.write)
    assert Writer.began.wait(60)
    old.kill()
    for call in (stuck, queued):
        with pytest.raises(Gone):
            call.result(60)
    waiting = Actor(new := start("new")).submit(Writer.write)
    with pytest.raises(TimeoutError):
        waiting.result(0.2)
    assert runtime.longest_closing() > 0
    Writer.may_end.set()
    waiting.result(60)
    new.kill()
    wait_until(lambda: runtime.longest_closing() < 0)
    assert Writer.written == [
        f"{who} {what}" for who in ("old", "new") for what in ("starts", "writes", "closes")
    ]


def test_a_signal_handler_can_close_a_handle_that_is_reconnecting(program):
    source = """
        import faulthandler, signal, stores
        from longhold.actors.client import discovery
        store = longhold.open(folder, embedder=None, runtime="in-process")
        stores.stop()
        signal.signal(signal.SIGTERM, lambda *_: (store.close(), print("closed"), sys.exit()))
        discovery.find_or_start = lambda *_: signal.raise_signal(signal.SIGTERM)
        faulthandler.dump_traceback_later(60, exit=True)
        store.count()
    """
    assert program(source) == "closed"
