"""Changes to a running store's array, and checking every copy."""

import threading
from contextlib import suppress

import numpy as np

from longhold.actors.handshake import Credentials
from longhold.actors.protocols import AdministrationCalls, BackendCalls
from longhold.actors.router.array import refuse_if_behind
from longhold.actors.router.engine import Engine
from longhold.actors.router.maintenance import GRACE_SECONDS, Maintenance
from longhold.actors.router.startup import PROBE_SECONDS
from longhold.actors.runtime.calls import request
from longhold.adapters.storage import settings_file
from longhold.domain.config.probes import probes_agree
from longhold.domain.config.settings import Settings, check_settings
from longhold.domain.errors import InvalidInput, LongholdError, Unavailable
from longhold.domain.history.absorbing import absorb, batches_of
from longhold.domain.history.events import Events
from longhold.domain.replication.budget import SPAN_SECONDS
from longhold.domain.replication.operations import ABSENT
from longhold.domain.replication.reconciliation import BATCH_EVENTS
from longhold.domain.reports import Progress, Verification


class Administration(AdministrationCalls):
    """The calls that an operator makes."""

    def __init__(self, engine: Engine, maintenance: Maintenance) -> None:
        self._engine, self._maintenance = engine, maintenance
        self._journal, self._array, self._backend_pool = (
            engine.journal,
            engine.array,
            engine.array.backend_pool,
        )
        self.changing = threading.RLock()  # taken before the writer's turn, never after

    def attach(self, name: str, url: str, credentials: Credentials) -> None:
        with self.changing:
            settings = self._engine.settings
            if settings.backends.get(name, url) != url:
                raise InvalidInput(f"there is already a backend named {name!r}")
            self._backend_pool.learn(credentials, ())
            if name not in settings.backends:
                backends = check_settings({"backends": settings.backends | {name: url}})["backends"]
                self._backend_pool.urls[name] = url
                try:
                    self._take_over(name)
                except LongholdError as error:
                    self._backend_pool.release(name)
                    raise type(error)(f"backend {name!r} cannot be attached: {error}") from None
                self._change(backends=backends)
            replica = self._array.replicas[name]
        refuse_if_behind(self._settle(name), "is attached, but has not caught up")
        replica.mended = ""

    def detach(self, name: str, retried: bool) -> None:
        with self.changing:
            settings, size = self._engine.settings, self._engine.size()
            others = {other: url for other, url in settings.backends.items() if other != name}
            if name not in settings.backends:
                if retried:
                    return
                raise InvalidInput(f"there is no backend named {name!r:.80}: there are {', '.join(others)}")
            if not others:
                raise InvalidInput(f"backend {name!r} is the only one: attach another first")
            # A rule that names it goes on with its other backends, or gives way to the rules after it.
            rules = [
                r | {"to": [to for to in r["to"] if to != name]} if "to" in r else r for r in settings.routing
            ]
            self._settle(*others)
            with self._journal.lock:
                healthy = [other for other in others if self._array.replicas[other].healthy]
                alone = np.count_nonzero(self._array.plan.holders(slice(1, size + 1), healthy) == 0)
            if alone:
                raise Unavailable(
                    f"backend {name!r} stays: no other healthy backend holds {alone:,} of the events, "
                    "and converge() copies them"
                )
            self._change(backends=others, routing=[rule for rule in rules if rule.get("to", True)])
            self._backend_pool.release(name)

    def converge(self, on: bool) -> None:
        with self.changing:
            if self._engine.settings.converging != on:
                self._change(converging=on)
        if on:
            refuse_if_behind(self._settle(), "does not hold everything")

    def verify(self) -> Verification:
        """What it finds wrong with a backend, the reconciler then mends."""
        self._settle()
        log, partitions = self._journal.check()
        partitions += [f"{path} is damaged" for path in self._journal.archive.damaged_indexes()]
        backends = {name: self._faults_of(name) for name in self._array.replicas}
        with self._engine.writer.turn:
            is_saved = self._engine.are_settings_saved()
        settings = [] if is_saved else [f"{self._engine.folder / settings_file.NAME} is damaged or missing"]
        return Verification(log, partitions, backends, tasks=self._maintenance.faults(), settings=settings)

    def repair(self, partitions: bool) -> None:
        with self._engine.writer.turn:
            if self._engine.hold.is_current() and not self._engine.are_settings_saved():
                self._engine.save(self._engine.settings)
        if partitions:
            for path in self._journal.archive.damaged_indexes():
                path.unlink(missing_ok=True)
            with suppress(LongholdError):
                self._journal.flush(everything=True)  # the log may be damaged too
            self._engine.reopen()
        self._settle()
        self._journal.flush(everything=True)
        self._maintenance.trim_log(seal=True)

    def _settle(self, *names: str) -> dict[str, str]:
        return self._array.settle(None, GRACE_SECONDS, self._engine.show, names)

    def _change(self, **changes: object) -> None:
        with self._engine.writer.turn:
            settings: Settings = self._engine.settings.changed(changes)
            self._engine.save(settings)
            self._array.reconfigure(settings)

    def _take_over(self, name: str) -> None:
        """Merges in whatever another store left there, and then clears it."""
        settings = self._engine.settings
        pool = self._backend_pool
        report = pool.ask(name, request(BackendCalls.probe), PROBE_SECONDS)
        if not (stored := report.manifest):
            return
        if (model := stored.settings.get("embedder")) != settings.embedder:
            raise InvalidInput(
                f"its memories were embedded with {model!r}, and ours with {settings.embedder!r}"
            )
        if not probes_agree(stored.settings.get("probe"), settings.probe):
            raise InvalidInput(f"its memories were embedded with another version of {model!r}")
        if stored.store_id != settings.store_id or not self._journal.ledger.passed_through(stored.position):

            def query(first: int, last: int) -> Events:
                self._engine.show(Progress(f"merging {name}", first, stored.position.number))
                return pool.ask(name, request(BackendCalls.query, report.session, first, last), SPAN_SECONDS)

            is_stranger, theirs = (
                stored.store_id != settings.store_id,
                batches_of(query, stored.position.number),
            )
            if is_stranger and (clashes := self._journal.ledger.clashes_with(theirs)):
                raise InvalidInput(
                    f"it holds an unrelated store, and {clashes:,} ids are forgotten in one and used in the "
                    "other: restore that store, and import an export of it"
                )
            absorb(query, stored.position.number, self._engine.merge)
            pool.ask(name, request(BackendCalls.clear), PROBE_SECONDS)

    def _faults_of(self, name: str) -> list[str]:
        replica, ledger = self._array.replicas[name], self._journal.ledger
        if not replica.healthy:
            return [replica.error or "it is being repaired"]
        first, last, missing, wrong = 1, replica.position, 0, 0
        while first <= last:
            self._engine.show(Progress(f"verifying {name}", first, last))
            with self._journal.lock:
                numbers = ledger.fitting(
                    np.arange(first, min(first + BATCH_EVENTS, last + 1)), replica.budget.size
                )
                believed = replica.holds(numbers, ledger.events["checksum"])
            try:
                audit = request(BackendCalls.audit, replica.session, first, int(numbers[-1]))
                receipt = self._backend_pool.ask(name, audit, replica.budget.patience)
            except LongholdError as error:
                with self._journal.lock:
                    replica.fail(error, 0)
                return [str(error)]
            with self._journal.lock:
                # What is being moved or erased right now is no fault.
                checksums = ledger.events["checksum"]
                bad = believed & replica.holds(numbers, checksums) & (receipt.checksums != checksums[numbers])
                if bad.any():
                    replica.doubt(numbers[bad])
            missing += int((bad & (receipt.checksums == ABSENT)).sum())
            wrong += int((bad & (receipt.checksums != ABSENT)).sum())
            first += len(numbers)
        counts = {"missing or unreadable": missing, "not as the log recorded them": wrong}
        return [f"{count:,} events are {what}" for what, count in counts.items() if count]
