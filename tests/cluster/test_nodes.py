"""Jobs, and a cluster of several nodes, up to the loss of its head, which the last test causes."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import needs
import psutil
import pytest
from processes import kill, lives, wait_until
from steering import run

EXAMPLES = Path(__file__).parents[2] / "examples"
ANCHORS = 250
BACK_WITHIN_SECONDS = 30


@pytest.fixture
def workers(cluster):
    """Two that are alive."""
    alive = [node for node in cluster.nodes[1:] if node.processes()]
    return alive + cluster.add_nodes(2 - len(alive))


def output_of(job):
    output = job.communicate(timeout=300)[0]
    assert job.returncode == 0, output
    return output


def notes(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def submit(cluster, *arguments):
    return cluster.submit("python", *arguments, options=["--working-dir", EXAMPLES])


def test_jobs_share_a_store_that_outlives_them(cluster, client, shared):
    store = shared / "jobs"
    first = notes(shared / "first.jsonl", ["Dana is allergic to peanuts", "The server is in Oslo"])
    assert "stored 2, skipped 0" in output_of(submit(cluster, "load_job.py", store, first))
    ended = time.time()
    run(client, "jobs := longhold.open(folder / 'jobs')")
    pids = "sorted(actor.pid for actor in jobs.status().actors)"
    started = [psutil.Process(pid) for pid in client(pids)]
    assert len(started) == 5 and all(each.create_time() < ended for each in started)

    files = [notes(shared / f"{name}.jsonl", [f"{name} {n}" for n in range(600)]) for name in "ab"]
    loads = [submit(cluster, "load_job.py", store, file) for file in files]
    recall = submit(cluster, "recall_job.py", store, "What must she not eat?")
    assert re.search(r"not eat\?\n +\S+ 'Dana is allergic to peanuts'", output_of(recall))
    assert all("stored 600, skipped 0" in output_of(job) for job in loads)
    assert client("jobs.count(), jobs.status().events") == [1202, 1202]
    assert all(map(lives, started)), "they are the first job's still"


def test_a_store_among_a_jobs_temporary_files_is_refused(cluster):
    job = submit(cluster, "recall_job.py", "memories", "Where is it?")
    assert "Ray would delete" in job.communicate(timeout=300)[0] and job.returncode


def test_an_actor_is_replaced_on_a_node_that_came_after_the_job(client, workers):
    run(client, "jobs := longhold.open(folder / 'jobs')")
    cold = "[(actor.pid, actor.node) for actor in jobs.status().actors if actor.name == 'cold']"
    [(pid, _)] = client(cold)
    kill([psutil.Process(pid)])
    run(client, "jobs.remember('later'), jobs.sync()")
    [(_, node)] = client(cold)
    assert node in {worker.id for worker in workers}


def test_a_dataset_is_embedded_on_several_nodes_and_a_killed_load_goes_on(cluster, client, workers, guest):
    def has_the_model(process):
        with suppress(OSError):
            return "onnxruntime" in Path(f"/proc/{process.pid}/maps").read_text()

    def has_died():
        embedders.update(node for node in cluster.nodes if any(map(has_the_model, node.processes())))
        return doomed.process.poll() is not None

    load, embedders = "jobs.load(dataset(1600), namespace='survey')", set()
    doomed = guest(**cluster.environment)
    run(doomed, "jobs := longhold.open(folder / 'jobs', progress=die_while_loading)")
    doomed.send(load)
    wait_until(has_died, 300)
    assert doomed.process.returncode == -9 and len(embedders) > 1

    run(client, "shown := [], jobs := longhold.open(folder / 'jobs', progress=shown.append)")
    assert client(f"vars({load})") == {"stored": 1088, "skipped": 512}
    assert client("[each.done for each in shown if 'loading' in each.task][-1]") == 1600
    assert client("jobs.count({'metadata.source': 'survey'}, namespace='survey')") == 1600
    nearest = "jobs.recall(vector=jobs._embedding.embed(['note 1234'])[0], namespace='survey')[0]"
    assert client(f"{nearest}.memory.text") == "note 1234"
    run(client, "jobs.shutdown()")


@pytest.mark.parametrize("with_router", [False, True])
def test_a_worker_is_killed_under_load(client, workers, shared, with_router):
    name, victim = f"killed-{with_router}", workers[0]
    places = client(f"on({victim.id!r}, create, {name!r})" if with_router else f"create({name!r})")
    assert len(set(places["partition"])) == 3 and victim.id in places["partition"]
    assert (places["router"] == [victim.id]) == with_router
    assert (shared / name / "memories.db-wal").exists()
    assert not (shared / name / "memories.db-shm").exists(), "WAL's shared map fails on a network"

    run(client, f"traffic := Traffic(store := open_store({name!r}))")
    wait_until(lambda: client("traffic.has_gone_on(0)"))
    victim.kill()
    killed_at = time.time()
    wait_until(lambda: client(f"traffic.has_gone_on({killed_at})"), 150)
    outcome = client("traffic.stop()")
    print(outcome)
    assert (outcome["lost"], outcome["twice"]) == ([], [])
    overload = max(1, os.getloadavg()[0] / os.cpu_count())  # three nodes share this machine with others
    assert outcome["pause"] < BACK_WITHIN_SECONDS * overload

    run(client, "store.sync()")
    assert victim.id not in str(client("places(store)"))
    assert client("store.verify().faults") == []
    run(client, "store.shutdown()")


def test_a_router_that_was_replaced_while_frozen_cannot_write(client, shared, guest):
    run(client, "store := open_store('frozen'), store.remember('before'), store.sync()")
    old = psutil.Process(client("pid_of_router(store)"))
    old.suspend()
    run(client, "stale := send_straight_to_router(store, 'stale'), store._connection._closed.set()")
    for lock in ("lock", "holder"):  # as a file server takes a silent node's locks
        (shared / "frozen" / lock).unlink()
    successor = guest()
    run(successor, "store := open_store('frozen'), store.remember('after')")
    old.resume()
    assert client("stale.result(60)").startswith("Gone")
    wait_until(lambda: not lives(old))
    run(successor, "store.sync(), store.shutdown(), store := open_store('frozen')")
    assert successor("[each.text for each in store.browse()]") == ["before", "after"]
    assert successor("store.verify().faults") == []
    run(successor, "store.shutdown()")


def test_a_node_that_cannot_see_the_folder_does_no_harm(cluster, client, shared):
    (shared / "disk").mkdir()
    own_disk = [*needs.own_mounts(), "sh", "-c", 'mount -t tmpfs disk "$0" && exec "$@"']
    [blind] = cluster.add_nodes(1, [*own_disk, shared / "disk"])

    assert blind.id not in str(client("create('disk/ours')"))
    run(client, "open_store('disk/ours').shutdown()")
    count, places, in_sight = client(f"on({blind.id!r}, look, 'disk/ours')")
    assert (count, in_sight) == (ANCHORS, False) and blind.id not in str(places)
    run(client, "open_store('disk/ours').shutdown()")

    run(client, f"on({blind.id!r}, lambda: open_store('disk/theirs').remember('kept').id)")
    count, places, in_sight = client("look('disk/theirs')")
    assert (count, in_sight) == (1, False)
    assert {node for nodes in places.values() for node in nodes} == {blind.id}
    blind.kill()
    assert "the cluster has lost the node that had it" in client("look('disk/theirs')")
    assert not (shared / "disk" / "theirs").exists()


def test_the_store_opens_whole_after_the_head_is_lost(cluster, client, shared, guest):
    run(client, "create('headless'), traffic := Traffic(open_store('headless'))")
    wait_until(lambda: client("traffic.has_gone_on(0)"))
    cluster.head.kill()
    assert client("traffic._jobs[0].result(100)").startswith("Unavailable")
    acknowledged = client("traffic.acknowledged")
    for node in cluster.nodes:
        node.kill()

    successor = guest()
    run(successor, "store := open_store('headless'), store.sync()")
    assert set(acknowledged) <= set(successor("[each.id for each in store.browse(namespace='traffic')]"))
    assert successor("store.count(), store.verify().faults") == [ANCHORS, []]
    run(successor, "store.shutdown()")
