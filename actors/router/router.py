"""The router actor: it starts the store for the first handle, and stops it some time after the last."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from longhold.actors.handshake import Admission, Handshake, check_not_shut_down, last_shutdown, mark_shutdown
from longhold.actors.protocols import LifecycleCalls, RouterCalls, router_name
from longhold.actors.router.administration import Administration
from longhold.actors.router.background import Background
from longhold.actors.router.engine import Engine
from longhold.actors.router.erasure import Erasure
from longhold.actors.router.inspector import Inspector
from longhold.actors.router.maintenance import Maintenance
from longhold.actors.router.occupancy import Occupancy
from longhold.actors.router.reembedding import Reembedding
from longhold.actors.router.supervisor import Supervisor
from longhold.actors.runtime.hold import is_wanted
from longhold.actors.runtime.protocol import Gone, Runtime
from longhold.actors.runtime.software import this_software
from longhold.adapters.files import make_folder
from longhold.adapters.storage.arrow_files import Unsound
from longhold.adapters.storage.operator_log import logger_for
from longhold.adapters.storage.settings_file import read_settings
from longhold.domain.errors import Closed, Held, InvalidInput, WriteFailed
from longhold.domain.health import trace_of
from longhold.domain.reports import Progress

LEASE_SECONDS = 10.0
_FORGET_SECONDS = 3600.0  # until then, a program that was paused may take its lease up again
_WATCH = "watch handles"
_WATCH_SECONDS = 1.0
_UNOPENED_SECONDS = 5.0
_MERGE_SECONDS = 60.0
_LET_GO_SECONDS = 10.0


class Parts(NamedTuple):
    """Those of a running store. Each takes the calls of one Protocol."""

    engine: Engine
    maintenance: Maintenance
    administration: Administration
    inspector: Inspector
    reembedding: Reembedding


_PART_TAKING = {
    call: place for place, part in enumerate(Parts.__annotations__.values()) for call in dir(part.__base__)
}


class Router(LifecycleCalls):
    """It runs a store once. After damage, or for other settings, it stops, and a client starts the next."""

    def __init__(self, runtime: Runtime, folder: Path, lock: BinaryIO | None) -> None:
        self._runtime, self._folder, self._lock = runtime, folder, lock
        self._software = this_software()
        self._lifecycle = threading.RLock()
        self._occupancy: Occupancy | None = None
        self._supervisor = Supervisor(runtime, router_name(folder), folder)
        self.parts: Parts | None = None
        self._leases: dict[int, float] = {}
        self._used_at = time.monotonic()
        self._stopping = False
        self._progress: Progress | None = None
        self._log = logger_for(folder)
        self._background = Background(self._log, self._reopen_if_unsound)
        self._background.add(_WATCH, self._watch)
        self._background.repeat(_WATCH, _WATCH_SECONDS)

    def __getattr__(self, call: str) -> Callable[..., Any]:
        if call.startswith("_") or not hasattr(RouterCalls, call):
            raise AttributeError(call)
        return partial(self._pass_on, call)

    def take_folder(self, must_listen: bool) -> None:
        with self._lifecycle:
            self._check_not_stopping()
            if self._occupancy:  # another thread's handle came first
                return
            try:
                self._occupancy = Occupancy(self._runtime, self._folder, self._lock)
                self._occupancy.listen(self._gives_way, must_listen, self._log)
            except BaseException:
                self._stop(gracefully=False)
                raise

    def software(self) -> str:
        """Every version keeps this call, in which only plain text travels."""
        return self._software

    def saved_urls(self) -> list[str]:
        settings = self.parts.engine.settings if self.parts else read_settings(self._folder)
        return list(settings.backends.values()) if settings else []

    def open_handle(self, handshake: Handshake) -> Admission:
        with self._lifecycle:
            self._check_not_stopping()
            check_not_shut_down(self._folder, handshake)
            try:
                engine = self._admit(self.parts.engine, handshake) if self.parts else self._start(handshake)
            finally:
                self._used_at = time.monotonic()
            for handle, renewed_at in list(self._leases.items()):
                if self._used_at - renewed_at > _FORGET_SECONDS:  # forked workers often end without closing
                    self._leases.pop(handle, None)
            self._leases[handshake.handle] = self._used_at
            return Admission(engine.settings, last_shutdown(self._folder))

    def renew(self, handle: int) -> Progress | None:
        """Keeps a handle's lease, and tells how the latest long task is getting on."""
        if handle in self._leases:
            self._leases[handle] = self._used_at = time.monotonic()
        return self._progress

    def close_handle(self, handle: int) -> None:
        self._leases.pop(handle, None)
        self._used_at = time.monotonic()
        if not self.parts or self._handles():
            return
        if not self._runtime.idle_seconds:
            with self._lifecycle:  # also waits for a stop that the watch has just begun
                if not self._handles():
                    self.stop()
        elif not self._stopping and self.parts.engine.hold.is_current():
            self.parts.maintenance.leave()

    def stop(self) -> None:
        """Puts the store away in order. A program that still has it open starts the next router."""
        with self._lifecycle:
            self._stop(gracefully=bool(self.parts and self.parts.engine.is_as_left()))

    def shutdown(self) -> None:
        self._pass_on("converge", True)
        with self._lifecycle:
            self._check_not_stopping()
            engine, _, administration, *_ = self._running()
            with administration.changing, engine.writer.turn:
                administration.converge(True)
                mark_shutdown(self._folder, secrets.token_hex(8))
                engine.writer.refusal = Closed(f"the store in {self._folder} was shut down")
            self._stop(gracefully=True, last_step=engine.end_convergence)

    def switch_model(self, handle: int, embedder: str | None) -> bool:
        with self._lifecycle:
            if self._handles() - {handle}:
                raise Held("the store is open elsewhere: close it there, and run reembed again to finish")
            if switched := self._serving(lambda parts: parts.reembedding.switch(embedder)):
                self._stop(gracefully=False)
            return switched

    def _pass_on(self, call: str, *arguments: Any) -> Any:
        return self._serving(lambda parts: getattr(parts[_PART_TAKING[call]], call)(*arguments))

    def _serving[T](self, work: Callable[[Parts], T]) -> T:
        with self._background.working():
            try:
                return work(self._running())
            except Unsound as error:
                self._reopen_if_unsound(error)
                raise

    def _running(self) -> Parts:
        if not self.parts:
            raise Gone("the router is not serving")
        return self.parts

    def _start(self, handshake: Handshake) -> Engine:
        try:
            if not self._occupancy:
                if not handshake.met:
                    make_folder(self._folder)
                self.take_folder(must_listen=False)
            assert self._occupancy
            engine = Engine(self._supervisor, self._folder, self._occupancy.hold, handshake, self._show)
        except BaseException as error:
            self._stop(gracefully=False)
            if isinstance(error, Unsound):  # damaged just now: the next router repairs it
                raise Gone(str(error)) from None
            if isinstance(error, OSError):
                raise WriteFailed(f"cannot open a store in {self._folder}: {error}") from error
            raise
        for repair in engine.repairs:
            self._log.warning("repaired on opening: %s", repair)
        background, reembedding = self._background, Reembedding(engine)
        erasure = Erasure(engine, reembedding)
        maintenance = Maintenance(engine, background, erasure)
        inspector = Inspector(engine, background, erasure)
        self.parts = Parts(engine, maintenance, Administration(engine, maintenance), inspector, reembedding)
        maintenance.start()
        maintenance.await_merges(_MERGE_SECONDS)
        return engine

    def _admit(self, engine: Engine, handshake: Handshake) -> Engine:
        alone = not self._handles() - {handshake.handle}
        if engine.writer.refusal or (alone and not engine.is_as_left()):
            self._stop(gracefully=False)
        self._check_not_stopping()
        handshake.check_store(engine.settings, self._folder)
        if different := engine.settings.differences(asked := engine.settings.completed(handshake.asked)):
            engine.settings.changed(asked)  # an impossible change is no reason to stop
            if not alone:
                raise InvalidInput(
                    f"the store in {self._folder} is open with {different[0]} = "
                    f"{getattr(engine.settings, different[0])!r}: close it everywhere to change that"
                )
            self._stop(gracefully=True)
            self._check_not_stopping()
        unhealthy = {name for name, replica in engine.array.replicas.items() if not replica.healthy}
        engine.array.backend_pool.learn(handshake.credentials, unhealthy)
        return engine

    def _watch(self) -> None:
        with self._lifecycle:
            self._check_not_stopping()
            idle, patience = time.monotonic() - self._used_at, self._runtime.idle_seconds
            if self._occupancy and not self._occupancy.hold.is_current():
                self._stop(gracefully=False)
            elif self._occupancy and not self._occupancy.is_reachable():
                self._log.warning("the store restarts: its socket was removed")
                self.stop()
            elif not self.parts:
                if idle > _UNOPENED_SECONDS and patience < math.inf:
                    self._stop(gracefully=False)
            elif refusal := self.parts.engine.writer.refusal:
                self._log.warning("the store restarts: %s", trace_of(refusal))
                self._stop(gracefully=False)
            elif self._gives_way() and (idle > patience or is_wanted(self._folder)):
                self.stop()

    def _gives_way(self) -> bool:
        return bool(self.parts) and not self._handles() and self._runtime.idle_seconds < math.inf

    def _stop(self, gracefully: bool, last_step: Callable[[], None] = lambda: None) -> None:
        if self._stopping:
            return
        self._stopping = True
        try:
            if self.parts:
                writer = self.parts.engine.writer
                with writer.turn:
                    writer.refusal = writer.refusal or Gone("the store is stopping")
                if gracefully:
                    self.parts.maintenance.put_away()
                    last_step()
        except Exception as error:
            self._log.error("the store did not stop in order: %s", trace_of(error))
            raise
        finally:
            self._background.stop()
            # If something hangs, the lock goes with the process. A caller's own process keeps it until then.
            (letting_go := threading.Thread(target=self._let_go, daemon=True)).start()
            letting_go.join(_LET_GO_SECONDS)
            self._runtime.retire(router_name(self._folder))

    def _let_go(self) -> None:
        """The folder's lock goes last, when no thread can write any more."""
        if self.parts:
            self.parts.engine.array.close()
        self._supervisor.disband()
        self._background.await_quiet(apart_from=_WATCH)
        self._runtime.await_killed()
        if self.parts:
            self.parts.engine.journal.close()
        if self._occupancy:
            self._occupancy.stop_listening()
            self._occupancy.hold.release()

    def _handles(self) -> set[int]:
        return {handle for handle, at in list(self._leases.items()) if time.monotonic() - at < LEASE_SECONDS}

    def _check_not_stopping(self) -> None:
        if self._stopping:
            raise Gone("the store is stopping")

    def _show(self, progress: Progress) -> None:
        self._progress = progress

    def _reopen_if_unsound(self, error: Exception) -> None:
        if isinstance(error, Unsound) and self.parts:
            self.parts.engine.reopen()
