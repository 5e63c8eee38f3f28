"""Actors on threads of this process: a host's, or the caller's own.

A thread cannot be killed. So a killed actor takes no more calls, finishes the one under way, and is closed.
Its replacement starts only then, so two never write to one backend or index. The two share a lock for that,
which is called their post.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from longhold.actors.runtime.calls import Shell
from longhold.actors.runtime.protocol import Gone, Plan
from longhold.adapters.forks import abandon, after_fork

NODE = "local"


class ThreadRuntime:
    """Runs one router and the actors that it starts."""

    def __init__(self, idle_seconds: float, owns_process: bool) -> None:
        self.idle_seconds, self.owns_process = idle_seconds, owns_process
        self.retired = threading.Event()
        self._actors: dict[str, ThreadWorker] = {}
        self._posts: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._killed: dict[ThreadWorker, float] = {}  # when, for those that have not closed yet
        self._changed = threading.Condition()
        after_fork(self, abandon)

    def start(self, plan: Plan) -> ThreadWorker:
        with self._changed:
            if plan.name not in self._actors:
                post = self._posts[plan.name.rpartition("/")[0]]
                self._actors[plan.name] = ThreadWorker(plan, post, self._on_kill, self._on_close)
            return self._actors[plan.name]

    def find(self, name: str) -> ThreadWorker:
        if actor := self._actors.get(name):
            return actor
        raise Gone(f"there is no actor {name}")

    def await_killed(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._killed)

    def longest_closing(self) -> float:
        """The seconds for which a killed actor has been stuck in its last call. Negative if none is."""
        with self._changed:
            return time.monotonic() - min(self._killed.values(), default=float("inf"))

    def retire(self, router: str) -> None:
        with suppress(Gone):
            self.find(router).kill()
        self.retired.set()

    def this_node(self) -> str:
        return NODE

    def nodes_sharing(self, folder: Path) -> Sequence[str]:
        return [NODE]

    def _on_kill(self, actor: ThreadWorker) -> None:
        with self._changed:
            del self._actors[actor.plan.name]
            if actor.plan.router:
                self._killed[actor] = time.monotonic()

    def _on_close(self, actor: ThreadWorker) -> None:
        with self._changed:
            self._killed.pop(actor, None)
            self._changed.notify_all()


class _Answer(Future[bytes]):
    wait = Future.result


class ThreadWorker:
    """An actor with one thread, or a router with one for each call under way."""

    def __init__(
        self, plan: Plan, post: threading.Lock, on_kill: Callable[[ThreadWorker], None],
        on_close: Callable[[ThreadWorker], None],
    ) -> None:  # fmt: skip
        self.plan, self._on_kill = plan, on_kill
        self.shell: Future[Shell] = Future()
        self._queue: SimpleQueue[tuple[bytes, _Answer] | None] = SimpleQueue()
        self._waiting: set[_Answer] = set()
        self._threads, self._is_dead = 1, False
        self._state, self._turn = threading.Lock(), threading.Lock()
        self._spawn(lambda: self._live(post, on_close))

    def send(self, request: bytes, urgent: bool) -> _Answer:
        answer = _Answer()
        with self._state:
            if self._is_dead:
                answer.set_exception(self._gone())
                return answer
            self._waiting.add(answer)
            self._queue.put((request, answer))
            if not self.plan.router and len(self._waiting) > self._threads:
                self._threads += 1
                self._spawn(self._work)
        return answer

    def serve(self, request: bytes, urgent: bool) -> bytes:
        """Runs the call on the caller's thread, which saves two hand-overs between threads."""
        shell = self.shell.result()
        if not self.plan.router:
            return self._call(shell, request)
        with self._turn:
            return self._call(shell, request)

    def kill(self) -> None:
        with self._state:
            if self._is_dead:
                return
            self._is_dead = True
            self._on_kill(self)
            for _ in range(self._threads):
                self._queue.put(None)
            if self.plan.router:  # a router still answers the call that stopped it
                futures: list[Future[Any]] = [self.shell, *self._waiting]
                for waiting in futures:
                    with suppress(InvalidStateError):
                        waiting.set_exception(self._gone())

    def _live(self, post: threading.Lock, on_close: Callable[[ThreadWorker], None]) -> None:
        """The actor's first thread: waits for its predecessor, makes the object, serves it and closes it."""
        while not post.acquire(timeout=1):
            if self._is_dead:
                return on_close(self)
        shell = None
        try:
            with suppress(InvalidStateError):
                try:
                    self.shell.set_result(shell := Shell(self.plan.kind, self.plan.arguments))
                except Exception as error:
                    self.shell.set_exception(Gone(f"{self.plan.kind} did not start: {error!r}"))
            self._work()
            with self._turn, suppress(Exception):
                if shell and self.plan.router:
                    shell.object.close()
        finally:
            post.release()
            on_close(self)

    def _work(self) -> None:
        while job := self._queue.get():
            self._answer(*job)
            del job  # it may hold megabytes

    def _answer(self, request: bytes, answer: _Answer) -> None:
        with suppress(InvalidStateError):
            try:
                answer.set_result(self.serve(request, False))
            except Gone as error:
                answer.set_exception(error)
        with self._state:
            self._waiting.discard(answer)

    def _call(self, shell: Shell, request: bytes) -> bytes:
        if self._is_dead:
            raise self._gone()
        return shell.call(request)

    def _spawn(self, work: Callable[[], None]) -> None:
        threading.Thread(target=work, name=f"longhold: {self.plan.name}", daemon=True).start()

    def _gone(self) -> Gone:
        return Gone(f"{self.plan.kind} has ended")
