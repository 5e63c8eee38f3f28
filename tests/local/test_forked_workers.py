"""A store that was opened before a fork works in the child, which keeps nothing of its parent's."""

import http.client
import json
import socket

import pytest
from processes import wait_until

both_runtimes = pytest.mark.parametrize("runtime", ["local", "in-process"])
OPENING = """
import os, longhold
store = longhold.open("store", embedder=None, runtime={runtime!r})
store.remember("before the fork")
store.count()

def work(id):
    store.remember(f"written as {{id}}", id=id)
    return [os.getpid(), store.count(where={{"id": id}})]
"""
WEB = """
def app(environ, respond):
    respond("200 OK", [])
    return [str(work(environ["PATH_INFO"][1:])).encode()]
"""
QUEUE = """
import celery
app = celery.Celery(broker="filesystem://", backend="file://results")
app.conf.broker_transport_options = {
    "data_folder_in": "queue", "data_folder_out": "queue", "polling_interval": 0.05
}
work = app.task(work, name="work")

@celery.signals.worker_ready.connect
def send_tasks(**_):
    for number in range(4):
        work.delay(str(number))
"""


@both_runtimes
def test_gunicorn_with_preload(runtime, tmp_path, start, open_local):
    (tmp_path / "web.py").write_text(OPENING.format(runtime=runtime) + WEB)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (tmp_path / "gunicorn.conf.py").write_text("control_socket_disable = True\ntimeout = 120")
        options = f"--preload --workers 2 --max-requests 2 --bind fd://{listener.fileno()}"
        server = start("-m", "gunicorn", *options.split(), "web:app", pass_fds=[listener.fileno()])
        address = listener.getsockname()
    answers = []
    for number in range(5):
        (client := http.client.HTTPConnection(*address, timeout=120)).request("GET", f"/{number}")
        answers.append(json.load(client.getresponse()))
        client.close()
    workers, counts = map(set, zip(*answers, strict=True))
    assert counts == {1} and len(workers) >= 3 and server.pid not in workers
    assert open_local().count() == 6


@both_runtimes
def test_celery_with_prefork(runtime, tmp_path, start, open_local):
    (tmp_path / "jobs.py").write_text(OPENING.format(runtime=runtime) + QUEUE)
    for name in ("queue", "results"):
        (tmp_path / name).mkdir()
    options = "--pool prefork --concurrency 2 --without-mingle --without-gossip --without-heartbeat"
    worker = start("-m", "celery", "--app", "jobs", "worker", *options.split())

    def results():
        assert worker.poll() is None, worker.stderr.read()
        texts = [file.read_text() for file in (tmp_path / "results").iterdir()]
        return len(texts) == 4 and all(texts) and [json.loads(text)["result"] for text in texts]

    workers, counts = map(set, zip(*wait_until(results, 120), strict=True))
    assert counts == {1} and worker.pid not in workers
    assert open_local().count() == 5


@both_runtimes
def test_multiprocessing_while_other_threads_are_in_calls(runtime, program):
    source = """
        import asyncio, fcntl, multiprocessing, threading, warnings, psutil
        from longhold import aio
        warnings.simplefilter("ignore", DeprecationWarning)
        store = longhold.open(folder, embedder=None, runtime=sys.argv[1])
        asyncio.run(aio.in_thread(store.remember, "before the fork"))
        done = threading.Event()

        def keep_calling():
            while not done.is_set():
                store.remember("again", id="busy")
                store.count()

        def work(id):
            inherited = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
            assert not [name for name in inherited if name.endswith(("lock", "holder")) or "socket:" in name]
            asyncio.run(aio.in_thread(store.remember, "in a child", id=id))
            assert store.count(where={"id": id}) == 1
            store.close()

        threads = [threading.Thread(target=keep_calling) for _ in range(3)]
        [thread.start() for thread in threads]
        fork = multiprocessing.get_context("fork").Process
        children = [fork(target=work, args=[str(number)], daemon=True) for number in range(8)]
        [child.start() for child in children]
        [child.join(120) for child in children]
        done.set()
        [thread.join() for thread in threads]
        print({child.exitcode for child in children}, store.count(where={"text": "in a child"}))
    """
    assert program(source, runtime) == "{0} 8"


def test_a_fork_while_other_threads_embed_and_stem(program):
    source = """
        import itertools, signal, threading, warnings
        from longhold.adapters.models import OnnxModel
        from longhold.adapters.text.keywords import keywords
        warnings.simplefilter("ignore", DeprecationWarning)
        sys.setswitchinterval(1e-5)
        model, done, numbers = OnnxModel(), threading.Event(), itertools.count()
        new_word = lambda letter: "".join(chr(ord(letter) + int(digit)) for digit in str(next(numbers)))
        text = lambda: f"run{new_word('a')}ing бегущие{new_word('ж')}"
        steps = [lambda: model.embed([text()]), lambda: keywords(text())]

        def repeat(step):
            while not done.is_set():
                step()

        threads = [threading.Thread(target=repeat, args=[step]) for step in steps * 2]
        [thread.start() for thread in threads]
        ends = set()
        for _ in range(20):  # the first comes while the model loads
            if not (child := os.fork()):
                signal.alarm(60)
                [step() for step in steps]
                os._exit(0)
            ends.add(os.waitpid(child, 0)[1])
            if ends != {0}:
                break
        done.set()
        print(ends)
    """
    assert program(source) == "{0}"


def test_a_child_keeps_no_store_locked_and_runs_no_actors_on_its_parents_remains(program):
    source = """
        import warnings
        from longhold.actors.runtime.hold import holder
        from pathlib import Path
        warnings.simplefilter("ignore", DeprecationWarning)
        store = longhold.open(folder, embedder=None, runtime="in-process")
        store.remember("by the parent")
        closed, tell = os.pipe()
        if not (child := os.fork()):
            os.read(closed, 1)
            again = longhold.open(folder, runtime="in-process")
            again.sync()
            print(again.count(), holder(Path(folder)).pid not in (os.getpid(), os.getppid()), flush=True)
            os._exit(0)
        store.close()
        os.write(tell, b".")
        os.waitpid(child, 0)
    """
    assert program(source) == "1 True"
