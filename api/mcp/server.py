"""Serves a store's tools. The handshake does not wait for the store."""

import asyncio
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, redirect_stdout
from functools import partial
from importlib.metadata import version
from inspect import getdoc
from typing import Any

import mcp.server
from anyio import to_thread
from mcp.server.stdio import stdio_server
from mcp.types import (
    CallToolRequestParams,
    CallToolResult,
    ListToolsResult,
    TextContent,
    Tool,
    ToolAnnotations,
)
from pydantic_core import to_json

import longhold
from longhold.access import EVERYTHING, Access
from longhold.adapters.zones import zone_of
from longhold.handle import Handle
from longhold.mcp import pipes
from longhold.mcp.arguments import Arguments
from longhold.mcp.consolidating import Consolidating
from longhold.mcp.instructions import instructions
from longhold.mcp.reading import Reading
from longhold.mcp.writing import Adding, Changing

# Each tool's class, which says what it may do, and its arguments.
_TOOLS = {
    name: (kind, Arguments(tool))
    for kind in (Reading, Adding, Consolidating, Changing)
    for name, tool in vars(kind).items()
    if not name.startswith("_")
}
_ERROR_CHARACTERS = 1_000


def serve(folder: str, access: Access, timezone: str | None = None) -> None:
    """Until the client closes standard input."""
    zone = zone_of(timezone)  # a bad name fails now, and not at every call
    handle = Handle(partial(longhold.open, folder, timezone=zone))
    asyncio.run(Server(handle, access).serve_stdio())
    if not handle.close():
        os._exit(0)  # Ray cannot be stopped while it starts. An unused store and cluster stop by themselves.


class Server(mcp.server.Server[None]):
    """The SDK's low-level server, which leaves the reading of arguments and the wording of errors to us."""

    def __init__(self, handle: Handle[longhold.Store], access: Access = EVERYTHING) -> None:
        super().__init__(
            "longhold", instructions=instructions(access.read_only), version=version("longhold"),
            lifespan=self._serving, on_list_tools=self._list, on_call_tool=self._call,
        )  # fmt: skip
        self._handle, self._access = handle, access

    def access_of(self, context: Any) -> Access:
        """What the sender of a request may do."""
        return self._access

    async def serve_stdio(self) -> None:
        async with stdio_server(*pipes.streams()) as (requests, replies):
            await self.run(requests, replies, self.create_initialization_options())

    @asynccontextmanager
    async def _serving(self, _: object) -> AsyncIterator[None]:
        # The protocol is off descriptor 1 by now. The SDK's own streams move it back at the end, so stray
        # prints must not wait in a buffer until then.
        with redirect_stdout(sys.stderr):
            self._handle.start()
            yield

    async def _list(self, context: Any, _: object) -> ListToolsResult:
        return ListToolsResult(tools=list(map(_described, _offered(self.access_of(context)))))

    async def _call(self, context: Any, request: CallToolRequestParams) -> CallToolResult:
        call = partial(self._result, self.access_of(context), request.name, request.arguments or {})
        return await to_thread.run_sync(call, abandon_on_cancel=True)

    def _result(self, access: Access, name: str, sent: dict[str, Any]) -> CallToolResult:
        if name not in (offered := _offered(access)):
            cause = f"{name} writes, and this access is read-only" if name in _TOOLS else None
            return _failure(
                f"{cause or f'there is no tool {name!r:.80}'}: the tools are {', '.join(offered)}"
            )
        kind, arguments = _TOOLS[name]
        try:
            reply = getattr(kind(self._handle, access), name)(**arguments.read(sent))
        except longhold.Closed as error:
            self._handle.close()
            return _failure(f"{access.explain(error)}. Calling again does that")
        except longhold.LongholdError as error:
            if (cause := access.explain(error)) != str(error):
                logging.getLogger(__name__).error("%s: %a", type(error).__name__, str(error))
            return _failure(cause)
        except Exception as error:  # its message might quote another namespace's data
            logging.getLogger(__name__).exception("the tool %s failed", name)
            return _failure(f"{name} failed with {type(error).__name__}: see the server's standard error")
        text = TextContent(type="text", text=to_json(reply).decode())
        return CallToolResult(content=[text], structured_content=reply)


def _offered(access: Access) -> list[str]:
    return [name for name, (kind, _) in _TOOLS.items() if kind is Reading or not access.read_only]


def _described(name: str) -> Tool:
    kind, arguments = _TOOLS[name]
    hints = ToolAnnotations(
        read_only_hint=kind is Reading, destructive_hint=kind is Changing, open_world_hint=False
    )
    about = " ".join((getdoc(getattr(kind, name)) or "").split())
    return Tool(name=name, description=about, input_schema=arguments.schema, annotations=hints)


def _failure(cause: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=cause[:_ERROR_CHARACTERS])], is_error=True)
