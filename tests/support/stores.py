"""Reaches into the stores that run in this process, and stops them."""

from longhold.actors.client import discovery
from longhold.actors.protocols import router_name


def router_of(store):
    return discovery.in_process[store.path].find(router_name(store.path)).shell.result().object


def put_away(store, gracefully=True):
    store.close()
    stop(store.path, gracefully)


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
