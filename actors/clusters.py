"""Which Ray cluster a store runs on."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from longhold.actors import cluster_driver, daemon
from longhold.actors.cluster_hold import Hold, ask_to_let_go, hold, holder, is_wanted
from longhold.actors.cluster_notice import Cluster, listens
from longhold.actors.daemon import NAMESPACE, idle_seconds
from longhold.domain.errors import Unavailable

__all__ = [
    "NAMESPACE",
    "Hold",
    "calling",
    "hold",
    "idle_seconds",
    "is_alive",
    "is_wanted",
    "join",
]

_JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # Set by `ray job submit`.
_LEAVE_SECONDS = 30
_turn = threading.Condition()
_calls = 0


def join(folder: Path) -> None:
    """Connects this process to a cluster that may run the store in `folder`, or raises `Held`.

    The first that applies: the cluster that the process is on, its job's, the one that holds the store,
    RAY_ADDRESS, the private one. A cluster that has died is left first, which voids all actor handles.
    """
    connection = cluster_driver.connection
    if connection and connection.pid != os.getpid():
        raise Unavailable('Ray does not survive a fork: start this process with the "spawn" method')
    try:
        with _turn:
            if not _turn.wait_for(lambda: is_alive() or not _calls, _LEAVE_SECONDS):
                raise Unavailable("the Ray cluster has died, and another thread is still waiting for it")
            if not is_alive():
                cluster_driver.disconnect()
                _connect(folder)
            ours = cluster_driver.current_cluster()
        while (other := holder(folder)) and other.id != ours.id:
            ask_to_let_go(folder, other)
    except OSError as error:
        raise Unavailable(f"cannot join a Ray cluster for the store in {folder}: {error}") from error


def is_alive() -> bool:
    """Whether this process is on a cluster that has not died. The user's own `ray.init` is trusted."""
    connection = cluster_driver.connection
    return connection.is_alive() if connection else cluster_driver.is_connected()


@contextmanager
def calling() -> Iterator[None]:
    """Wraps Ray calls, so that no other thread's `join` leaves a dead cluster in the middle of them.

    Ray would raise SystemExit in them. Leave the block once `is_alive()` is false, and `join` outside it.
    """
    global _calls
    with _turn:
        _calls += 1
    try:
        yield
    finally:
        with _turn:
            _calls -= 1
            _turn.notify_all()


def _connect(folder: Path) -> None:
    address = os.environ.get("RAY_ADDRESS", "")
    if "://" in address or address == "local":  # A dashboard or a Ray Client server has no place for us.
        address = ""
    other = None if address and _JOB_VARIABLE in os.environ else holder(folder)
    if other and not other.is_joinable():
        if address:  # It may be the same cluster, with the router on another machine.
            _attempt(address, {})
        else:
            ask_to_let_go(folder, other)
            _connect(folder)
    elif other and other != daemon.running():
        _connect_to(other)
    elif address and not other:
        _attempt(address, {})
    else:
        with daemon.private_cluster() as private:
            _connect_to(private)


def _connect_to(cluster: Cluster) -> None:
    variables = {"RAY_AUTH_MODE": cluster.auth_mode, _JOB_VARIABLE: None}
    if cluster.token_file:
        variables |= {"RAY_AUTH_TOKEN": None, "RAY_AUTH_TOKEN_PATH": cluster.token_file}
    _attempt(cluster.address, variables)


def _attempt(address: str, variables: cluster_driver.Variables) -> None:
    try:
        if ":" in address and not listens(address):  # Ray would try for minutes.
            raise ConnectionError("nothing answers there")
        cluster_driver.connect(address, variables)
    except Exception as error:
        raise Unavailable(f"cannot join the Ray cluster at {address}: {error}") from error
