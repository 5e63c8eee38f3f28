"""Finds, kills and waits for processes that a test has started."""

import time
from contextlib import suppress
from pathlib import Path

import psutil

from longhold.actors.runtime.hold import holder
from longhold.domain.errors import Unavailable


def host_of(folder):
    """The process whose router holds the folder, or None."""
    with suppress(psutil.NoSuchProcess):
        if (notice := holder(Path(folder))) and notice.pid:
            return psutil.Process(notice.pid)
    return None


def kill_host(folder):
    if (host := host_of(folder)) and host != psutil.Process():
        kill([host])


def kill_hosts(root):
    """Those of all stores below a folder. A test may have made a notice up, so its pid is not trusted."""
    for folder in [notice.parent for notice in Path(root).rglob("holder")]:
        with suppress(Unavailable, psutil.Error):
            if (host := host_of(folder)) and is_host(host, folder):
                kill([host])


def is_host(process, folder):
    command = process.cmdline()
    return str(folder) in command and any("longhold.actors.host" in word for word in command)


def kill(victims):
    """`kill -9`, and waits until they are gone."""
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    wait_until(lambda: not any(map(lives, victims)), pause=0.005)


def lives(process):
    """A zombie is dead once its last thread has gone, and with it the files and locks."""
    try:
        return process.is_running() and (process.status() != "zombie" or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=60, pause=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
    return value
