"""The Redis backend: `redis://host:6379/0` or `rediss://`, on Redis 7 or later, or Valkey.

Events and manifest share one hash, so eviction cannot take the one and leave the other. A bitmap beside
it says which numbers belong there. That shows a lost field at a glance, and serves range queries.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from redis import RedisError, ResponseError

from longhold.adapters.backends import redis_scripts as scripts
from longhold.adapters.backends.claims import LEASE_SECONDS, TOKEN_LENGTH, held, new_token, unclaimed
from longhold.adapters.backends.manifests import (
    check_position,
    decode_manifest,
    encode_manifest,
    missing_manifest,
    moved,
)
from longhold.adapters.backends.redis_client import make_client, waiting_longer
from longhold.adapters.backends.rows import decode_rows, encode_rows
from longhold.adapters.backends.store_choice import StoreChoice
from longhold.adapters.backends.urls import ServerUrl
from longhold.domain.errors import Damaged, LongholdError
from longhold.domain.history.events import Events, Position
from longhold.domain.ports import Location, Manifest
from longhold.domain.ragged import Array
from longhold.domain.replication.budget import seconds_to_send

_PREFIX = "longhold:"
_AT_ONCE = 2048  # numbers in one command, as Redis serves no one else meanwhile


class State(NamedTuple):
    """What the server has of a store, read in one step."""

    manifest: bytes | None
    fields: int  # in the hash
    listed: int  # in the bitmap

    @property
    def missing(self) -> int:
        return self.listed - (self.fields - (self.manifest is not None))


class RedisBackend:
    """Keeps events in a hash of a Redis server."""

    durable = False
    cold = False

    def __init__(self, location: Location) -> None:
        self._url = ServerUrl.parse(location.url)
        self._where = self._url.name
        self._redis: Any = make_client(self._url, location.folder)
        self._chosen = StoreChoice(self._url, location.store_id, self._stores)
        self._token = new_token()
        self._lease: str | None = None
        self._written: bytes | None = None  # a flush, or a restart from a snapshot, leaves no other trace
        self._is_silent = False

    def claim(self, writer: str) -> None:
        lease, is_first = self._token + writer, self._lease is None
        self._run(scripts.CLAIM, lease, int(LEASE_SECONDS * 1000), int(is_first))
        self._lease = lease

    def manifest(self) -> Manifest | None:
        return self._manifest(self._state())

    def holds_all(self) -> bool:
        state = self._state()
        has_manifest = state.manifest is not None or not state.fields
        return not state.missing and has_manifest and self._written in (None, state.manifest)

    def persist(self, events: Events, manifest: Manifest, expected: Position | None) -> None:
        state = self._state()
        check_position(self._manifest(state), expected, self._where)
        pairs = chain.from_iterable(zip(events.numbers.tolist(), encode_rows(events), strict=True))
        # The nonce tells this write from an earlier one at the same position, such as before an erasure.
        stored = encode_manifest(manifest, nonce=new_token())
        before = self._written if self._written and state.manifest else state.manifest
        with self._errors(), waiting_longer(self._redis, seconds_to_send(events.nbytes)):
            self._write(scripts.PERSIST, before or b"", stored, *pairs)
        self._written = stored

    def retrieve(self, numbers: Array) -> Events:
        if self._chosen.find() is None:
            return Events.empty()
        with self._errors():
            values = [self._redis.hmget(self._key("events"), some) for some in _batches(numbers)]
        return decode_rows(zip(numbers.tolist(), chain.from_iterable(values), strict=True))

    def query(self, first: int, last: int) -> Events:
        first, last = max(int(first), 0), int(last)
        if self.manifest() is None or first > last:
            return Events.empty()
        with self._errors():
            bits = self._redis.getrange(self._key("numbers"), first // 8, last // 8)
        numbers = np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8))) + first // 8 * 8
        return self.retrieve(numbers[(first <= numbers) & (numbers <= last)])

    def delete(self, numbers: Array) -> None:
        for some in _batches(numbers):
            self._write(scripts.DELETE, *some)

    def compact(self) -> None:
        """Redis frees a value when it is overwritten. Its snapshots and append-only file are its own."""

    def clear(self) -> None:
        self._write(scripts.CLEAR)
        self._written = None

    def close(self) -> None:
        if not self._is_silent:  # else the lease runs out by itself
            with suppress(LongholdError):
                self._write(scripts.RELEASE)
        self._lease = None
        self._redis.close()

    def _state(self) -> State:
        if self._chosen.find() is None:
            return State(None, 0, 0)
        with self._errors():
            manifest, fields, listed = self._redis.eval(
                scripts.LOOK, 2, self._key("events"), self._key("numbers")
            )
        return State(manifest, fields, listed)

    def _manifest(self, state: State) -> Manifest | None:
        if state.manifest is None:
            if state.fields or state.listed:
                raise missing_manifest(self._where)
            return None
        manifest, _ = decode_manifest(state.manifest, self._where)
        if state.missing < 0:
            raise Damaged(f"{self._where} has lost the list of its events")
        return manifest

    def _write(self, script: str, *arguments: object) -> None:
        if self._lease is None:
            raise unclaimed(self._where)
        self._run(script, self._lease, *arguments)

    def _run(self, script: str, *arguments: object) -> None:
        keys = [self._key(name) for name in ("events", "numbers", "lease")]
        with self._errors():
            refusal = self._redis.eval(script, len(keys), *keys, *arguments)
        if refusal == scripts.MOVED:
            raise moved(self._where)
        if refusal is not None:
            raise held(self._where, refusal[TOKEN_LENGTH:].decode(errors="replace"))

    def _key(self, name: str) -> str:
        return f"{_PREFIX}{self._chosen.id}:{name}"

    def _stores(self) -> list[str]:
        with self._errors():
            keys = list(self._redis.scan_iter(f"{_PREFIX}*:events", count=_AT_ONCE))
        return [key.decode(errors="replace").removeprefix(_PREFIX).removesuffix(":events") for key in keys]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        self._is_silent = False
        try:
            yield
        except (RedisError, OSError) as error:
            self._is_silent = not isinstance(error, ResponseError)
            if "WRONGTYPE" in str(error):
                raise Damaged(f"a key of {self._where} was overwritten with another type") from None
            raise self._url.down(error) from None


def _batches(numbers: Array) -> list[list[int]]:
    return [numbers[start : start + _AT_ONCE].tolist() for start in range(0, len(numbers), _AT_ONCE)]
