"""A prefix in an S3 bucket, as a folder for cold storage."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from pyarrow import fs

from longhold.adapters.backends.aws import configured_region, variable
from longhold.adapters.backends.claims import held, new_token, unclaimed
from longhold.adapters.backends.urls import ServerUrl
from longhold.domain.errors import InvalidInput
from longhold.domain.ragged import Bytes
from longhold.domain.replication.budget import seconds_to_send

LEASE = "_longhold.lease"
LEASE_SECONDS = 60.0  # long, as every renewal is paid for, and machines' clocks differ
TIMEOUT_SECONDS = 3.0  # of silence
_PAUSES = (0.1, 0.3, 1.0, 2.0)  # seconds before each retry
# The client's own retries would also repeat each timeout, so a silent server would take long to notice.
_is_busy = re.compile(
    r"AWS Error (SLOW_DOWN|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|THROTTLING)|HTTP status (429|50\d)"
).search


class Lease(NamedTuple):
    """Who may write to the bucket's folder."""

    writer: str
    token: str
    until: float


class S3Folder:
    """Cold storage under a prefix of a bucket."""

    def __init__(self, url: str) -> None:
        self._url = ServerUrl.parse(url)
        self.where = self._url.name
        parts = self._url.parts
        bucket = parts.netloc.rpartition("@")[2]
        if not bucket or ":" in bucket or self._url.options.keys() - {"endpoint", "region", "timeout"}:
            raise InvalidInput(
                "write the URL as parquet+s3://[key:secret@]bucket/prefix[?endpoint=&region=&timeout=]"
            )
        if bool(parts.username) != bool(parts.password):
            raise InvalidInput(f"the URL of {self.where} needs both key and secret, or neither")
        self._root = bucket + unquote(parts.path).rstrip("/")
        self._timeout = self._url.timeout(TIMEOUT_SECONDS)
        self._token = new_token()
        self._writer: str | None = None
        self._clients: dict[int, fs.S3FileSystem] = {}

    def _client(self, sending: int = 0) -> fs.S3FileSystem:
        """One that waits long enough for this many bytes to be sent. A client's timeout is fixed."""
        longer = (1 << int(seconds_to_send(sending)).bit_length()) - 1
        if longer not in self._clients:
            self._clients[longer] = self._new_client(self._timeout + longer)
        return self._clients[longer]

    def _new_client(self, patience: float) -> fs.S3FileSystem:
        parts, options = self._url.parts, self._url.options
        if parts.username and parts.password:
            keys = {"access_key": unquote(parts.username), "secret_key": unquote(parts.password)}
        else:
            names = {
                "access_key": "AWS_ACCESS_KEY_ID",
                "secret_key": "AWS_SECRET_ACCESS_KEY",
                "session_token": "AWS_SESSION_TOKEN",
            }
            keys = {key: value for key, name in names.items() if (value := variable(name))}
        return fs.S3FileSystem(
            **keys,
            region=options.get("region") or configured_region(),
            endpoint_override=options.get("endpoint") or variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
            connect_timeout=self._timeout,
            request_timeout=patience,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
            allow_delayed_open=True,  # one request for a small file, not three
        )

    def claim(self, writer: str) -> None:
        """pyarrow has no conditional write, so a lease is written and then read back."""
        lease = self._lease()
        if lease and lease.token == self._token:
            if lease.until - time.time() > LEASE_SECONDS * 0.75:
                return
        elif lease and lease.until > time.time() and (self._writer is not None or lease.writer != writer):
            raise held(self.where, lease.writer)
        self.write(LEASE, json.dumps(Lease(writer, self._token, time.time() + LEASE_SECONDS)).encode())
        if (lease := self._lease()) is None or lease.token != self._token:
            raise held(self.where, lease.writer if lease else None)
        self._writer = writer

    def check_claim(self) -> None:
        if self._writer is None:
            raise unclaimed(self.where)
        self.claim(self._writer)

    def release(self) -> None:
        writer, self._writer = self._writer, None
        with suppress(OSError):
            if writer is not None and (lease := self._lease()) and lease.token == self._token:
                self.remove([LEASE])

    def sizes(self) -> dict[str, int]:
        found = _retrying(
            partial(self._client().get_file_info, fs.FileSelector(self._root, allow_not_found=True))
        )
        return {info.base_name: info.size for info in found if info.is_file}

    def read(self, name: str) -> bytes | None:
        def get() -> bytes:
            with self._client().open_input_file(f"{self._root}/{name}") as file:
                content: bytes = file.read()
                return content

        try:
            return _retrying(get)
        except FileNotFoundError:
            return None

    def write(self, name: str, content: Bytes) -> None:
        def put() -> None:
            with self._client(len(content)).open_output_stream(
                f"{self._root}/{name}", compression=None
            ) as file:
                file.write(content)

        _retrying(put)

    def remove(self, names: list[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                _retrying(partial(self._client().delete_file, f"{self._root}/{name}"))

    def sweep(self, names: list[str]) -> None:
        self.remove(names)

    def _lease(self) -> Lease | None:
        try:
            writer, token, until = json.loads(self.read(LEASE) or b"")
            return Lease(writer, token, float(until))
        except ValueError, TypeError:  # absent or damaged
            return None


def _retrying[T](request: Callable[[], T]) -> T:
    """S3 answers some requests with "try again", as a matter of course."""
    for pause in _PAUSES:
        try:
            return request()
        except OSError as error:
            if not _is_busy(str(error)):
                raise
        time.sleep(pause)
    return request()
