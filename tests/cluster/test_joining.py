"""Programs that never call `ray.init`, and that Longhold joins to the cluster at RAY_ADDRESS."""

import asyncio
import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
from mcp import Client, StdioServerParameters
from processes import host_of, kill, wait_until
from steering import run

import longhold

LONGHOLD = str(Path(sys.executable).with_name("longhold"))


def test_the_program_keeps_its_signals_and_streams(cluster, guest, shared):
    program = guest(**cluster.environment)
    run(program, "signal.signal(signal.SIGTERM, lambda *_: os._exit(42))")
    assert program("'ray' in sys.modules") is False
    run(program, "store := open_store('joined')")
    assert program("places(store)['router'] == [ray().get_runtime_context().get_node_id()]") is True
    kill([host_of(shared / "joined")])
    run(program, "store.count(), print('its own', flush=True), store.shutdown()")
    program.process.terminate()
    program.process.wait(60)
    assert program.leave() == (42, "its own\n", "")


def test_threads_that_open_at_once_join_once(cluster, guest):
    program = guest(**cluster.environment)
    run(program, "stores := list(ThreadPoolExecutor().map(open_store, ['threads'] * 4))")
    assert len(set(program("[pid_of_router(each) for each in stores]"))) == 1
    run(program, "stores[0].shutdown()")
    assert program.leave() == (0, "", "")


def test_json_is_all_that_a_command_prints_while_its_router_is_killed(cluster, shared):
    """Ray tells a driver of its actors' deaths on stdout, and has no setting against that."""
    folder, pipes = shared / "cli", dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with longhold.open(folder, embedder=None, runtime="in-process") as store:
        store.remember("first")
    command = [LONGHOLD, "import", "-", "--format", "jsonl", "--json", "--store", folder]
    with subprocess.Popen(command, env=cluster.environment, text=True, **pipes) as importing:
        wait_until(lambda: importing.poll() is not None or host_of(folder), 120)
        router = host_of(folder)
        assert router, importing.communicate()
        assert str(folder) not in psutil.Process(importing.pid).cmdline(), "Ray would keep the arguments"
        assert router.cmdline()[0].startswith("ray::")
        kill([router])
        output, errors = importing.communicate('{"text": "second"}\n', 300)
    assert importing.returncode == 0, errors
    assert json.loads(output)
    with longhold.open(folder, runtime="local") as store:
        assert store.count() == 2
        store.shutdown()


def test_an_mcp_server_prints_only_its_protocol_while_its_router_is_killed(cluster, shared):
    folder, copy = shared / "mcp", shared / "mcp.out"
    longhold.open(folder, embedder=None, runtime="in-process").close()
    arguments = ["-c", '"$0" mcp --store "$1" | tee "$2"', LONGHOLD, str(folder), str(copy)]

    async def script():
        async with Client(
            StdioServerParameters(command="sh", args=arguments, env=cluster.environment)
        ) as mcp:
            await mcp.call_tool("remember", {"text": "Dana is allergic to peanuts"})
            router = host_of(folder)
            assert router.cmdline()[0].startswith("ray::")
            kill([router])
            return (await mcp.call_tool("status", {})).structured_content

    assert asyncio.run(script())["count"] == 1
    assert {json.loads(line)["jsonrpc"] for line in copy.read_text().splitlines()} == {"2.0"}
    kill([host_of(folder)])


def test_a_client_of_another_version_is_told_so(cluster, client, guest):
    run(client, "store := open_store('versions')")
    other = guest(**cluster.environment)
    run(other, "setattr(software, 'version', lambda _: '99')")
    refusal = other("open_store('versions')")
    assert re.match(r"Held: .* is running on Longhold 0\.\d.*this program on Longhold 99.*stop", refusal)
    assert client("store.remember('still serving').version") == 1
    run(client, "store.shutdown()")


def test_a_wrong_token_is_refused(cluster, guest):
    refusal = guest(**cluster.environment, RAY_AUTH_TOKEN="wrong")("open_store('refused')")
    assert refusal.startswith(f"Unavailable: cannot join the Ray cluster at {cluster.address}")


def test_a_dead_address_is_refused(guest):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        refusal = guest(RAY_ADDRESS=f"127.0.0.1:{unheard.getsockname()[1]}")("open_store('refused')")
    assert re.match("Unavailable: .*nothing answers there", refusal)
