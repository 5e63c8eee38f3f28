"""Shows how a long task is getting on: to the caller's function, or else as a bar on a terminal."""

import sys
import threading
from collections.abc import Callable
from typing import Any

from longhold.adapters.forks import after_fork
from longhold.domain.reports import Progress

Listener = Callable[[Progress], None]


class Display:
    """Call it with each step of a task, and with None at its end."""

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener
        self._begin()
        after_fork(self, Display._begin)

    def _begin(self) -> None:
        self._lock = threading.Lock()
        self._bar: Any = None

    def __call__(self, progress: Progress | None) -> None:
        """None ends the task."""
        if self._listener:
            if progress:
                self._listener(progress)
        elif self._bar or (progress and sys.stderr and sys.stderr.isatty()):
            with self._lock:
                self._draw(progress)

    def _draw(self, progress: Progress | None) -> None:
        from rich import console, markup
        from rich import progress as bars

        if progress:
            if not self._bar:
                self._bar = bars.Progress(
                    console=console.Console(stderr=True), transient=True, redirect_stdout=False
                )
                self._bar.add_task("", total=None)
                self._bar.start()
            task, done, total = progress
            self._bar.update(0, description=markup.escape(task), completed=done, total=total or None)
        elif self._bar:
            self._bar.stop()
            self._bar = None
