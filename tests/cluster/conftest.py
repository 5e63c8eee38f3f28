"""The tests share one cluster, from `ray start --head`. The test's own process never joins it."""

from contextlib import ExitStack

import pytest
from guests import Guest
from local_cluster import LocalCluster
from processes import host_of, kill


@pytest.fixture(scope="session")
def living_cluster():
    """Starts another only after a test has killed the head."""
    started = []

    def get():
        if not started or not started[-1].head.processes():
            variables = {"LONGHOLD_IDLE_SECONDS": "600", "RAY_metrics_report_interval_ms": "1000"}
            started.append(stack.enter_context(LocalCluster(**variables)))
        return started[-1]

    with ExitStack() as stack:
        yield get


@pytest.fixture(scope="module")
def cluster(living_cluster):
    return living_cluster()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Its stores end with the module, since idle actors would take a share of the cores."""
    yield (folder := tmp_path_factory.mktemp("shared"))
    kill([router for notice in folder.rglob("holder") if (router := host_of(notice.parent))])


@pytest.fixture(scope="module")
def client(cluster, shared):
    """A driver on the head."""
    guest = Guest("cluster_guest.py", shared, shared, cluster.environment)
    yield guest
    guest.kill()


@pytest.fixture
def guest(shared):
    """Starts a program with these variables. Without a cluster's, it is a plain one."""
    started = []

    def start(**variables):
        started.append(
            Guest("cluster_guest.py", shared, shared, {"LONGHOLD_IDLE_SECONDS": "0.5"} | variables)
        )
        return started[-1]

    yield start
    for each in started:
        if not each.process.stdout.closed:
            each.kill()
