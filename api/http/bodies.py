"""Bodies of requests and of downloads, within limits of size and of a client's silence."""

import asyncio
import hashlib
import io
from collections.abc import AsyncIterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Send

from longhold.domain.errors import WriteFailed
from longhold.http import limits


async def whole(request: Request) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, limits.BODY_BYTES)])


class Upload(SpooledTemporaryFile[bytes]):
    """A request's body as a file, which has no name on the disk."""

    name = "the body"  # for error messages

    async def receive(self, request: Request) -> bytes:
        """Returns its hash."""
        digest = hashlib.sha256()
        try:
            async for chunk in _chunks(request, limits.IMPORT_BYTES):
                digest.update(chunk)
                self.write(chunk)
            self.seek(0)
        except OSError as error:
            raise WriteFailed(
                f"cannot write a temporary file: {error.strerror}. Nothing was written"
            ) from error
        return digest.digest()


class Download(io.RawIOBase):
    """A file that a thread writes to a client. Until its first bytes, an error can still be sent."""

    def __init__(self, request: Request, send: Send, headers: Mapping[str, str]) -> None:
        self.has_begun = self.is_broken = False
        self._send, self._headers, self._loop = send, Headers(headers).raw, asyncio.get_running_loop()
        self._hang_up = asyncio.ensure_future(request.receive())  # its body was read, so nothing else comes

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if not self.is_broken:
            asyncio.run_coroutine_threadsafe(self.pass_on(bytes(data)), self._loop).result()
        return len(data)

    async def pass_on(self, data: bytes, more: bool = True) -> None:
        if self._hang_up.done():
            self.is_broken = True
            raise BrokenPipeError
        if not self.has_begun:
            self.has_begun = True
            await self._send({"type": "http.response.start", "status": 200, "headers": self._headers})
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    def end(self) -> None:
        """Whatever is written from now on is dropped."""
        self.is_broken = True
        self._hang_up.cancel()


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    size, more = 0, True
    _check(int(request.headers.get("content-length", 0)), limit)
    while more:
        try:
            async with asyncio.timeout(limits.SILENCE_SECONDS):
                message = await request.receive()
        except TimeoutError:
            cause = f"the body paused for {limits.SILENCE_SECONDS:g} s"
            raise HTTPException(408, cause, {"Connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        _check(size := size + len(message["body"]), limit)
        more = message.get("more_body", False)
        yield message["body"]


def _check(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"the body is over the limit of {limit >> 20:,} MiB: send it in parts")
