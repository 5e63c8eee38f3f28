"""A program with a Ray of its own, twice over. It writes down what it sees, for test_driver_script.py."""

import json
import os
import sys
from pathlib import Path

from traces import places_with

import longhold
from longhold.actors.launcher import start_local

folder, seen = Path(sys.argv[1]), {}


def forget_a_secret(store, secret):
    memory = store.remember(f"the word is {secret}")
    store.sync()
    assert places_with(secret, store.path)
    store.forget(memory.id)


def router(store):
    import ray

    return [store.status().actors[0].node, ray.get_runtime_context().get_node_id()]


if __name__ == "__main__":
    start_local(num_cpus=1)
    import ray

    seen["home"] = os.environ.get("HOME")
    with longhold.open(folder / "store", embedder=None) as store:
        store.remember("kept", id="kept")
        forget_a_secret(store, "xylophone")
    seen["after close"] = places_with("xylophone", store.path)

    store = longhold.open(folder / "store")
    seen["first"] = router(store)
    ray.shutdown()
    start_local(num_cpus=1)
    seen["texts"] = [hit.memory.text for hit in store.recall("kept")]
    seen["second"] = router(store)
    forget_a_secret(store, "quixotic")
    (folder / "seen.json").write_text(json.dumps(seen))
