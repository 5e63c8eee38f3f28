"""A store's metrics, through Ray's own. The actors' shells report them, so the store's logic has none."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ray.util.metrics import Gauge, Histogram

from longhold.actors.runtime.calls import Shell
from longhold.actors.runtime.protocol import Gone
from longhold.domain.errors import LongholdError
from longhold.domain.reports import Status

_SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0]
_POLL_SECONDS = 5.0  # Ray exports every ten
_OF_BACKENDS: dict[str, tuple[str, Callable[[Any], float]]] = {
    "backend_lag": ("Events that a backend has yet to get", lambda backend: backend.lag),
    "backend_healthy": ("1 if a backend is healthy, else 0", lambda backend: backend.healthy),
}
_OF_STORES: dict[str, tuple[str, Callable[[Status], float]]] = {
    "events": ("Events ever written", lambda status: status.events),
    "partitions": ("Partitions, open or not", lambda status: len(status.partitions)),
    "open_partitions": ("Partitions in memory", lambda status: sum(each.open for each in status.partitions)),
    "conflicts": ("Memories in conflict", lambda status: status.conflicts),
    "unerased": ("Forgotten memories that are not yet erased", lambda status: status.unerased),
    "failing_tasks": (
        "Background tasks whose last run failed",
        lambda status: sum(each.failing for each in status.tasks.values()),
    ),
}


class TimedShell(Shell):
    """Records how long each call takes."""

    def __init__(self, kind: str, arguments: tuple[Any, ...], store: str) -> None:
        super().__init__(kind, arguments)
        tags = ("store", "actor", "call")
        self._seconds = Histogram("longhold_call_seconds", "An actor's time on a call", _SECONDS, tags)
        self._seconds.set_default_tags({"store": store, "actor": kind.partition(":")[2]})

    def _run(self, method: str, arguments: tuple[Any, ...]) -> Any:
        began = time.perf_counter()
        try:
            return super()._run(method, arguments)
        finally:
            self._seconds.observe(time.perf_counter() - began, {"call": method})


def publish_status(store: str, router: Shell) -> None:
    """Starts a thread that reports the store's status as gauges, for as long as this process lives."""

    def gauges(table: dict[str, Any], *tags: str) -> list[tuple[Gauge, Callable[[Any], float]]]:
        return [(Gauge(f"longhold_{name}", text, tags), read) for name, (text, read) in table.items()]

    def poll() -> None:
        of_stores, of_backends = gauges(_OF_STORES, "store"), gauges(_OF_BACKENDS, "store", "backend")
        while True:
            time.sleep(_POLL_SECONDS)
            with suppress(Gone, LongholdError):
                status: Status = router.object.status()
                for gauge, read in of_stores:
                    gauge.set(float(read(status)), {"store": store})
                for name, backend in status.backends.items():
                    for gauge, read in of_backends:
                        gauge.set(float(read(backend)), {"store": store, "backend": name})

    threading.Thread(target=poll, daemon=True).start()
