"""This process as a Ray driver that is a guest in someone's application.

`ray.init` assumes that it owns the process, and has no option for most of what that leads to. So this
file reaches into Ray's private parts, which is why pyproject.toml holds Ray to one minor version.
"""

import atexit
import logging
import os
import select
import socket
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from longhold.actors.cluster_notice import Cluster, is_loopback, this_network, this_software
from longhold.domain.errors import Unavailable

Variables = Mapping[str, str | None]  # None unsets.

# Ray ends a driver whose cluster has been silent for this long.
_OUTLIVE_THE_CLUSTER = {"RAY_gcs_rpc_server_reconnect_timeout_s": str(2**31 - 1)}


class Connection:
    """A connection that Longhold made, until `ray.shutdown()`."""

    def __init__(self, node: Any) -> None:
        self.pid = os.getpid()
        # The raylet never writes here, so the socket turns readable only when the raylet is gone.
        self._raylet = socket.socket(socket.AF_UNIX)
        self._raylet.setblocking(False)
        self._raylet.connect_ex(node.raylet_socket_name)
        self._end_node = node.kill_all_processes
        node.kill_all_processes = self._end  # The last step of `ray.shutdown()`, whoever calls it.

    def is_alive(self) -> bool:
        watch = select.poll()
        try:
            watch.register(self._raylet, select.POLLIN)
        except ValueError:  # Another thread has just ended the connection.
            return False
        return not watch.poll(0)

    def _end(self, **options: Any) -> None:
        global connection
        connection = None
        self._raylet.close()
        self._end_node(**options)
        _reload_settings()


class _EndingCore:
    """Ray exits the process if a thread frees a reference just as its core has shut down."""

    def __init__(self, core: Any) -> None:
        self._core = core

    def __getattr__(self, name: str) -> Any:
        frees = name in ("remove_object_ref_reference", "remove_actor_handle_reference")
        return (lambda _: None) if frees else getattr(self._core, name)


connection: Connection | None = None


def is_connected() -> bool:
    return "ray" in sys.modules and bool(_ray().is_initialized())


def current_node() -> Any:
    """Another object after each `ray.init`. Actor handles are good for as long as it stays the same."""
    return _ray()._private.worker.global_worker.node


def current_cluster() -> Cluster:
    """The cluster of this driver or actor."""
    node = current_node()
    if node is None:
        raise Unavailable("this process is on no node of a Ray cluster (Ray Client is not supported)")
    return describe(node)


def describe(node: Any) -> Cluster:
    from ray._private.authentication.authentication_utils import is_token_auth_enabled

    has_file = is_token_auth_enabled() and not os.environ.get("RAY_AUTH_TOKEN")
    token_file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    return Cluster(
        id=node.cluster_id.hex(),
        address=node.gcs_address,
        raylet_socket=node.raylet_socket_name,
        token_file=str(token_file.absolute()) if has_file else None,
        auth_mode="token" if is_token_auth_enabled() else "disabled",
        network=this_network(),
        software=this_software(),
        node=node.node_id,
    )


def connect(address: str, variables: Variables) -> None:
    """Joins a running cluster, and keeps this process's folders off its workers' `sys.path`."""

    class NoPaths(list[str]):
        def extend(self, _: object) -> None: ...

    job = _ray().job_config.JobConfig()
    job._py_driver_sys_path = NoPaths()
    # When the raylet dies, Ray ends a driver whose parent is process 1, unless this one is alive.
    variables = {**variables, "RAY_RAYLET_PID": str(os.getpid())}
    outcome: Future[None] = Future()

    def join() -> None:
        try:
            init(address, variables, job_config=job)
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    # A thread that has run `ray.init` derives its calls' ids from the job's, and job ids repeat in a new
    # cluster. Two such threads would make the same id, and Ray would abort the process.
    threading.Thread(target=join).start()
    try:
        outcome.result()
    finally:
        outcome.exception()  # after Ctrl-C too: it changes the environment while it runs


def init(address: str, variables: Variables, **options: Any) -> None:
    """`ray.init` under `variables`. Environment, signal handlers, logging and stdout stay as they were."""
    global connection
    ray = _ray()
    worker, constants = ray._private.worker, ray._private.ray_constants
    # Else any Ray call between two connections would start a cluster that listens on every interface.
    ray._private.auto_init_hook.enable_auto_connect = False

    with ExitStack() as undo:

        def swap(owner: object, name: str, value: object) -> None:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        changes = {**_OUTLIVE_THE_CLUSTER, **variables}
        set_by_ray = ("PYTHONBREAKPOINT", "RAY_USAGE_STATS_ENABLED")
        undo.callback(_set_variables, {name: os.environ.get(name) for name in (*changes, *set_by_ray)})
        _set_variables(changes)
        _reload_settings()
        if address == "local" or is_loopback(address):
            swap(constants, "ENABLE_RAY_CLUSTER", False)
        swap(constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        swap(constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True)
        swap(ray._private.utils, "set_sigterm_handler", lambda _: None)
        swap(ray._private.utils, "get_entrypoint_name", lambda: "longhold")  # Arguments may hold memories.
        swap(worker, "listen_error_messages", lambda *_: None)  # It prints on stdout.
        swap(worker.logger, "disabled", True)
        swap(logging.getLogger("ray"), "handlers", [])
        try:
            ray.init(address, **{"configure_logging": False, "log_to_driver": False, **options})
        except BaseException:
            undo.close()
            ray.shutdown()
            _reload_settings()
            raise
        connection = Connection(worker.global_worker.node)

    if sys.excepthook is worker.custom_excepthook:  # It would wait for a dead cluster.
        sys.excepthook = worker.normal_excepthook
    atexit.unregister(worker.shutdown)  # It sleeps for half a second.


@atexit.register
def disconnect() -> None:
    if connection and connection.pid == os.getpid():
        worker = _ray()._private.worker.global_worker
        worker.core_worker = _EndingCore(worker.core_worker)
        _ray().shutdown()


def _reload_settings() -> None:
    """Ray's compiled core reads the environment and the token once, unless it is told again."""
    core = _ray()._raylet
    core.Config.initialize("")
    core.AuthenticationTokenLoader.instance().reset_cache()


def _set_variables(variables: Variables) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _ray() -> Any:
    import ray

    return ray
