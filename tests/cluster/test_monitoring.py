"""What `status()` and the metrics show of a store's Ray actors, and what happens when one is stopped."""

import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from processes import lives, wait_until
from prometheus_client.parser import text_string_to_metric_families
from steering import run

WRITERS = 40  # more than the router has threads


@pytest.fixture(scope="module", autouse=True)
def watched(client):
    run(client, "store := open_store('watched', timeout=600, partition_capacity=200), fill(store)")
    yield
    run(client, "store.shutdown()")


def actors(client):
    return client("[(each.role, each.name, each.pid) for each in store.status().actors]")


@contextmanager
def stopped(client, role):
    def pids():
        return [pid for its_role, _, pid in actors(client) if its_role == role]

    wait_until(pids)
    process = psutil.Process(pids()[0])
    process.suspend()
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def test_each_actor_is_a_ray_actor_with_a_process_of_its_own(client):
    wait_until(lambda: len(actors(client)) == 6)
    roles, names, pids = zip(*sorted(actors(client)), strict=True)
    assert roles == ("backend", "backend", "partition", "partition", "reconciler", "router")
    assert names[:2] == ("cold", "db")
    assert client("[each.open for each in store.status().partitions]") == [True, True]
    assert len(set(pids)) == 6 and sorted(pids) == client("pids_known_to_ray(store)")


def test_metrics_reach_rays_endpoint(cluster, client, shared):
    run(client, "store.remember('measured'), store.recall('measured'), store.sync()")
    expected = {
        ("events",): client("store.status().events"),
        ("partitions",): 2,
        ("open_partitions",): 2,
        ("conflicts",): 0,
        ("backend_healthy", "db"): 1,
        ("backend_lag", "cold"): 0,
    }
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    token = Path(cluster.environment["RAY_AUTH_TOKEN_PATH"]).read_text()
    opener.addheaders = [("Authorization", f"Bearer {token}")]
    latest = {}  # Ray shows a gauge only for a while after it was set, so one page may lack some

    def scrape():
        with opener.open(f"http://127.0.0.1:{cluster.metrics_port}/metrics", timeout=30) as page:
            lines = [line for line in page.read().decode().splitlines() if str(shared / "watched") in line]
        for family in text_string_to_metric_families("\n".join(lines)):
            for sample in family.samples:
                tags = (sample.labels.get(tag) for tag in ("backend", "actor", "call"))
                latest[sample.name.removeprefix("ray_longhold_"), *filter(None, tags)] = sample.value
        return latest

    wait_until(lambda: expected.items() <= scrape().items(), 120, pause=0.2)
    wait_until(lambda: scrape().get(("call_seconds_count", "Router", "write")))
    wait_until(lambda: scrape().get(("call_seconds_sum", "PartitionHost", "search")))


@pytest.mark.parametrize("role", ["partition", "backend", "reconciler"])
def test_status_answers_while_writes_wait_for_a_stopped_actor(client, role):
    before = client("store.count()")
    with stopped(client, role):
        run(client, f"pool := ThreadPoolExecutor({WRITERS})")
        run(client, f"writes := [pool.submit(store.remember, 'b') for _ in range({WRITERS})]")
        wait_until(lambda: client("all(write.running() or write.done() for write in writes)") is True)
        for _ in range(2):
            assert client("store.status().events") >= before
    assert client("len([write.result() for write in writes]), store.count()") == [WRITERS, before + WRITERS]


def test_status_says_that_a_stopped_router_does_not_answer(client):
    patience = client("connection._STATUS_SECONDS")
    with stopped(client, "router"):
        run(client, "setattr(connection, '_STATUS_SECONDS', 0.5)")
        answer = client("store.status()")
        run(client, f"setattr(connection, '_STATUS_SECONDS', {patience})")
    assert answer.startswith("Unavailable") and "does not answer" in answer
    assert client("store.status().events") > 0


def test_a_stopped_partition_is_ended_and_replaced(client):
    before = client("store.count()")
    with stopped(client, "partition") as process:
        assert client("store.recall(vector=VECTORS[0])[0].memory.id") == "a0"
        assert client("store.remember('later').version, store.count()") == [1, before + 1]
        wait_until(lambda: not lives(process))  # or it could wake, and save an index with erased words


def test_a_busy_actor_goes_on_beating(client):
    assert client("beats_while_busy(3)") == 3
