"""`consolidate` under `kill -9`."""

import random
import time

from scripted_llm import never, restating

WORKER = """
import sys, time, longhold
from scripted_llm import restating

def llm(prompt):
    print(flush=True)
    return restating(prompt)

store = longhold.open(sys.argv[1], runtime=sys.argv[2])
store.consolidate(llm, batch_size=3, limit=30)
time.sleep(600)
"""


def test_a_killed_run_leaves_whole_batches_and_the_next_one_ends_the_work(folder, open_local, start):
    with open_local(runtime="in-process") as store:
        store.remember_many({"id": str(n), "text": str(n)} for n in range(150))
    rng = random.Random(5)
    for runtime in ("in-process", "in-process", "in-process", "local"):  # in-process, the store dies too
        worker = start("-c", WORKER, folder, runtime)
        for _ in range(rng.randint(2, 4)):
            assert worker.stdout.readline(), worker.stderr.read()
        time.sleep(rng.random() / 200)
        worker.kill()
        assert worker.wait() == -9
    store = open_local()
    left = store.consolidate(restating).episodes
    assert 30 <= left <= 150 - 4 * 3 and left % 3 == 0
    facts = sorted((each.text, each.sources, each.version) for each in store.browse({"kind": "semantic"}))
    assert facts == sorted((f"fact: {n}", [str(n)], 1) for n in range(150))
    assert store.consolidate(never).episodes == 0 and store.verify().ok
