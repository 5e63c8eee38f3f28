"""Injects seeded faults into a store on real Ray and a real Redis, while clients check it against a dict.

The seed fixes the faults and each client's calls. How they interleave is up to the machine.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import fault_kinds
import fault_moments
import private_clusters
import traces
from fault_clients import Client, Compactor
from servers import RedisServer

import longhold
from longhold.actors import cluster_driver
from longhold.actors.launcher import SHORT_TEMP

REDIS = {f"redis {fault.__name__.replace('_', ' ')}": fault for fault in fault_kinds.OF_REDIS}
KILLS = {
    f"{role} killed during {moment.__name__.replace('_', ' ')}": (role, moment)
    for role in fault_kinds.ROLES
    for moment in fault_moments.ALL
}
# The slower a recovery, the rarer the fault.
SHARES = dict.fromkeys(REDIS, 16) | {
    kind: {"router": 2, "cluster": 1}.get(role, 4) for kind, (role, _) in KILLS.items()
}
ROUTING = [
    {"where": {"tier": "active_context"}, "strategy": "selective", "to": ["hot"]},
    {"where": {"tier": "archive"}, "strategy": "selective", "to": ["cold"]},
    {"where": {"tier": "identity_core"}, "strategy": "write-through"},
]
_PATIENCE_SECONDS = 300


def schedule(count, only_redis):
    """Every kind once, and then in their shares."""
    kinds = list(REDIS if only_redis else SHARES)
    faults = [*kinds, *random.choices(kinds, [SHARES[kind] for kind in kinds], k=count)][:count]
    random.shuffle(faults)
    return faults


class Run:
    def __init__(self, folder, redis, stack, options):
        self._folder, self._redis, self._capacity = folder, redis, options.capacity
        settings = {
            "backends": {"hot": redis.url, "db": "sqlite:memories.db", "cold": "parquet:cold"},
            "routing": ROUTING,
            "embedder": None,
            "partition_capacity": options.capacity,
            "max_open_partitions": options.partitions,
            "timeout": _PATIENCE_SECONDS,
        }
        self._store, other = (stack.enter_context(longhold.open(folder / "store", **settings)) for _ in "ab")
        self._store.sync()
        self._clients = [
            Client(self._store, other, "one", options.seed),
            Client(other, self._store, "two", options.seed),
        ]
        self._workers = [*self._clients, *([] if options.only_redis else [Compactor(self._store)])]
        for worker in self._workers:
            worker.start()
        self._await_steps(2)

    def inject(self, kind):
        """Returns the longest call that ended meanwhile."""
        # The rest of the time, the fault hits the repair of the last one.
        if random.random() < 0.7:
            self._await(lambda: self._store.status().backends["hot"].healthy)
        for client in self._clients:
            client.longest = 0.0
        if kind in REDIS:
            with REDIS[kind](self._redis):
                self._await_steps(2)
        else:
            role, moment = KILLS[kind]
            victims = fault_kinds.victims(role, self._store, self._folder / "runtime")
            with moment(self._store, self._redis, self._capacity):
                private_clusters.kill(victims)
        self._await_steps(2)
        return max(client.longest for client in self._clients)

    def finish(self):
        store = self._store
        for worker in self._workers:
            worker.stop()
        self._await(lambda: all(each.healthy and not each.lag for each in store.status().backends.values()))
        for client in self._clients:
            client.compare_all(store)
        store.converge()
        store.compact()
        assert store.verify().faults == []
        stored = b"".join(traces.stored_bytes(store.path, self._redis).values())
        words = {word.decode() for word in re.findall(rb"zq[0-9a-f]{16}", stored)}
        forgotten = set().union(*(client.forgotten for client in self._clients))
        assert words and not words & forgotten, words & forgotten
        status = store.status()
        store.shutdown()
        with longhold.restore(self._folder / "restored", self._redis.url) as restored:
            for client in self._clients:
                client.compare_all(restored)
        return {
            "writes": sum(client.writes for client in self._clients),
            "events": status.events,
            "partitions": len(status.partitions),
            "forgotten_versions": len(forgotten),
            "compactions": sum(worker.steps for worker in self._workers if isinstance(worker, Compactor)),
        }

    def _await_steps(self, count):
        goals = {client: client.steps + count for client in self._clients}
        self._await(lambda: all(client.steps >= goal for client, goal in goals.items()))

    def _await(self, condition):
        def holds():
            for worker in self._workers:
                worker.check()
            return condition()

        private_clusters.wait_until(holds, _PATIENCE_SECONDS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only-redis", action="store_true", help="no kills of actors, and no compactions")
    parser.add_argument("--capacity", type=int, default=500, help="of a partition")
    parser.add_argument("--partitions", type=int, default=4, help="open at most")
    options = parser.parse_args()
    random.seed(options.seed)
    faults, longest, began = schedule(options.faults, options.only_redis), {}, time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lh-", dir=SHORT_TEMP)))
        os.environ["LONGHOLD_RUNTIME_DIR"] = str(folder / "runtime")  # a cluster of its own, to kill
        stack.callback(private_clusters.kill_all, folder / "runtime")
        stack.callback(cluster_driver.disconnect)
        run = Run(folder, stack.enter_context(RedisServer()), stack, options)
        for number, kind in enumerate(faults, 1):
            print(f"{time.monotonic() - began:6.1f} s  fault {number}: {kind}", file=sys.stderr)
            longest[kind] = max(longest.get(kind, 0), round(run.inject(kind), 2))
        totals = run.finish()
    by_kind = {
        kind: {"times": n, "longest_call": longest[kind]} for kind, n in sorted(Counter(faults).items())
    }
    print(json.dumps({"seconds": round(time.monotonic() - began), **totals, "faults": by_kind}, indent=1))


if __name__ == "__main__":
    main()
