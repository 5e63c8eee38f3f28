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
from longhold.domain.config.settings import Settings, check_settings
from longhold.domain.errors import InvalidInput, LongholdError, Unavailable
from longhold.domain.history.absorbing import absorb, batches_of, count_clashes
from longhold.domain.history.events import Events
from longhold.domain.replication.budget import SPAN_SECONDS
from longhold.domain.replication.replica import Recheck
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
        backends = self._recheck_backends()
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
        if other := self._array.plan.other_model(stored):
            raise InvalidInput(f"its memories were embedded with {other}")
        if stored.store_id != settings.store_id or not self._journal.ledger.passed_through(stored.position):

            def query(first: int, last: int) -> Events:
                self._engine.show(Progress(f"merging {name}", first, stored.position.number))
                return pool.ask(name, request(BackendCalls.query, report.session, first, last), SPAN_SECONDS)

            theirs = batches_of(query, stored.position.number)
            if stored.store_id != settings.store_id and (
                clashes := count_clashes(self._journal.ledger, theirs)
            ):
                raise InvalidInput(
                    f"it holds an unrelated store, and {clashes:,} ids are forgotten in one and used in the "
                    "other: restore that store, and import an export of it"
                )
            absorb(query, stored.position.number, self._engine.merge)
            pool.ask(name, request(BackendCalls.clear), PROBE_SECONDS)

    def _recheck_backends(self) -> dict[str, list[str]]:
        """Has the reconciler read each healthy backend through."""
        with self._journal.lock:
            replicas = dict(self._array.replicas)
            rechecks = {name: Recheck(replica.position) for name, replica in replicas.items()}
            for name, replica in replicas.items():
                if replica.healthy:
                    replica.rechecks.append(rechecks[name])
                else:
                    rechecks[name].error = replica.error or "it is being repaired"
        healthy = [name for name, recheck in rechecks.items() if not recheck.error]
        try:
            if healthy:
                self._settle(*healthy)
        finally:
            with self._journal.lock:
                for name in healthy:
                    replicas[name].rechecks.remove(rechecks[name])
        return {name: recheck.faults for name, recheck in rechecks.items()}
