"""A runtime whose actors are threads of this process. They start at once, and still only exchange bytes."""

import threading
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress

from longhold.actors.runtime import Gone, Shell, pack, unpack_answer
from longhold.adapters.files import try_lock
from longhold.domain.errors import Held

_actors = {}
_lock = threading.RLock()


class ThreadRuntime:
    def join(self, folder):
        pass

    def is_joined(self):
        return True

    def start(self, plan):
        with _lock:
            if plan.name not in _actors:
                _actors[plan.name] = ThreadActor(plan)
            return _actors[plan.name]

    def find(self, name):
        if actor := _actors.get(name):
            return actor
        raise Gone(name)

    def hold(self, folder):
        return ThreadHold(folder)

    def this_node(self):
        return "here"

    def router_node(self, folder):
        return "here"

    def nodes_sharing(self, folder):
        return ["here"]


class ThreadActor:
    def __init__(self, plan):
        self.plan = plan
        self._pool = ThreadPoolExecutor(64 if plan.leads else 1)
        self.shell = self._pool.submit(Shell, plan.kind, pack(*plan.arguments))
        self._waiting = set()
        self.dead = threading.Event()

    def submit(self, method, *arguments, urgent=False):
        answer, request = Future(), pack(method, arguments)
        with _lock:
            if self.dead.is_set():
                answer.set_exception(Gone(self.plan.name))
            else:
                self._waiting.add(answer)
                self._pool.submit(self._run, request, answer)
        return ThreadCall(answer)

    def kill(self):
        with _lock:
            if self.dead.is_set():
                return
            self.dead.set()
            del _actors[self.plan.name]
            for answer in list(self._waiting):
                with suppress(InvalidStateError):
                    answer.set_exception(Gone(self.plan.name))
            if "Follower" in self.plan.kind:  # a process's locks would end with it
                self._pool.submit(lambda: self.shell.result().call(pack("close", ())))
            self._pool.shutdown(wait=False)

    def _run(self, request, answer):
        with suppress(InvalidStateError):
            if not self.dead.is_set():
                answer.set_result(self.shell.result().call(request))
        self._waiting.discard(answer)


class ThreadCall:
    def __init__(self, answer):
        self._answer = answer

    def result(self, timeout):
        return unpack_answer(self._answer.result(timeout))


class ThreadHold:
    def __init__(self, folder):
        self._path = folder / "lock"
        self._file = try_lock(self._path)
        if not self._file:
            raise Held(str(folder))
        self._inode = self._path.stat().st_ino

    def is_current(self):
        return not self._file.closed and self._path.exists() and self._path.stat().st_ino == self._inode

    def release(self):
        self._file.close()


def put_away(store, gracefully=True):
    store.close()
    stop(store.path, gracefully)


def crash(store):
    """Stops it without the drain that closing a handle begins, so backends may be left behind."""
    store._connection._closed.set()
    stop(store.path, gracefully=False)


def stop(folder=None, gracefully=True):
    """Stops the store in a folder as the idle time would, or else as abruptly as threads allow."""
    for actor in list(_actors.values()):
        if actor.plan.leads and folder in (None, actor.plan.arguments[2]):
            router = actor.shell.result()._object
            with router._lifecycle:
                by_itself = router._stopping
                router._die = actor.kill  # by name, it would kill its successor
                router._stop(gracefully)
            if by_itself:
                actor.dead.wait(10)
            actor.kill()
