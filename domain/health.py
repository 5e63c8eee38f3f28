"""The health of a background task: when it last worked, how it last failed, and when to try it again."""

import os
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePath

from longhold.domain.config.urls import without_secrets
from longhold.domain.reports import TaskStatus

_BACK_OFF_SECONDS = (0.1, 0.5, 1.0, 2.0, 5.0, 15.0, 60.0)
_URL = re.compile(r"\b\w[\w+.-]{0,31}://\S+")
_CAUSES = 4
_FRAMES = 6


class TaskHealth:
    """Records how the attempts at one task end. One thread at a time runs it, and any may read `status`."""

    def __init__(self) -> None:
        self.status = TaskStatus()
        self._retry_at = 0.0

    @property
    def should_retry(self) -> bool:
        """Whether the last attempt failed, and the pause after it is over."""
        return self.status.failing and time.monotonic() >= self._retry_at

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Records how the block ends. Its error goes no further."""
        try:
            yield
        except Exception as error:
            self.fail(error)
        else:
            self.succeed()

    def succeed(self) -> None:
        self.status = replace(self.status, last_success=datetime.now(UTC), failures=0)

    def fail(self, error: Exception) -> None:
        failures = self.status.failures
        self._retry_at = time.monotonic() + _BACK_OFF_SECONDS[min(failures, len(_BACK_OFF_SECONDS) - 1)]
        self.status = replace(
            self.status,
            failures=failures + 1,
            last_failure=datetime.now(UTC),
            last_error=_URL.sub(lambda url: without_secrets(url[0]), f"{type(error).__name__}: {error}"),
            last_trace=trace_of(error),
        )


def trace_of(error: BaseException | None) -> str:
    """The types and places of an error and its causes. A message may quote a memory, so it has none."""
    links: list[str] = []
    while error is not None and len(links) < _CAUSES:
        code = error.errno if isinstance(error, OSError) else None
        frames = list(traceback.walk_tb(error.__traceback__))[-_FRAMES:]
        places = " > ".join(f"{PurePath(frame.f_code.co_filename).name}:{line}" for frame, line in frames)
        reason = f" ({os.strerror(code)})" if isinstance(code, int) else ""
        links.append(type(error).__name__ + reason + (places and f" at {places}"))
        error = error.__cause__ or error.__context__
    return ", from ".join(links)
