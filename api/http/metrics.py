"""The server's and the store's figures, for Prometheus. No label names a namespace or a token."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from longhold.domain.reports import Status

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        about, labels = "The time to answer a request.", ("call", "status")
        times = Histogram(
            "longhold_http_request_seconds", about, labels, registry=self._registry, buckets=_SECONDS
        )
        self._times_of = cache(times.labels)

    def count(self, call: str, status: int, seconds: float) -> None:
        self._times_of(call, status).observe(seconds)

    def report(self, status: Status | None) -> bytes:
        """`status` is None if the store does not answer."""
        return generate_latest(self._registry) + generate_latest(_StoreGauges(status))


class _StoreGauges(Collector):
    def __init__(self, status: Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("longhold_up", "Whether the store answers.", self._status is not None)
        if not (now := self._status):
            return
        yield GaugeMetricFamily("longhold_events", "Events in the log.", now.events)
        yield GaugeMetricFamily("longhold_partitions", "Partitions, open or not.", len(now.partitions))
        yield GaugeMetricFamily("longhold_conflicts", "Memories that two forks changed.", now.conflicts)
        yield GaugeMetricFamily("longhold_unerased", "Forgotten memories that a copy may hold.", now.unerased)
        failing = sum(task.failing for task in now.tasks.values())
        yield GaugeMetricFamily("longhold_failing_tasks", "Background tasks that are failing.", failing)
        for name, about in (("healthy", "Whether it answers."), ("lag", "Events that it lacks.")):
            gauge = GaugeMetricFamily(f"longhold_backend_{name}", about, labels=["backend"])
            for backend, its in now.backends.items():
                gauge.add_metric([backend], getattr(its, name))
            yield gauge
