"""A running store's background tasks: it runs the router's own, and keeps and logs the health of all."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from longhold.actors.runtime.protocol import Gone
from longhold.domain.health import TaskHealth
from longhold.domain.reports import TaskStatus

TICK_SECONDS = 0.1
_LOOK_SECONDS = 1.0


@dataclass
class _Task:
    step: Callable[[], Any]
    health: TaskHealth = field(default_factory=TaskHealth)
    running: threading.RLock = field(default_factory=threading.RLock)


class Background:
    """Each task has a thread of its own, so that one which fails or hangs holds up no other."""

    def __init__(self, log: logging.Logger, on_error: Callable[[Exception], None]) -> None:
        self.log, self._on_error = log, on_error
        self._stopped = threading.Event()
        self._under_way: list[str] = []
        self._tasks: dict[str, _Task] = {}
        self._reported: dict[str, Mapping[str, TaskStatus]] = {}

    def add(self, name: str, step: Callable[[], Any]) -> None:
        self._tasks[name] = _Task(step)

    def repeat(self, name: str, pause: float, rest: float = 0) -> None:
        """Runs a task now, and again after `pause` seconds plus `rest` times as long as it took.

        After a failure it is tried again sooner.
        """

        def loop() -> None:
            health, due_at = self._tasks[name].health, 0.0
            while not self._stopped.is_set():
                if (began := time.monotonic()) >= due_at or health.should_retry:
                    self.attempt(name)
                    due_at = time.monotonic() + pause + rest * (time.monotonic() - began)
                # A run that a call has asked for may fail meanwhile, and is then retried soon.
                longest = TICK_SECONDS if health.status.failing else _LOOK_SECONDS
                self._stopped.wait(min(due_at - time.monotonic(), longest))

        threading.Thread(target=loop, name=f"longhold: {name}", daemon=True).start()

    def run(self, name: str) -> Any:
        """Runs a task now, once a run that is under way has ended, and raises its error."""
        task = self._tasks[name]
        with task.running, self.working(name):
            before = task.health.status
            try:
                result = task.step()
            except Exception as error:
                if not self._stopped.is_set():  # a stop cuts tasks short, and the next router goes on
                    task.health.fail(error)
                    self._log_change(name, before, task.health.status)
                    self._on_error(error)
                raise
            task.health.succeed()
            self._log_change(name, before, task.health.status)
            return result

    @contextmanager
    def working(self, name: str = "") -> Iterator[None]:
        """Wraps a task or a call, which may write in the folder. None begins after `stop`."""
        self._under_way.append(name)
        try:
            if self._stopped.is_set():
                raise Gone("the store is stopping")
            yield
        finally:
            self._under_way.remove(name)

    def stop(self) -> None:
        self._stopped.set()

    def await_quiet(self, apart_from: str) -> None:
        """Returns when no task or call is under way."""
        while set(self._under_way) - {apart_from}:
            time.sleep(0.001)

    def attempt(self, name: str) -> None:
        """As `run`, for a caller that goes on whatever happens."""
        with suppress(Exception):
            self.run(name)

    def once(self, name: str, step: Callable[[], Any]) -> None:
        """Attempts a step that has no schedule. Its failure shows until it next works."""
        self._tasks.setdefault(name, _Task(step))
        self.attempt(name)

    def retry_failed(self) -> None:
        """Also waits for the first run of each task, so that the statuses say something of them all."""
        for name, task in list(self._tasks.items()):
            if task.health.status.failing or not task.health.status.last_success:
                self.attempt(name)

    def report(self, source: str, tasks: Mapping[str, TaskStatus]) -> None:
        """Takes the health of tasks that other actors run, in place of what this source said before."""
        before, self._reported[source] = self._reported.get(source, {}), tasks
        for name, status in tasks.items():
            self._log_change(name, before.get(name, TaskStatus()), status)

    def statuses(self) -> dict[str, TaskStatus]:
        own = {name: task.health.status for name, task in list(self._tasks.items())}
        return own | {name: each for tasks in list(self._reported.values()) for name, each in tasks.items()}

    def _log_change(self, name: str, before: TaskStatus, now: TaskStatus) -> None:
        """A failure that only repeats itself is logged once."""
        failed = now.last_failure != before.last_failure
        if failed and not (before.failing and before.last_trace == now.last_trace):
            self.log.error("task %r failed: %s", name, now.last_trace)
        if (failed or before.failing) and not now.failing:
            self.log.info("task %r works again", name)
