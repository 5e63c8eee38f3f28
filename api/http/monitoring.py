"""The routes for load balancers and for Prometheus."""

import asyncio

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from longhold.access import Forbidden
from longhold.domain.errors import LongholdError
from longhold.domain.reports import Status
from longhold.http.errors import JSON
from longhold.http.metrics import CONTENT_TYPE
from longhold.http.service import Service, sent
from longhold.http.tokens import Token


class Monitoring:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._asking: asyncio.Future[Status | None] | None = None

    async def health(self, _: Request) -> Response:
        """It needs no token, so it says no more than whether the store answers."""
        healthy = await self._status() is not None
        return Response(to_json({"healthy": healthy}), 200 if healthy else 503, media_type=JSON)

    async def metrics(self, request: Request, token: Token, send: Send) -> int:
        if not token.access.sees_store:
            raise Forbidden("the metrics are of the whole store, so they need a token for all namespaces")
        report = self._service.metrics.report(await self._status())
        return await sent(Response(report, media_type=CONTENT_TYPE), request, send)

    async def _status(self) -> Status | None:
        """All who ask at once share one question, so strangers cannot take up the threads."""
        if not self._asking or self._asking.done():
            self._asking = asyncio.ensure_future(self._ask())
        return await asyncio.shield(self._asking)

    async def _ask(self) -> Status | None:
        try:
            return await self._service.in_thread(lambda: self._service.handle().status())
        except LongholdError:
            return None
