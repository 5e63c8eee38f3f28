"""A backend as a follower of the log: it drops what it has seen, and refuses a gap."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from longhold.actors.protocols import BackendCalls
from longhold.adapters.backends.registry import make_backend
from longhold.domain.errors import LongholdError, Unavailable
from longhold.domain.history.events import Events, Position
from longhold.domain.ports import Backend, Location, Manifest
from longhold.domain.ragged import Array
from longhold.domain.replication.operations import ABSENT, Receipt, Report

_RENEW_SECONDS = 3.0


class Follower(BackendCalls):
    """A session starts with a probe, and lasts while only this follower can have changed the data."""

    def __init__(self, location: Location, writer: str, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)  # where the servers' client libraries look for credentials
        self._location, self._writer = location, writer
        self._backend: Backend | None = None
        self._renew_at = 0.0
        self._session = 0
        self._manifest: Manifest | None = None
        self._last_skipped = 0

    def probe(self) -> Report:
        with self._using(None) as backend:
            manifest = backend.manifest()
            if not self._session or _position(manifest) != _position(self._manifest):
                self._session, self._last_skipped = secrets.randbits(62) + 1, 0
            self._manifest = manifest
            return Report(self._session, manifest, backend.holds_all(), backend.durable, backend.cold)

    def deliver(self, session: int, after: int, events: Events, manifest: Manifest) -> Receipt:
        with self._using(session) as backend:
            seen, through = self._manifest.position.number if self._manifest else 0, manifest.position.number
            if after > seen:
                raise Unavailable(f"events after {after} leave a gap after {seen}")
            events, numbers = events.where(events.numbers > seen), np.arange(seen + 1, through + 1)
            if len(numbers):
                self._last_skipped = through if len(events) < len(numbers) else self._last_skipped
                complete = (self._manifest or manifest).complete and len(events) == len(numbers)
                self._persist(backend, events, replace(manifest, complete=complete))
            return self._receipt(numbers, events)

    def mend(self, session: int, events: Events, drop: Array, manifest: Manifest) -> Receipt:
        with self._using(session) as backend:
            complete = manifest.complete and manifest.position.number >= self._last_skipped
            position = _position(self._manifest) or Position()
            self._persist(backend, events, replace(manifest, position=position, complete=complete))
            if len(drop):
                backend.delete(drop)
            return self._receipt(np.union1d(events.numbers, drop), events)

    def audit(self, session: int, first: int, last: int) -> Receipt:
        return self._receipt(np.arange(first, last + 1), self.query(session, first, last))

    def query(self, session: int, first: int, last: int) -> Events:
        with self._using(session) as backend:
            return backend.query(first, last).intact()

    def retrieve(self, session: int, numbers: Array) -> Events:
        with self._using(session) as backend:
            events = backend.retrieve(numbers).intact()
            return events.where(np.isin(events.numbers, numbers))

    def compact(self, session: int) -> None:
        with self._using(session) as backend:
            backend.compact()

    def clear(self) -> None:
        with self._using(None) as backend:
            self._session = 0
            backend.clear()

    def close(self) -> None:
        if self._backend:
            self._backend.close()
        self._backend, self._session, self._renew_at = None, 0, 0.0

    def _persist(self, backend: Backend, events: Events, manifest: Manifest) -> None:
        backend.persist(events, manifest, _position(self._manifest))
        self._manifest = manifest

    def _receipt(self, numbers: Array, held: Events) -> Receipt:
        checksums = np.full(len(numbers), ABSENT)
        checksums[numbers.searchsorted(held.numbers)] = held.head["checksum"]
        return Receipt(self._session, self._manifest, numbers, checksums)

    @contextmanager
    def _using(self, session: int | None) -> Iterator[Backend]:
        if session is not None and (session != self._session or not session):
            raise Unavailable("the connection was lost")
        try:
            self._backend = self._backend or make_backend(self._location)
            if session is None or time.monotonic() >= self._renew_at:
                self._backend.claim(self._writer)
                self._renew_at = time.monotonic() + _RENEW_SECONDS
            yield self._backend
        except Exception as error:
            self.close()
            if isinstance(error, LongholdError):
                raise
            raise Unavailable(f"{type(error).__name__}: {error}") from error


def _position(manifest: Manifest | None) -> Position | None:
    return manifest.position if manifest else None
