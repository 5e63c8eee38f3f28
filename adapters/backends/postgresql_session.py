"""A connection to PostgreSQL that is made when first needed, and that a silent server cannot hang."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from longhold.adapters.backends.urls import ServerUrl
from longhold.domain.errors import InvalidInput

TIMEOUT_SECONDS = 3.0  # of silence

# The server ends the transaction of a writer that hangs, and so frees its locks.
_SETTINGS = """
    SET idle_in_transaction_session_timeout = '10s';
    SET lock_timeout = '10s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class PatientConnection(psycopg.Connection[tuple[Any, ...]]):
    """libpq has no timeout for a reply, and the server's own need a server that runs."""

    patience = TIMEOUT_SECONDS

    def wait[T](self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._until_silent(gen), *arguments, **options)

    def _until_silent[T](self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg resumes this when the socket is ready, and with a false value when it has long not been."""
        try:
            awaited = next(steps)
            while True:
                deadline = time.monotonic() + self.patience
                while not (ready := (yield awaited)):
                    if time.monotonic() >= deadline:
                        self.close()
                        raise psycopg.OperationalError(f"no answer in {self.patience:.3g} s")
                awaited = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


class Session:
    """The connection to a server, made on first use. Its errors become Longhold's."""

    def __init__(self, url: ServerUrl) -> None:
        self._url = url
        self._timeout = url.timeout(TIMEOUT_SECONDS)
        self._connection: PatientConnection | None = None
        try:
            given = conninfo_to_dict(url.without("store", "timeout"))
        except psycopg.Error, UnicodeError:  # the message may quote the password
            raise InvalidInput(
                f"the URL of {url.name} has a bad escape, or an option that is not store, timeout or libpq's"
            ) from None
        defaults = {"connect_timeout": math.ceil(self._timeout), "application_name": "longhold"}
        self._parameters: dict[str, Any] = defaults | given | {"client_encoding": "UTF8"}

    @property
    def is_open(self) -> bool:
        return self._connection is not None and not self._connection.closed

    @contextmanager
    def using(self, patience: float = 0) -> Iterator[PatientConnection]:
        """`patience` lengthens the timeout, in seconds."""
        try:
            if self._connection is None:
                self._connection = PatientConnection.connect(autocommit=True, **self._parameters)
                self._connection.patience = self._timeout
                self._connection.execute(_SETTINGS)
            outer = self._connection.patience  # a use within another keeps that one's
            self._connection.patience = outer + patience
            try:
                yield self._connection
            finally:
                self._connection.patience = outer
        except psycopg.Error as error:
            raise self._url.down(error) from None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
