"""Every run has its own private cluster, apart from the user's, and ends it."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import private_clusters
import pytest
import threads
from servers import RedisServer

import longhold
from longhold import opening
from longhold.actors import cluster_driver
from longhold.actors.launcher import SHORT_TEMP


def pytest_configure(config):
    runtime = Path(tempfile.mkdtemp(prefix="longhold-test-", dir=SHORT_TEMP))
    os.environ.pop("RAY_ADDRESS", None)
    os.environ.update(
        LONGHOLD_RUNTIME_DIR=str(runtime), LONGHOLD_IDLE_SECONDS="5", AWS_EC2_METADATA_DISABLED="true"
    )

    @config.add_cleanup
    def end_the_cluster():
        cluster_driver.disconnect()
        private_clusters.kill_all(runtime)
        shutil.rmtree(runtime, ignore_errors=True)


@pytest.fixture
def own_runtime(tmp_path_factory, monkeypatch):
    """A LONGHOLD_RUNTIME_DIR for this test's subprocesses alone, whose cluster it may kill."""
    runtime = tmp_path_factory.mktemp("runtime")
    monkeypatch.setenv("LONGHOLD_RUNTIME_DIR", str(runtime))
    yield runtime
    private_clusters.kill_all(runtime)


@pytest.fixture
def in_threads(monkeypatch):
    """Stores that this test opens run their actors as threads, without Ray."""
    monkeypatch.setattr(opening, "make_runtime", threads.ThreadRuntime)
    yield
    threads.stop(gracefully=False)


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
def redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
def on_redis(redis, open_store):
    """As `open_store`, with a real Redis as the primary, "hot", before "db" and "cold"."""
    return partial(
        open_store, backends={"hot": redis.url, "db": "sqlite:memories.db", "cold": "parquet:cold"}
    )
