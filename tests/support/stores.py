"""Stops stores, and reaches into those that run in this process."""

from contextlib import suppress

from longhold.actors.client import discovery
from longhold.actors.protocols import RouterCalls, router_name
from longhold.actors.runtime.protocol import Gone


def workers_of(store, kind):
    """The threads that run its actors of one class. `kill()` ends one."""
    workers = list(discovery.in_process[store.path]._actors.values())
    return [worker for worker in workers if worker.plan.kind.endswith(f":{kind}")]


def router_of(store):
    return discovery.in_process[store.path].find(router_name(store.path)).shell.result().object


def put_away(store, gracefully=True):
    store.close()
    if store.path in discovery.in_process:
        stop(store.path, gracefully)
    else:
        assert gracefully, "a store in another process can only be killed"
        with suppress(Gone):
            discovery.find(store.path, None, 60).router.submit(RouterCalls.stop).result(60)


def crash(store):
    """Stops it without the drain that closing a handle begins, so backends may be left behind."""
    store._connection._closed.set()
    stop(store.path, gracefully=False)


def stop(folder=None, gracefully=True):
    """Stops the store in a folder as the idle time would, or else as abruptly as threads allow."""
    for path, runtime in list(discovery.in_process.items()):
        if folder in (None, path) and (worker := runtime._actors.get(router_name(path))):
            router = worker.shell.result().object
            with router._lifecycle:
                router._stop(gracefully)
