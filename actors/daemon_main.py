"""The process that owns the private cluster. `daemon` starts it, and describes its folder."""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from longhold.actors import cluster_driver, cluster_notice, launcher
from longhold.actors.daemon import NAMESPACE, idle_seconds
from longhold.adapters.files import try_lock

LONGEST_SOCKET_FOLDER = 90


class Usage:
    """Who uses the cluster. It asks as no driver, so the daemon does not count itself."""

    def __init__(self, node: Any) -> None:
        from ray._private.state import GlobalState
        from ray._raylet import GcsClientOptions  # type: ignore[attr-defined]

        self._state: Any = GlobalState()
        self._state._initialize_global_state(
            GcsClientOptions.create(node.gcs_address, node.cluster_id.hex(), False, False)
        )
        self._drivers_seen = 0

    def was_used(self) -> bool:
        """Whether it is in use now, or a driver has come and gone since the last call."""
        from ray.core.generated.gcs_pb2 import ActorTableData  # type: ignore[attr-defined]

        records = self._state._connect_and_get_accessor().get_actor_table(None, None)
        actors = map(ActorTableData.FromString, records)
        if any(actor.ray_namespace == NAMESPACE and actor.state != actor.DEAD for actor in actors):
            return True
        drivers = self._state.job_table()
        seen, self._drivers_seen = self._drivers_seen, len(drivers)
        return seen != len(drivers) or not all(driver["IsDead"] for driver in drivers)


def serve(folder: Path, lock: int) -> None:
    session = folder / "ray"
    shutil.rmtree(session, ignore_errors=True)
    session.mkdir()
    over = threading.Event()
    with ExitStack() as cleanup:
        sockets = session
        if len(os.fsencode(session)) > LONGEST_SOCKET_FOLDER:
            sockets = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=launcher.SHORT_TEMP)))
        cleanup.callback(_kill_the_rest_of_the_session)
        node = launcher.start_lean_head(session, sockets)
        for name in ("gcs_server", "raylet"):
            _in_background(over, node.all_processes[name][0].process.wait)
        with cluster_notice.post(folder / "notice", cluster_driver.describe(node)):
            idle = threading.Event()
            _in_background(over, lambda: _wait_until_idle(folder, lock, Usage(node), idle))
            over.wait()
    if idle.is_set():  # After a failure the logs stay, until the next start.
        shutil.rmtree(session, ignore_errors=True)


def _wait_until_idle(folder: Path, lock: int, usage: Usage, idle: threading.Event) -> None:
    """Returns with the door shut, or when someone has removed the folder."""
    limit = idle_seconds()
    idle_since = None
    while cluster_notice.is_still_at(folder / "running", os.fstat(lock)):
        if usage.was_used():
            idle_since = None
        elif idle_since is None:
            idle_since = time.monotonic()
        elif time.monotonic() - idle_since >= limit and (door := try_lock(folder / "door")):
            with door:
                if not usage.was_used():
                    os.dup(door.fileno())  # Shut until this process is gone.
                    idle.set()
                    return
            idle_since = None
        time.sleep(min(max(limit / 10, 0.1), 5))


def _in_background(over: threading.Event, wait: Any) -> None:
    def run() -> None:
        try:
            wait()
        finally:
            over.set()

    threading.Thread(target=run, daemon=True).start()


def _kill_the_rest_of_the_session() -> None:
    """Workers have their own process groups, and a dead raylet's are no longer our descendants."""
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError):
            if pid != os.getpid() and os.getsid(pid) == os.getpid():
                os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    os.setsid()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The starter's mask and ignored signals are inherited.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by SIGTERM"))
    serve(Path(sys.argv[1]), int(sys.argv[2]))
    os._exit(0)  # Ray's threads may still be waiting for the cluster.
