"""The storage array: the router's dealings with the backends, and its orders to the reconciler."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from longhold.actors.protocols import BackendCalls, Order
from longhold.actors.router.backend_pool import BackendPool
from longhold.actors.runtime.calls import Call, Request, request
from longhold.actors.runtime.protocol import Gone
from longhold.adapters.storage.journal import Journal
from longhold.domain.config.settings import Settings
from longhold.domain.errors import LongholdError, Unavailable
from longhold.domain.history.events import Events
from longhold.domain.ragged import Array
from longhold.domain.replication.budget import silence
from longhold.domain.replication.operations import (
    Absorb,
    Audit,
    Clear,
    Compact,
    Deliver,
    Mend,
    Operation,
    Probe,
    Receipt,
)
from longhold.domain.replication.placement import Placement
from longhold.domain.replication.reconciliation import Reconciliation
from longhold.domain.replication.replica import Replica
from longhold.domain.replication.routing import Route
from longhold.domain.reports import Progress

_WRITE_SECONDS = 1.0  # and a little more for a large batch
_SECONDS_A_BYTE = 1e-7
_READ_SECONDS = 0.1
_POLL_SECONDS = 0.25
_IDLE_POLL_SECONDS = 1.0
_LONG_POLL_SECONDS = 5.0


class Push(NamedTuple):
    """A write on its way to a backend."""

    name: str
    operation: Deliver | Mend
    call: Call[Receipt]
    started: float
    patience: float


class StorageArray:
    """Carries out the plan that `Reconciliation` makes, under the journal's lock."""

    def __init__(self, journal: Journal, backend_pool: BackendPool, settings: Settings) -> None:
        self.backend_pool = backend_pool
        self._journal = journal
        self._changed = threading.Condition(journal.lock)
        self._waiting = 0
        self._closed = False
        self._ordered_at: dict[str, float] = {}
        self.plan = self._planned(settings, {})

    @property
    def replicas(self) -> Mapping[str, Replica]:
        return self.plan.replicas

    def reconfigure(self, settings: Settings) -> None:
        """No write may be under way."""
        plan = self._planned(settings, self.replicas)
        with self._changed:
            plan.round = self.plan.round  # or what settled under the old plan would pass for fresh
            self.plan = plan
            self._changed.notify_all()

    def push(self, routes: set[Route], before: int) -> list[Push]:
        """Sends a write to the backends that it must wait for, and that lack it."""
        pushes = []
        with self._changed:
            orders = {
                name: self._order(name, operation)
                for name, operation in self.plan.awaited(routes, before).items()
            }
        for name, (_, operation, sent, _) in orders.items():
            assert isinstance(operation, Deliver | Mend)
            size = sum(each.nbytes for each in sent.arguments if isinstance(each, Events))
            patience = _WRITE_SECONDS + _SECONDS_A_BYTE * size
            call = self.backend_pool.member(name).actor.send(sent)
            pushes.append(Push(name, operation, call, time.monotonic(), patience))
        return pushes

    def confirm(self, pushes: Iterable[Push]) -> bool:
        """Whether they all arrived. A backend that failed is unhealthy afterwards."""
        arrived = True
        for name, operation, call, started, patience in pushes:
            outcome: Receipt | Exception
            try:
                outcome = call.result(max(started + patience - time.monotonic(), 0))
            except (LongholdError, Gone, TimeoutError) as error:
                outcome, arrived = silence(patience) if isinstance(error, TimeoutError) else error, False
            with self._changed:
                self.plan.done(name, operation, outcome, time.monotonic())
                arrived = arrived and not self.plan.was_passed_over(name, operation)
        return arrived

    def read(self, number: int) -> Events:
        """From the first healthy backend that has this very event, or else from the partitions."""
        numbers, checksums = np.array([number]), self._journal.ledger.events["checksum"]
        with self._changed:
            hot = [(name, each) for name, each in self.replicas.items() if each.healthy and not each.cold]
            holders = [name for name, replica in hot if replica.holds(numbers, checksums)]
        for name in holders:
            with suppress(LongholdError, KeyError):
                events = self.retrieve(name, numbers, _READ_SECONDS)
                if events.head["checksum"].tolist() == [checksums[number]]:
                    return events
                with self._changed:
                    self.replicas[name].doubt(numbers)
        return self._journal.archive.read(numbers)

    def retrieve(self, name: str, numbers: Array, timeout: float) -> Events:
        call = request(BackendCalls.retrieve, self.replicas[name].session, numbers)
        return self.backend_pool.ask(name, call, timeout)

    def next_order(self, name: str) -> Order | None:
        """Waits a while for one."""
        deadline = time.monotonic() + _LONG_POLL_SECONDS
        with self._changed:
            while name in self.replicas and (now := time.monotonic()) < deadline:
                settled = self.replicas[name].settled
                operation = self.plan.next_operation(name, now, hurry=self._waiting > 0)
                if self._waiting and self.replicas[name].settled != settled:
                    self._changed.notify_all()
                if operation is not None:
                    order, self._ordered_at[name] = self._order(name, operation), now
                    break
                self._wait(_IDLE_POLL_SECONDS if self._is_idle(self.replicas[name]) else _POLL_SECONDS)
            else:
                return None
        return order._replace(address=self.backend_pool.member(name).address)

    def report(self, name: str, operation: Operation, outcome: Any) -> None:
        with self._changed:
            if name in self.replicas:
                now = time.monotonic()
                seconds = now - self._ordered_at.pop(name, now)
                self.plan.timed(name, operation, seconds, isinstance(outcome, Exception))
                self.plan.done(name, operation, outcome, now)
                self._changed.notify_all()

    def settle(
        self, timeout: float | None, grace: float, show: Callable[[Progress], None],
        names: Iterable[str] = (), audited: bool = True,
    ) -> dict[str, str]:  # fmt: skip
        """Waits until each backend is freshly found to have all that is due to it, or has failed for `grace`.

        Returns why, for each one that has not. Unless `audited`, it is enough to have the latest events.
        """
        deadline, chosen = time.monotonic() + (float("inf") if timeout is None else timeout), set(names)
        with self._changed:
            self._waiting += 1
            try:
                # What a backend may drop is known only once the others have settled.
                for _ in range(1 + self.plan.placement.routing.selective):
                    if behind := self._settle_once(deadline, grace, show, chosen, audited):
                        break
                return behind
            finally:
                self._waiting -= 1

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for name in list(self.backend_pool.urls):
            self.backend_pool.release(name)

    def _is_idle(self, replica: Replica) -> bool:
        return replica.healthy and not replica.unsurveyed and replica.position == self._journal.ledger.size

    def _wait(self, seconds: float) -> None:
        self._changed.wait(seconds)
        if self._closed:
            raise Gone("the store is stopping")

    def _settle_once(
        self, deadline: float, grace: float, show: Callable[[Progress], None], chosen: set[str], audited: bool
    ) -> dict[str, str]:
        round, size, began = self.plan.begin_round(audited), self._journal.ledger.size, time.monotonic()
        self._changed.notify_all()

        def is_behind(replica: Replica) -> bool:
            its_round, position = replica.settled if audited else (replica.round, replica.position)
            return its_round < round or position < size

        while True:
            now = time.monotonic()
            behind = {
                name: replica
                for name, replica in self.replicas.items()
                if name in (chosen or self.replicas) and is_behind(replica)
            }
            hopeless = (
                each.failures and each.round >= round and not each.connected and now - began >= grace
                for each in behind.values()
            )
            if now >= deadline or all(hopeless):
                return {
                    name: each.error or f"it is at event {each.position:,} of {size:,}"
                    for name, each in behind.items()
                }
            done = min(
                each.next_to_recheck() or int(np.count_nonzero(each.found(size))) for each in behind.values()
            )
            show(Progress(f"bringing {', '.join(behind)} up to date", done, size))
            self._wait(min(deadline - now, _POLL_SECONDS))

    def _order(self, name: str, operation: Operation) -> Order:
        session, read = self.replicas[name].session, self._journal.archive.read
        call: Request[BackendCalls, Any]
        match operation:
            case Probe():
                call = request(BackendCalls.probe)
            case Clear():
                call = request(BackendCalls.clear)
            case Deliver(after, _, numbers):
                manifest = self.plan.manifest(name, operation)
                call = request(BackendCalls.deliver, session, after, read(numbers), manifest)
            case Mend(put, drop):
                call = request(
                    BackendCalls.mend, session, read(put), drop, self.plan.manifest(name, operation)
                )
            case Audit(first, last):
                call = request(BackendCalls.audit, session, first, last)
            case Absorb(last):  # the reconciler reads this span in parts
                call = request(BackendCalls.query, session, 1, last)
            case Compact():
                call = request(BackendCalls.compact, session)
        return Order("", operation, call, self.replicas[name].budget.patience)

    def _planned(self, settings: Settings, known: Mapping[str, Replica]) -> Reconciliation:
        journal = self._journal
        placement = Placement(journal.ledger, settings.make_routing())
        if placement.routing.selective:
            for events in journal.archive.batches(1, journal.archive.size):
                placement.route(events)
        self.backend_pool.urls |= settings.backends
        with journal.lock:
            return Reconciliation(journal.ledger, settings, placement, known)


def refuse_if_behind(behind: Mapping[str, str], what: str) -> None:
    if behind:
        raise Unavailable("; ".join(f"backend {name!r} {what}: {why}" for name, why in behind.items()))
