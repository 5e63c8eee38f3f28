"""Whether this process is on a Ray cluster, found without importing Ray."""

import os
import socket
import sys
from contextlib import suppress

NAMESPACE = "longhold"
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set by `ray job submit`
_is_forked = False


def is_on_ray(or_could_be: bool = False) -> bool:
    """Whether this process has joined a cluster. A forked child of a Ray process never has.

    With `or_could_be`, a job or a process with a cluster's address counts too.
    """
    ray = sys.modules.get("ray")
    has_joined = bool(ray and hasattr(ray, "is_initialized") and ray.is_initialized())
    return not _is_forked and (has_joined or (or_could_be and bool(cluster_address())))


def is_forked_from_ray() -> bool:
    return _is_forked


def cluster_address() -> str:
    """The cluster that the environment names, if any. A dashboard or Ray Client URL does not count."""
    address = os.environ.get("RAY_ADDRESS", "")
    if "://" in address or address == "local":
        address = ""
    return address or ("auto" if JOB_VARIABLE in os.environ else "")


def listens(address: str) -> bool:
    """Whether anything takes connections there. Ray itself needs seconds or minutes to tell."""
    host, _, port = address.rpartition(":")
    with suppress(OSError, ValueError), socket.create_connection((host.strip("[]"), int(port)), timeout=2):
        return True
    return False


def _note_fork() -> None:
    global _is_forked
    _is_forked = _is_forked or _was_on_ray


def _look_before_fork() -> None:
    global _was_on_ray
    _was_on_ray = is_on_ray()


_was_on_ray = False
os.register_at_fork(before=_look_before_fork, after_in_child=_note_fork)
