"""MCP over streamable HTTP. It keeps no sessions, so every request is judged by its own token."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Send

from longhold.access import Access
from longhold.http import bodies, limits
from longhold.http.calls import arguments
from longhold.http.service import Service
from longhold.http.tokens import Token
from longhold.mcp.server import Server

_ACCESS = "longhold.access"
_OPTIONS = arguments.Arguments(arguments.McpOptions)


class McpRoute:
    """`running()` must be entered first."""

    def __init__(self, service: Service) -> None:
        self._managers = {  # a server's instructions are fixed, and a reader's differ
            read_only: StreamableHTTPSessionManager(
                _Server(service.handle, Access(read_only=read_only)),
                json_response=True,
                stateless=True,
                max_request_body_size=limits.BODY_BYTES,
            )
            for read_only in (False, True)
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._managers[False].run(), self._managers[True].run():
            yield

    async def answer(self, request: Request, token: Token, send: Send) -> int:
        given = _OPTIONS.from_query(request.query_params.multi_items())
        access = token.access.narrowed(
            given.get("namespace"), given.get("also_read", ()), given.get("read_only", False)
        )
        unread, status = [{"type": "http.request", "body": await bodies.whole(request)}], 0

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        async def send_on(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        manager = self._managers[access.read_only]
        await manager.handle_request({**request.scope, _ACCESS: access}, receive, send_on)
        return status


class _Server(Server):
    def access_of(self, context: Any) -> Access:
        access: Access = context.request.scope[_ACCESS]
        return access
