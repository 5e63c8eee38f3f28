"""uvicorn's HTTP, with the limits that it lacks: on a request's head, and on a client that stalls."""

import asyncio

from starlette.exceptions import HTTPException
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from longhold.http import limits
from longhold.http.errors import response_to


class LimitedProtocol(HttpToolsProtocol):
    _head_bytes: int | None = 0  # None while a body is read
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._be_patient()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        began = self.cycle
        super().data_received(data)
        if self.cycle is began and (began is None or began.response_complete):  # so no route is reading
            self._be_patient()
            if self._head_bytes is not None:
                self._head_bytes += len(data)
                if self._head_bytes > limits.HEAD_BYTES + _ONE_READ:
                    self.send_400_response("")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_waiting()
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > limits.HEAD_BYTES:
            raise ValueError("the head is too long")  # uvicorn answers 400
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        """As JSON, like every other failure."""
        cause = f"this is no HTTP request, or its head is over the limit of {limits.HEAD_BYTES >> 10} KiB"
        refusal = response_to(HTTPException(400, cause, {"Connection": "close"}))
        headers = b"".join(b"%b: %b\r\n" % header for header in refusal.raw_headers)
        self.transport.write(b"HTTP/1.1 400 Bad Request\r\n%b\r\n%b" % (headers, bytes(refusal.body)))
        self.transport.close()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._be_patient()

    def resume_writing(self) -> None:
        self._stop_waiting()
        super().resume_writing()

    def _be_patient(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(limits.SILENCE_SECONDS, self.transport.abort)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None


_ONE_READ = 256 << 10  # the end of a refused body may be counted along
