"""The process that owns the private cluster. `daemon` starts it, and describes its folder."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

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


def serve(folder: Path, lock: int, scrap: ExitStack) -> None:
    """Runs the cluster until it is idle or broken."""
    sockets = session = folder / "ray"
    shutil.rmtree(session, ignore_errors=True)
    session.mkdir()
    if len(os.fsencode(session)) > LONGEST_SOCKET_FOLDER:
        sockets = Path(scrap.enter_context(tempfile.TemporaryDirectory(dir=launcher.SHORT_TEMP)))
    node = launcher.start_lean_head(session, sockets)
    vital = [node.all_processes[name][0].process for name in ("gcs_server", "raylet")]
    with cluster_notice.post(folder / "notice", cluster_driver.describe(node)):
        waits = ThreadPoolExecutor()
        idle = waits.submit(_wait_until_idle, folder, lock, Usage(node))
        wait([idle, *(waits.submit(process.wait) for process in vital)], return_when=FIRST_COMPLETED)
    if not idle.done():
        sys.exit(f"Ray's raylet or GCS died: its logs stay in {session} until the next start")
    if idle.result():
        scrap.callback(shutil.rmtree, session, ignore_errors=True)
    for process in vital:
        process.kill()


def _wait_until_idle(folder: Path, lock: int, usage: Usage) -> BinaryIO | None:
    """Returns the door, shut. Returns None if the folder was removed, and may be a successor's by now."""
    limit = idle_seconds()
    idle_since = None
    while cluster_notice.is_still_at(folder / "running", os.fstat(lock)):
        if usage.was_used():
            idle_since = None
        elif idle_since is None:
            idle_since = time.monotonic()
        elif time.monotonic() - idle_since >= limit and (door := try_lock(folder / "door")):
            if not usage.was_used():
                return door
            door.close()
            idle_since = None
        time.sleep(min(max(limit / 10, 0.1), 5))
    return None


def main(folder: Path, lock: int) -> None:
    os.setsid()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The starter's mask and ignored signals are inherited.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by SIGTERM"))
    # However this process ends, the pipe closes, and the shell kills the process group: all of Ray.
    reaper = subprocess.Popen(["/bin/sh", "-c", "read _; kill -9 0"], stdin=subprocess.PIPE, pass_fds=[lock])
    try:
        with ExitStack() as scrap:
            serve(folder, lock, scrap)
    except BaseException:
        traceback.print_exc()
    finally:
        reaper.communicate()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
