"""Stores run on threads of the test's process, unless a test asks for another runtime."""

import os
from functools import partial
from pathlib import Path

import pytest
import stores
from processes import kill_hosts
from servers import RedisServer

import longhold
from longhold import opening
from longhold.actors.client import discovery
from longhold.actors.launcher import LOOPBACK_SWITCH

pytest.register_assert_rewrite("command_line", "file_contract", "mcp_client", "server_contract")


def pytest_configure(config):
    os.environ.pop("RAY_ADDRESS", None)
    os.environ["PYTHONPATH"] = str(Path(stores.__file__).parent)  # for the programs that tests start
    os.environ.update(LONGHOLD_IDLE_SECONDS="5", AWS_EC2_METADATA_DISABLED="true")
    os.environ[LOOPBACK_SWITCH] = "0"  # Ray reads it when any test imports it, and another starts Ray later


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Tests that share servers or a cluster go to one worker, and the slowest start first."""
    for item in items:
        group = "cluster" if item.nodeid.startswith("tests/cluster/") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
    slowest = ("tests/cluster/", "tests/store/test_store.py", "tests/faults/")
    items.sort(key=lambda item: not item.nodeid.startswith(slowest))


@pytest.fixture(scope="session", autouse=True)
def no_host_outlives_the_run(tmp_path_factory):
    yield
    kill_hosts(tmp_path_factory.getbasetemp())


@pytest.fixture
def tmp_path(tmp_path):
    """The hosts of the stores in it end with the test."""
    yield tmp_path
    kill_hosts(tmp_path)


@pytest.fixture
def in_threads(monkeypatch):
    """Stores that this test opens run in its process, and outlast their handles as a host's would."""
    monkeypatch.setattr(opening, "DEFAULT_RUNTIME", "in-process")
    monkeypatch.setattr(discovery, "IN_PROCESS_IDLE_SECONDS", 60)
    yield
    stores.stop(gracefully=False)


@pytest.fixture
def open_store(in_threads, tmp_path):
    """Opens a store in threads: by default in `tmp_path / "store"`, with no embedder."""
    handles = []

    def open(name="store", **options):
        handles.append(longhold.open(tmp_path / name, **{"embedder": None, "timeout": 60, **options}))
        return handles[-1]

    yield open
    for handle in handles:
        handle.close()


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def run(in_threads, tmp_path, monkeypatch, capsys):
    """Runs a `longhold` command on the store in `tmp_path / "store"`."""
    import command_line

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LONGHOLD_STORE", str(tmp_path / "store"))
    return partial(command_line.run, monkeypatch, capsys)


@pytest.fixture
def served(open_store):
    """Runs an async script that calls an MCP server's tools."""
    import mcp_client  # only here, since the SDK is slow to import

    return partial(mcp_client.serve, open=open_store)


@pytest.fixture
def redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
def on_redis(redis, open_store):
    """As `open_store`, with a real Redis as the primary, "hot", before "db" and "cold"."""
    return partial(
        open_store, backends={"hot": redis.url, "db": "sqlite:memories.db", "cold": "parquet:cold"}
    )
