"""The user's private cluster: started in the background by whoever needs it first, gone when idle.

Its folder holds three locks, which the kernel frees however their holders die. `running` is the daemon's,
so there is only one. `notice` gives its address. `door` is shared by processes that are joining, and the
daemon takes it for itself before it leaves.
"""

import fcntl
import hashlib
import math
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import platformdirs

from longhold.actors import cluster_notice
from longhold.actors.cluster_notice import Cluster, this_network, this_software
from longhold.actors.launcher import quiet_environment
from longhold.adapters.files import make_folder, try_lock
from longhold.domain.errors import InvalidInput, Unavailable

NAMESPACE = "longhold"
START_SECONDS = 90

# The daemon serves later programs too, so it takes nothing else, and no secret, from the first.
_INHERITED = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "USER", "LOGNAME"),
    *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"),
    *("LONGHOLD_IDLE_SECONDS", "NUMBA_CACHE_DIR", "HF_HOME", "HF_HUB_OFFLINE", "AWS_EC2_METADATA_DISABLED"),
)


def idle_seconds() -> float:
    """How long an unused store, and then an unused private cluster, stays up."""
    text = os.environ.get("LONGHOLD_IDLE_SECONDS") or "60"
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InvalidInput(f"LONGHOLD_IDLE_SECONDS must be a number of seconds, not {text!r}")


def private_folder() -> Path:
    """One for each installation and network: a cluster runs one's code, and is reached from one."""
    with warnings.catch_warnings(action="ignore", category=platformdirs.RuntimeDirWarning):
        root = Path(os.environ.get("LONGHOLD_RUNTIME_DIR") or platformdirs.user_runtime_dir("longhold"))
    key = (os.getuid(), sys.prefix, str(Path(__file__).resolve()), this_software(), this_network())
    return root.absolute() / hashlib.sha256(repr(key).encode()).hexdigest()[:12]


def running() -> Cluster | None:
    return cluster_notice.read(private_folder() / "notice")


@contextmanager
def private_cluster() -> Iterator[Cluster]:
    """Starts the cluster if need be. It does not leave for idleness during the block."""
    idle_seconds()  # A bad value is refused here, where the user sees it.
    folder = private_folder()
    make_folder(folder)
    if folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o077:
        raise Unavailable(f"{folder} must be yours alone (mode 0700): it holds the private cluster's token")
    with (folder / "door").open("a+b") as door:
        fcntl.flock(door, fcntl.LOCK_SH)
        yield _find_or_start(folder)


def _find_or_start(folder: Path) -> Cluster:
    deadline = time.monotonic() + START_SECONDS
    starts = 0
    while time.monotonic() < deadline:
        cluster = cluster_notice.read(folder / "notice")
        if cluster and cluster.is_joinable():
            return cluster
        if lock := try_lock(folder / "running"):
            with lock:
                if starts == 2:
                    break
                _spawn(folder, lock)
            starts += 1
            import_module("ray")  # The caller needs it next, and has to wait anyway.
        time.sleep(0.02)
    log = folder / "daemon.log"
    last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise Unavailable(f"Longhold's private Ray cluster did not start (see {log}): {last_words}")


def _spawn(folder: Path, lock: BinaryIO) -> None:
    """The daemon inherits the lock. The shell leaves at once, so that the daemon is no child of ours."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if installed := _installations_on_pythonpath():
        inherited["PYTHONPATH"] = os.pathsep.join(installed)
    command = [sys.executable, "-P", "-m", "longhold.actors.daemon_main", str(folder), str(lock.fileno())]
    with (folder / "daemon.log").open("wb") as log:
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *command],
            env=quiet_environment(folder / "home", inherited),
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
            umask=0o077,
            check=False,
        )


def _installations_on_pythonpath() -> list[str]:
    """Folders of installed packages, as `pip install --target` and Nix make. The user's code stays out."""
    entries = [Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    return [str(entry) for entry in entries if any(entry.glob("*.dist-info"))]
