"""A process with a store open, for a test to steer."""

import errno
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from guests import serve

import longhold

held = []


def write(prefix, count):
    """Notes each write once it is acknowledged. It gives no id, so a write that ran twice would show."""
    with Path("acknowledged").open("a", buffering=1) as acknowledged:
        for number in range(count):
            print(store.remember(f"{prefix}-{number}").text, file=acknowledged)


def hold_calls():
    store.count()
    held.extend(store._connection._router.submit("software") for _ in range(1000))
    return len([call.result(60) for call in held])


def rejoin_in_another_thread():
    """Ray would end the process if this thread freed an old call meanwhile, or if two new ones got one id."""
    old = held.copy()
    held.clear()
    with ThreadPoolExecutor() as pool:
        rejoining = pool.submit(hold_calls)
        while old and not rejoining.done():
            old.pop()
            time.sleep(0.0002)
    return hold_calls()


def fill_disk():
    with (store.path.parent / "ballast").open("ab", buffering=0) as ballast:
        try:
            while True:
                ballast.write(bytes(4096))
        except OSError as error:
            return error.errno == errno.ENOSPC


if os.environ.get("AS_A_SERVICE") and os.fork():  # its parent is then process 1
    os._exit(0)
store = longhold.open(sys.argv[1], embedder=None, partition_capacity=300, max_open_partitions=2)
serve(globals())
