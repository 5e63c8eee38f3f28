"""`longhold mcp` as a program, with its store in a host process."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import processes
import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters
from processes import host_of, lives, wait_until

LONGHOLD = str(Path(sys.executable).with_name("longhold"))


def servers_of(folder):
    children = (child for child in psutil.Process().children() if lives(child))
    return [child for child in children if child.cmdline()[-3:] == ["mcp", "--store", str(folder)]]


def test_two_servers_share_a_store_and_either_can_be_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGHOLD_IDLE_SECONDS", "1")

    def client():
        arguments = ["mcp", "--store", str(tmp_path)]
        return Client(StdioServerParameters(command=LONGHOLD, args=arguments, env=dict(os.environ)))

    async def call(client, tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    async def kill(client, process):
        processes.kill([process])
        with pytest.raises(MCPError):
            await client.call_tool("status", {})

    async def script():
        async with client() as founder:
            [founding] = servers_of(tmp_path)
            await call(founder, "remember", text="Dana is allergic to peanuts")
            async with client() as second:
                await call(second, "remember", text="The roof leaks")
                assert (await call(founder, "status"))["count"] == 2
                await kill(founder, founding)
                [older] = servers_of(tmp_path)
                async with client() as third:
                    await call(third, "remember", text="The train leaves at nine")
                    await kill(third, *set(servers_of(tmp_path)) - {older})
                await call(second, "remember", text="The key is under the mat")
                found = await call(second, "recall", query="what must she not eat?")
                assert found["memories"][0]["text"] == "Dana is allergic to peanuts"
                command = [LONGHOLD, "count", "--json", "--store", tmp_path]
                assert json.loads(subprocess.check_output(command)) == {"count": 4}
                return host_of(tmp_path)

    host = asyncio.run(asyncio.wait_for(script(), 300))
    assert host and not servers_of(tmp_path)
    wait_until(lambda: not lives(host), 120)


def start_and_greet(tmp_path, **variables):
    server = subprocess.Popen(
        [LONGHOLD, "mcp", "--store", tmp_path / "store"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | variables,
    )  # fmt: skip
    greet(server)
    return server


def greet(server):
    client = {"name": "test", "version": "1"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    assert ask(server, "initialize", greeting)["serverInfo"]["name"] == "longhold"
    send(server, method="notifications/initialized")


def send(server, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def ask(server, method, parameters):
    send(server, id=method, method=method, params=parameters)
    return json.loads(server.stdout.readline())["result"]


def test_a_cold_start_without_the_model_prints_only_protocol(tmp_path):
    cache = str(tmp_path / "empty")
    with start_and_greet(tmp_path, HF_HOME=cache, HF_HUB_CACHE=cache, HF_HUB_OFFLINE="1") as server:
        reply = ask(server, "tools/call", {"name": "remember", "arguments": {"text": "tea"}})
        assert reply["isError"] and "longhold fetch-model" in reply["content"][0]["text"]
        assert server.communicate(timeout=120)[0] == "" and server.returncode == 0


NOISY_SERVER = """
import os, longhold
from longhold.mcp.server import serve

def open(folder, timezone):
    print("noise")
    os.system("echo noise; cat")
    raise longhold.Unavailable("no store")

longhold.open = open
serve("anywhere", longhold.access.EVERYTHING)
"""


@pytest.mark.parametrize("over", ["pipes", "one socket"])
def test_large_bursts_pass_and_stray_output_stays_off_the_wire(over):
    command, (near, far) = [sys.executable, "-c", NOISY_SERVER], socket.socketpair()
    end = subprocess.PIPE if over == "pipes" else far
    with near, far, subprocess.Popen(command, stdin=end, stdout=end, text=True) as server:
        if over != "pipes":
            server.stdin, server.stdout = near.makefile("w"), near.makefile("r")
        try:
            greet(server)
            reply = ask(server, "tools/call", {"name": "remember", "arguments": {"text": "é" * 200_000}})
            assert "no store" in reply["content"][0]["text"]
            for id in range(50):  # their replies are more than a pipe holds
                send(server, id=id, method="tools/list")
            assert {json.loads(server.stdout.readline())["id"] for _ in range(50)} == set(range(50))
        finally:
            server.kill()


def test_a_client_that_leaves_while_the_store_starts_leaves_nothing_behind(tmp_path):
    with start_and_greet(tmp_path, LONGHOLD_IDLE_SECONDS="1") as server:
        host = wait_until(lambda: host_of(tmp_path / "store"))
        assert server.communicate(timeout=120)[0] == "" and server.returncode == 0
    wait_until(lambda: not lives(host) and not host_of(tmp_path / "store"), 120)
