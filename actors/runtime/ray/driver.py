"""Calls `ray.init` for a program, but keeps Ray from changing its output and its SIGTERM handler."""

import logging
import os
import signal
import sys
import threading
from typing import Any, TextIO

# Else a call that meets a `ray.shutdown()` would start a cluster that listens on every interface.
_NO_IMPLICIT_START = {"RAY_ENABLE_AUTO_CONNECT": "0"}
# Else Ray holds a repeated report back, and prints it on the program's own thread as it ends.
_NO_HELD_REPORTS = {"RAY_DEDUP_LOGS": "0"}
# Else Ray ends a driver whose cluster is silent. Not set for a new cluster, whose processes would inherit it.
_OUTLIVE_THE_CLUSTER = {"RAY_gcs_rpc_server_reconnect_timeout_s": str(2**31 - 1)}


def init(address: str, **options: Any) -> None:
    """Joins a cluster, or starts one if the address is "local"."""
    settings = _NO_IMPLICIT_START | _NO_HELD_REPORTS | ({} if address == "local" else _OUTLIVE_THE_CLUSTER)
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    if sys.stdout and not isinstance(sys.stdout, _OwnOutput):
        sys.stdout = _OwnOutput(sys.stdout)
    try:
        import ray

        ray.init(address, **{"log_to_driver": False, "logging_level": logging.ERROR, **options})
    finally:
        for name in added:
            del os.environ[name]
        if on_sigterm is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


class _OwnOutput:
    """A stdout without the reports of Ray's threads on actors that died, which no setting turns off."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        is_rays = threading.current_thread().name == "ray_listen_error_messages"
        return len(text) if is_rays else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
