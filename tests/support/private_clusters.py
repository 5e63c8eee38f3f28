"""Finds and kills the processes of the private clusters under one LONGHOLD_RUNTIME_DIR, and no others."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil


def daemons(runtime):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            match process.cmdline():
                case [*_, "longhold.actors.daemon_main", folder, _] if Path(folder).parent == Path(runtime):
                    found.append(process)
    # Between fork and exec, a daemon's child has its command line.
    return [process for process in found if _session(process) == process.pid]


def processes(runtime):
    """Daemons, Ray's own processes and workers: each daemon leads a session that has them all."""
    sessions = {daemon.pid for daemon in daemons(runtime)}
    return [process for process in psutil.process_iter() if _session(process) in sessions and lives(process)]


def kill(victims):
    """`kill -9`, and waits until they are gone."""
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    wait_until(lambda: not any(map(lives, victims)))


def kill_all(runtime):
    kill(processes(runtime))


def lives(process):
    """A zombie is dead once its last thread has gone, and with it the files and locks."""
    try:
        return process.is_running() and (process.status() != "zombie" or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)


def _session(process):
    with suppress(OSError):
        return os.getsid(process.pid)
