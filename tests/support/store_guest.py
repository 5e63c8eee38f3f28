"""A process with a store open, for a test to steer."""

import errno
import sys
from pathlib import Path

from guests import serve

import longhold


def write(prefix, count):
    """Notes each write once it is acknowledged. It gives no id, so a write that ran twice would show."""
    with Path("acknowledged").open("a", buffering=1) as acknowledged:
        for number in range(count):
            print(store.remember(f"{prefix}-{number}").text, file=acknowledged)


def fill_disk():
    with (store.path.parent / "ballast").open("ab", buffering=0) as ballast:
        try:
            while True:
                ballast.write(bytes(4096))
        except OSError as error:
            return error.errno == errno.ENOSPC


store = longhold.open(sys.argv[1], embedder=None, partition_capacity=300, max_open_partitions=2)
serve(globals())
