"""The real plan and backend_pool, around backends in memory and a clock that the test moves."""

import threading
from types import SimpleNamespace

import numpy as np

from longhold.actors.backend import Follower
from longhold.actors.router.array import StorageArray
from longhold.domain.errors import LongholdError, Unavailable
from longhold.domain.history.events import Events
from longhold.domain.history.ledger import Ledger
from longhold.domain.history.transaction import Transaction


class MemoryBackend:
    durable, cold = True, False

    def __init__(self):
        self.up = True
        self.clear()

    def claim(self, writer):
        self._check_up()

    def manifest(self):
        return self.stored

    def holds_all(self):
        return self.listed == self.events.keys()

    def persist(self, events, manifest, expected):
        self._check_up()
        if (self.stored and self.stored.position) != expected:
            raise Unavailable("it has moved")
        self.events |= {int(number): events.slice(row, row + 1) for row, number in enumerate(events.numbers)}
        self.listed |= set(events.numbers.tolist())
        self.stored = manifest

    def query(self, first, last):
        self._check_up()
        return Events.concat([self.events[n] for n in sorted(self.events) if first <= n <= last])

    def delete(self, numbers):
        self.listed -= set(numbers.tolist())
        self.events = {number: event for number, event in self.events.items() if number not in numbers}

    def compact(self):
        self._check_up()

    def clear(self):
        self.stored, self.events, self.listed = None, {}, set()

    def close(self):
        pass

    def _check_up(self):
        if not self.up:
            raise Unavailable("it is down")


class ModelArray:
    def __init__(self, settings):
        self.settings, self.now = settings, 0.0
        self.backends = {name: MemoryBackend() for name in settings.backends}
        self.ledger, self.log = Ledger(), {}
        self.restart()

    @property
    def plan(self):
        return self.array.plan

    def restart(self):
        """A new router, which knows nothing of the backends."""
        archive = SimpleNamespace(read=self.read, batches=lambda *_: self.log.values(), size=len(self.log))
        journal = SimpleNamespace(ledger=self.ledger, archive=archive, lock=threading.RLock())
        self.array = StorageArray(journal, SimpleNamespace(urls={}), self.settings)
        self.backend_pool = {name: Follower(None, "model", {}) for name in self.backends}

    def read(self, numbers):
        return Events.concat([self.log[number] for number in numbers.tolist()])

    def write(self, command):
        """Returns the backends that it waited for, and that took it."""
        before, took = self.ledger.size, set()
        events = Transaction(self.ledger, self.read, 0, None).decide(before + 1, command)
        if len(events):
            self.log[before + 1] = events
            self.ledger.append(events)
            routes = self.plan.placement.route(events)
            while awaited := self.plan.awaited(routes, before):
                for name, operation in awaited.items():
                    outcome = self.carry_out(name, self.array._order(name, operation))
                    self.plan.done(name, operation, outcome, self.now)
                    took |= set() if isinstance(outcome, Exception) else {name}
        return took

    def erase(self):
        for number in self.ledger.unerased().tolist():
            self.log[number] = self.log[number].erasing(np.array([number]))
            self.ledger.erased(self.log[number])
        self.plan.resurvey()

    def next_order(self, name):
        operation = self.plan.next_operation(name, self.now, hurry=False)
        return None if operation is None else self.array._order(name, operation)

    def carry_out(self, name, order):
        self.backend_pool[name]._backend = self.backends[name]
        try:
            return getattr(self.backend_pool[name], order.call.method)(*order.call.arguments)
        except LongholdError as error:
            return error

    def run(self, seconds):
        """The reconciler, undisturbed."""
        for _ in range(int(seconds * 4)):
            self.now += 0.25
            for name in self.backends:
                for _ in range(3):
                    if order := self.next_order(name):
                        self.plan.done(name, order.operation, self.carry_out(name, order), self.now)
