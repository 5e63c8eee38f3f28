"""The storage array: the router's dealings with the backends, and its orders to the reconciler."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from longhold.actors.followers import Followers, silence
from longhold.actors.runtime import Call, Gone
from longhold.adapters.journal import Journal
from longhold.domain.chores import Absorb, Audit, Chore, Clear, Compact, Deliver, Mend, Probe
from longhold.domain.errors import LongholdError, Unavailable
from longhold.domain.events import Events
from longhold.domain.homes import Homes
from longhold.domain.ragged import Array
from longhold.domain.reconciliation import Reconciliation
from longhold.domain.replica import Replica
from longhold.domain.reports import Progress
from longhold.domain.routing import Route
from longhold.domain.settings import Settings

_WRITE_SECONDS = 1.0  # and a little more for a large batch
_SECONDS_A_BYTE = 1e-7
_READ_SECONDS = 0.1
_POLL_SECONDS = 0.25
_LONG_POLL_SECONDS = 5.0


class Order(NamedTuple):
    """A chore, as a call to a backend's actor."""

    address: str
    chore: Chore
    method: str
    arguments: tuple[Any, ...]
    patience: float  # seconds


class Push(NamedTuple):
    name: str
    chore: Deliver | Mend
    call: Call
    started: float
    patience: float


class StorageArray:
    def __init__(self, journal: Journal, followers: Followers, settings: Settings) -> None:
        self.followers = followers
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
                name: self._order(name, chore) for name, chore in self.plan.awaited(routes, before).items()
            }
        for name, (_, chore, method, arguments, _) in orders.items():
            assert isinstance(chore, Deliver | Mend)
            events = arguments[2 if isinstance(chore, Deliver) else 1]
            patience = _WRITE_SECONDS + _SECONDS_A_BYTE * events.nbytes
            call = self.followers.member(name).actor.submit(method, *arguments)
            pushes.append(Push(name, chore, call, time.monotonic(), patience))
        return pushes

    def confirm(self, pushes: Iterable[Push]) -> bool:
        """Whether they all arrived. A backend that failed is unhealthy afterwards."""
        arrived = True
        for name, chore, call, started, patience in pushes:
            try:
                outcome = call.result(max(started + patience - time.monotonic(), 0))
            except (LongholdError, Gone, TimeoutError) as error:
                outcome, arrived = silence(patience) if isinstance(error, TimeoutError) else error, False
            with self._changed:
                self.plan.done(name, chore, outcome, time.monotonic())
                arrived = arrived and not self.plan.was_passed_over(name, chore)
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
        events: Events = self.followers.ask(
            name, "retrieve", self.replicas[name].session, numbers, timeout=timeout
        )
        return events

    def next_order(self, name: str) -> Order | None:
        """Waits a while for one."""
        deadline = time.monotonic() + _LONG_POLL_SECONDS
        with self._changed:
            while name in self.replicas and (now := time.monotonic()) < deadline:
                settled = self.replicas[name].settled
                chore = self.plan.next_chore(name, now, hurry=self._waiting > 0)
                if self._waiting and self.replicas[name].settled != settled:
                    self._changed.notify_all()
                if chore is not None:
                    order, self._ordered_at[name] = self._order(name, chore), now
                    break
                self._wait(_POLL_SECONDS)
            else:
                return None
        return order._replace(address=self.followers.member(name).address)

    def report(self, name: str, chore: Chore, outcome: Any) -> None:
        with self._changed:
            if name in self.replicas:
                now = time.monotonic()
                seconds = now - self._ordered_at.pop(name, now)
                self.plan.timed(name, chore, seconds, isinstance(outcome, Exception))
                self.plan.done(name, chore, outcome, now)
                self._changed.notify_all()

    def settle(
        self, timeout: float | None, grace: float, show: Callable[[Progress], None], names: Iterable[str] = ()
    ) -> dict[str, str]:
        """Waits until each backend is freshly found to have all that is due to it, or has failed for `grace`.

        Returns why, for each one that has not.
        """
        deadline, chosen = time.monotonic() + (float("inf") if timeout is None else timeout), set(names)
        with self._changed:
            self._waiting += 1
            try:
                # What a backend may drop is known only once the others have settled.
                for _ in range(1 + self.plan.homes.routing.selective):
                    if behind := self._settle_once(deadline, grace, show, chosen):
                        break
                return behind
            finally:
                self._waiting -= 1

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for name in list(self.followers.urls):
            self.followers.release(name)

    def _wait(self, seconds: float) -> None:
        self._changed.wait(seconds)
        if self._closed:
            raise Gone("the store is stopping")

    def _settle_once(
        self, deadline: float, grace: float, show: Callable[[Progress], None], chosen: set[str]
    ) -> dict[str, str]:
        self.plan.round += 1
        round, size, began = self.plan.round, self._journal.ledger.size, time.monotonic()
        self._changed.notify_all()
        while True:
            now = time.monotonic()
            behind = {
                name: replica
                for name, replica in self.replicas.items()
                if name in (chosen or self.replicas)
                and (replica.settled[0] < round or replica.settled[1] < size)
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
            done = min(int(np.count_nonzero(each.found(size))) for each in behind.values())
            show(Progress(f"bringing {', '.join(behind)} up to date", done, size))
            self._wait(min(deadline - now, _POLL_SECONDS))

    def _order(self, name: str, chore: Chore) -> Order:
        session, read = self.replicas[name].session, self._journal.archive.read
        arguments: tuple[Any, ...]
        match chore:
            case Probe() | Clear():
                arguments = ()
            case Deliver(after, _, numbers):
                arguments = session, after, read(numbers), self.plan.manifest(name, chore)
            case Mend(put, drop):
                arguments = session, read(put), drop, self.plan.manifest(name, chore)
            case Audit() | Absorb() | Compact():
                arguments = session, *chore
        return Order("", chore, type(chore).__name__.lower(), arguments, self.replicas[name].budget.patience)

    def _planned(self, settings: Settings, known: Mapping[str, Replica]) -> Reconciliation:
        journal = self._journal
        homes = Homes(journal.ledger, settings.make_routing())
        if homes.routing.selective:
            for events in journal.archive.batches(1, journal.archive.size):
                homes.route(events)
        self.followers.urls |= settings.backends
        with journal.lock:
            return Reconciliation(journal.ledger, settings, homes, known)


def refuse_if_behind(behind: Mapping[str, str], what: str) -> None:
    if behind:
        raise Unavailable("; ".join(f"backend {name!r} {what}: {why}" for name, why in behind.items()))
