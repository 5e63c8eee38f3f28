"""Answers a call: reads its arguments, runs it on a thread, and sends what it returns."""

import io
from functools import partial
from typing import Any, BinaryIO, cast

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Send

from longhold.domain.errors import InvalidInput
from longhold.http import bodies, limits
from longhold.http.batching import VectorRecalls
from longhold.http.calls.call import Body, Call, Caller, Needs
from longhold.http.errors import JSON, response_to
from longhold.http.idempotency import Key, RecentKeys
from longhold.http.service import Service, sent
from longhold.http.tokens import Token

DOWNLOADS = {"jsonl": "application/jsonl", "parquet": "application/vnd.apache.parquet"}
_CHUNK_BYTES = 256 << 10


class Answering:
    def __init__(self, service: Service) -> None:
        self._service, self._keys, self._recalls = service, RecentKeys(), VectorRecalls(service)

    async def answer(self, call: Call, request: Request, token: Token, send: Send) -> int:
        call.check(token)
        caller = Caller(token, self._service.tokens, self._service.handle)
        if call.body is Body.UPLOAD:
            return await sent(await self._upload(call, request, caller), request, send)
        if request.scope["query_string"]:
            raise InvalidInput(f"{call.name} takes its arguments as JSON in the body, and none in the URL")
        given = call.settle(token, call.arguments.from_json(await bodies.whole(request)))
        if call.body is Body.DOWNLOAD:
            return await self._download(call, request, caller, given, send)
        return await sent(await self._run(call, request, caller, given), request, send)

    async def _run(
        self, call: Call, request: Request, caller: Caller, given: dict[str, Any], upload: bytes = b""
    ) -> Response:
        work = partial(call.run, caller, given)
        if call.needs is Needs.WRITING and (header := request.headers.get("idempotency-key")) is not None:
            key = Key.of(header, caller.token, call.name, given, upload.hex())
            caller.key = key.request
            reply = self._keys.check(key) or await self._service.in_thread(work)
            self._keys.add(key, reply)
        elif call.name == "recall" and self._recalls.takes(given):
            reply = await self._recalls.recall(**given)
        else:
            reply = await self._service.in_thread(work)
        return Response(to_json(reply), media_type=JSON)

    async def _upload(self, call: Call, request: Request, caller: Caller) -> Response:
        given = call.settle(caller.token, call.arguments.from_query(request.query_params.multi_items()))
        with self._service.transferring(caller.token), bodies.Upload(limits.BODY_BYTES) as file:
            caller.file = cast(BinaryIO, file)
            return await self._run(call, request, caller, given, await file.receive(request))

    async def _download(
        self, call: Call, request: Request, caller: Caller, given: dict[str, Any], send: Send
    ) -> int:
        with self._service.transferring(caller.token):
            download = bodies.Download(
                request, send, {"Content-Type": DOWNLOADS[given.get("format", "jsonl")]}
            )
            caller.file = io.BufferedWriter(download, _CHUNK_BYTES)
            try:
                await self._service.in_thread(partial(call.run, caller, given))
                await download.pass_on(b"", more=False)
            except Exception as error:
                if download.is_broken:
                    raise ClientDisconnect from None
                if not download.has_begun:
                    raise
                # The connection ends without the last chunk, so no client takes a part for the whole.
                return response_to(error).status_code
            finally:
                download.end()
        return 200
