"""Injects seeded faults into a store with real processes and a real Redis, while clients check it.

The seed fixes the faults and each client's calls. How they interleave is up to the machine.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import fault_files
import fault_kinds
import fault_moments
import fault_processes
import processes
from fault_run import Run
from servers import RedisServer

_YEAR = 365 * 86_400


def _kinds(runtime):
    """Each kind's name, its share of a long run, and what to call. The slower a recovery, the rarer."""
    for fault in fault_kinds.OF_REDIS:
        yield f"redis {fault.__name__}", 12, Run.harm_redis, fault
    for role in fault_processes.ROLES[runtime]:
        share = 8 if runtime == "local" else 2 if role == "router" else 4
        for moment in fault_moments.ALL:
            yield f"{role} killed during {moment.__name__}", share, Run.kill, role, moment
        yield f"{role} stopped", 2, Run.stop, role
    for part in fault_files.PARTS:
        yield f"byte flipped in {part}", 7, Run.flip, part
    yield "clock set ahead", 5, Run.move_clock, (0.5, 3600, _YEAR)
    yield "clock set back", 5, Run.move_clock, (-0.5, -3600, -_YEAR)
    yield "clock set right", 5, Run.move_clock, (0,)
    yield "reembed left unfinished", 4, Run.begin_reembed
    yield "reembed", 2, Run.reembed, None
    yield "reembed with the router killed", 2, Run.reembed, "router"


def kinds_on(runtime):
    return {name.replace("_", " "): (share, call) for name, share, *call in _kinds(runtime)}


def schedule(known, count, words):
    """Every kind once, and then in their shares."""
    kinds = [kind for kind in known if any(word in kind for word in words)]
    shares = [known[kind][0] for kind in kinds]
    faults = [*random.sample(kinds, len(kinds)), *random.choices(kinds, shares, k=count)][:count]
    random.shuffle(faults)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--runtime", choices=fault_processes.ROLES, default="local")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="in the names of the kinds")
    parser.add_argument("--capacity", type=int, default=500, help="of a partition")
    parser.add_argument("--partitions", type=int, default=4, help="open at most")
    options = parser.parse_args()
    random.seed(options.seed)
    kinds = kinds_on(options.runtime)
    faults, longest, began = schedule(kinds, options.faults, options.only), {}, time.monotonic()
    with ExitStack() as stack:
        folder, redis = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(RedisServer())
        for store in ("store", "restored") * (options.runtime == "local"):
            stack.callback(processes.kill_host, Path(folder, store))
        run = Run(Path(folder), redis, options)
        for number, kind in enumerate(faults, 1):
            print(f"{time.monotonic() - began:6.1f} s  fault {number}: {kind}", file=sys.stderr)
            longest[kind] = max(longest.get(kind, 0), round(run.inject(*kinds[kind][1]), 2))
        totals = run.finish()
    by_kind = {
        kind: {"times": n, "longest_call": longest[kind]} for kind, n in sorted(Counter(faults).items())
    }
    print(json.dumps({"seconds": round(time.monotonic() - began), **totals, "faults": by_kind}, indent=1))


if __name__ == "__main__":
    main()
