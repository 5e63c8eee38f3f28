"""The one way to start Ray: loopback only, token on, and no request to another host."""

import atexit
import os
import secrets
import shutil
import site
import sys
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from longhold.actors.runtime.ray import driver
from longhold.actors.runtime.tuning import ONE_HEAP
from longhold.adapters.files import make_folder, replacing
from longhold.domain.errors import Unavailable

# A socket's whole path must fit in about a hundred bytes, which $TMPDIR may not leave room for.
SHORT_TEMP = "/tmp"
NO_TPU = {"TPU": 0}  # Ray would ask a metadata address about any that it found.
LOOPBACK_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # "0" means loopback only, on Linux as well

_QUIET = {
    "RAY_AUTH_MODE": "token",
    LOOPBACK_SWITCH: "0",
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

    Call it from the main thread, since Ray's processes die with the thread that started them. Call it before
    `import ray`, which reads the settings. They stay in the environment, apart from HOME.
    """
    if "ray" in sys.modules and os.environ.get(LOOPBACK_SWITCH) != "0":
        raise Unavailable(
            "Ray is already imported, and would listen on every interface: call ray.init yourself, or set "
            f"{LOOPBACK_SWITCH}=0 before the import"
        )
    folder, home = _local_folder(), str(Path.home())
    os.environ.update(quiet_environment(folder / "home"))
    for name in _OF_ANOTHER_CLUSTER:
        os.environ.pop(name, None)
    try:
        driver.init(
            "local", **{"include_dashboard": False, "_temp_dir": str(folder), "resources": NO_TPU, **options}
        )
    finally:
        os.environ["HOME"] = home


@cache
def _local_folder() -> Path:
    """One for all the clusters that this process starts, since Ray reads the token only once."""
    folder = Path(tempfile.mkdtemp(prefix="longhold-", dir=SHORT_TEMP))
    atexit.register(_end_local, folder, os.getpid())
    return folder


def _end_local(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        if ray := sys.modules.get("ray"):
            ray.shutdown()
        shutil.rmtree(folder, ignore_errors=True)
