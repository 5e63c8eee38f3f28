"""MCP over HTTP, with the SDK's client."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_client import Tools

from longhold.parameters import BATCH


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


def test_no_tool_tells_of_another_namespace_or_changes_it(server, token, namespace):
    """The arguments come from each tool's schema, so a new tool needs no new test."""
    theirs = f"theirs-{namespace}"
    server.call("remember", id="tea", text="tea is their secret", tier="identity_core", namespace=theirs)

    async def script(call):
        tools = (await call.client.list_tools()).tools
        assert len(tools) > 10
        for tool in tools:
            names = {*tool.input_schema.get("required", ())} | {"text"} & {*tool.input_schema["properties"]}
            given = {
                name: [{"role": "user", "content": "tea"}] if name == "messages" else "tea" for name in names
            }
            refusal = await call(tool.name, **given, namespace=theirs)
            assert "keeps to the namespace" in refusal, tool.name
            assert refusal == await call(tool.name, **given, namespace="no-such-namespace")
            assert "their" not in str(await call(tool.name, **given))

    connect(server, token, script)
    assert len(server.call("history", id="tea", namespace=theirs)["versions"]) == 1


def test_the_limit_on_a_batch_holds_for_a_tool_too(server, token):
    async def script(call):
        messages = [{"role": "user", "content": "x"}] * (BATCH + 1)
        assert "at most 10,000" in await call("remember_messages", messages=messages, session="s")

    connect(server, token, script)


def test_a_read_only_token_gets_no_tool_that_writes(server, namespace):
    async def script(call):
        assert "Call recall" in call.client.instructions and "Call remember" not in call.client.instructions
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
