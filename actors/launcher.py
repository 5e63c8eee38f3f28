"""The one way to start Ray: loopback only, token on, no request to another host, nothing on stdout."""

import atexit
import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from longhold.actors import cluster_driver
from longhold.actors.malloc import ONE_HEAP
from longhold.adapters.files import make_folder, replacing

# A socket's whole path must fit in about a hundred bytes, which $TMPDIR may not leave room for.
SHORT_TEMP = "/tmp"
METRICS_SWITCH = "RAY_enable_metrics_collection"
NO_TPU = {"TPU": 0}  # Ray would ask a metadata address about any that it found.

_QUIET = {
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only, on Linux as well.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Else `uv run` uploads the working folder.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:0/",  # Ray still reports that reports are off.
    "RAY_worker_niceness": "0",  # Callers wait for these workers.
    "RAY_memory_monitor_refresh_ms": "0",  # Else Ray kills actors when other programs fill the memory.
}
_OF_ANOTHER_CLUSTER = ("RAY_ADDRESS", "RAY_AUTH_TOKEN", "RAY_REDIS_ADDRESS", "RAY_JOB_CONFIG_JSON_ENV_VAR")


def quiet_environment(home: Path, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The whole environment for a process that starts Ray, or for a `ray` command.

    `home` is made if need be, and holds the token: give a cluster's nodes and clients the same one.
    """
    home = home.absolute()
    token = home / ".ray" / "auth_token"
    if not token.exists():
        make_folder(token.parent)
        with replacing(token) as file:
            file.write(secrets.token_hex(32).encode())
    # Without this file, Ray asks the clouds' metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        # These would move with HOME.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": platformdirs.user_cache_dir(),
        **{name: value for name, value in inherited.items() if name not in _OF_ANOTHER_CLUSTER},
        **_QUIET,
        **ONE_HEAP,
        "HOME": str(home),
        "RAY_AUTH_TOKEN_PATH": str(token),
    }


def start_local(**options: Any) -> None:
    """`ray.init(**options)` on a new cluster that ends with this process, or at `ray.shutdown()`.

    Call it from the main thread: Ray's processes die with the thread that started them.
    """
    folder = Path(tempfile.mkdtemp(prefix="longhold-", dir=SHORT_TEMP))
    atexit.register(_end_local, folder, os.getpid())
    quiet = quiet_environment(folder / "home")
    changes = {name: value for name, value in quiet.items() if os.environ.get(name) != value}
    cluster_driver.init(
        "local",
        dict.fromkeys(_OF_ANOTHER_CLUSTER) | changes,
        **{"include_dashboard": False, "_temp_dir": str(folder), "resources": NO_TPU, **options},
    )


def _end_local(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        cluster_driver.disconnect()
        shutil.rmtree(folder, ignore_errors=True)


def start_lean_head(folder: Path, sockets: Path) -> Any:
    """A Ray node with only what actors need, which dies with this thread. Needs `quiet_environment`."""
    from ray._private import utils
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class LeanNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """With the dashboard off, this process would only gather usage statistics."""

    # As if the dashboard were not installed: its agent, which the raylet insists on, then serves nothing.
    utils.get_dashboard_dependency_error = lambda: ImportError("not wanted")
    os.environ[METRICS_SWITCH] = "0"  # As a variable, so that the actors can read it too.
    parameters = RayParams(
        temp_dir=str(folder),
        session_name="session",
        raylet_socket_name=str(sockets / "raylet"),
        plasma_store_socket_name=str(sockets / "plasma"),
        num_cpus=5,  # Actors reserve none. Ray starts this many workers ahead, and a store needs as many.
        num_gpus=0,
        resources=NO_TPU,
        object_store_memory=256 << 20,
        no_monitor=True,
        include_log_monitor=False,
        include_dashboard=False,
        _system_config={
            "enable_worker_prestart": True,
            "process_group_cleanup_enabled": False,  # So that one signal to our group ends every worker.
            "enable_timeline": False,
            "event_stats": False,
            "task_events_report_interval_ms": 0,
            "maximum_gcs_destroyed_actor_cached_count": 100,
        },
    )
    return LeanNode(parameters, head=True, shutdown_at_exit=False, spawn_reaper=True)
