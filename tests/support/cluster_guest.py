"""A program for test_clusters.py to steer."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from guests import serve

from longhold.actors import cluster_driver, clusters, launcher

folder = Path(sys.argv[1])


class Keeper:
    """Stands in for a router."""

    def take(self, folder, yields):
        self.hold = clusters.hold(folder)
        if yields:
            threading.Thread(target=self._let_go_when_wanted, args=[folder]).start()
        return {"pid": os.getpid(), "path": sys.path, "nice": os.nice(0), "environment": dict(os.environ)}

    def _let_go_when_wanted(self, folder):
        while not clusters.is_wanted(folder):
            time.sleep(0.1)
        self.hold.release()

    def hang(self):
        time.sleep(600)


def keeper():
    import ray

    options = {"namespace": clusters.NAMESPACE, "lifetime": "detached", "get_if_exists": True}
    return ray.remote(Keeper).options(name="keeper", num_cpus=0, **options).remote()


def take(yields=False):
    import ray

    return ray.get(keeper().take.remote(folder, yields))


def join():
    clusters.join(folder)
    return cluster_driver.current_cluster().address


def join_from_threads():
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(lambda _: join(), range(4)))


def wait_in_a_thread():
    import ray

    def wait(call):
        with clusters.calling():
            while clusters.is_alive():
                ray.wait([call], timeout=2)
        return "left in peace"

    return ThreadPoolExecutor().submit(wait, keeper().hang.remote())


def start_local():
    import ray  # noqa: F401  The launcher must cope with a Ray that has read its settings already.

    before = dict(os.environ)
    launcher.start_local(num_cpus=1)
    return dict(os.environ) == before


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(42))
    serve(globals())
