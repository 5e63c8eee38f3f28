"""Drives an MCP server in this process, with the SDK's client. Tests get it as the fixture `served`."""

import asyncio
import json

from mcp import Client

from longhold.access import EVERYTHING
from longhold.handle import Handle
from longhold.mcp.replies import MAX_BYTES
from longhold.mcp.server import Server


class Tools:
    def __init__(self, client):
        self.client = client

    async def __call__(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        [content] = result.content
        assert len(content.text.encode()) <= MAX_BYTES
        if result.is_error:
            return content.text
        assert json.loads(content.text) == result.structured_content
        return result.structured_content


def serve(script, namespace=None, *, open, also_read=(), read_only=False):
    access = EVERYTHING.narrowed(namespace, also_read, read_only)

    async def run():
        async with Client(Server(Handle(open), access), mode="legacy") as client:
            await script(Tools(client))

    asyncio.run(asyncio.wait_for(run(), 120))
