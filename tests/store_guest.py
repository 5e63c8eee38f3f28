"""A process with a store open, for a test to steer."""

import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from guests import serve

import longhold


def write(prefix, count):
    """Notes each write once it is acknowledged. It gives no id, so a write that ran twice would show."""
    with Path("acknowledged").open("a", buffering=1) as acknowledged:
        for number in range(count):
            print(store.remember(f"{prefix}-{number}").text, file=acknowledged)


def call_from_two_threads():
    """The second one rejoins. Ray ends the process if two calls that are both held get one id."""

    def call():
        store.count()
        return [store._connection._router.submit("software") for _ in range(500)]

    with ThreadPoolExecutor() as pool:
        return len([each.result(60) for each in pool.submit(call).result() + call()])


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
