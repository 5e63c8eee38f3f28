"""MCP over HTTP, with the SDK's client."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_client import Tools


def connect(server, token, script, query="", mode="auto"):
    async def run():
        headers = {"Authorization": f"Bearer {token}"}
        async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http:
            transport = streamable_http_client(f"{server.url}/mcp{query}", http_client=http)
            async with Client(transport, mode=mode) as client:
                await script(Tools(client))

    asyncio.run(run())


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_tools_keep_to_the_tokens_namespace(server, token, namespace, mode):
    server.call("remember", text="their tea", namespace=f"theirs-{namespace}")

    async def script(call):
        made = await call("remember", text="own tea")
        assert server.call("get", id=made["id"], namespace=namespace)["text"] == "own tea"
        assert [each["text"] for each in (await call("recall", query="tea"))["memories"]] == ["own tea"]
        assert "keeps to the namespace" in await call("recall", query="tea", namespace=f"theirs-{namespace}")
        assert await call("status") == {"namespace": namespace, "count": 1, "healthy": True}
        assert "Call remember" in call.client.instructions

    connect(server, token, script, mode=mode)


def test_a_read_only_token_gets_no_tool_that_writes(server, namespace):
    async def script(call):
        assert all(tool.annotations.read_only_hint for tool in (await call.client.list_tools()).tools)
        assert "read-only" in await call("remember", text="tea", namespace=namespace)

    connect(server, server.tokens.create(namespace, read_only=True)[0], script, "?read_only=false")
    connect(server, server.token, script, "?read_only=true")


def test_the_url_narrows_a_token_and_never_widens_it(server, token, namespace):
    person = f"person-{namespace}"
    server.call("remember", text="likes tabs", namespace=person)

    async def script(call):
        await call("remember", text="uses tabs")
        found = (await call("recall", query="tabs"))["memories"]
        assert {it["text"]: it.get("namespace") for it in found} == {"likes tabs": person, "uses tabs": None}

    query = f"?namespace={namespace}&also_read={person}"
    connect(server, server.token, script, query)
    assert server.call("count", namespace=namespace) == {"count": 1}
    for wider in (query, f"?namespace={person}"):
        assert server.request("POST", f"/mcp{wider}", b"{}", token).status == 403
