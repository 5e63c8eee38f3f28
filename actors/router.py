"""The router actor: it starts the store for the first handle, and stops it some time after the last."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from longhold.actors.administration import Administration
from longhold.actors.background import TICK_SECONDS, Background
from longhold.actors.cluster_hold import is_wanted
from longhold.actors.cluster_notice import this_software
from longhold.actors.crew import Crew
from longhold.actors.daemon import idle_seconds
from longhold.actors.engine import Engine
from longhold.actors.erasure import Erasure
from longhold.actors.hello import Hello, Welcome, check_not_shut_down, last_shutdown, mark_shutdown
from longhold.actors.inquiries import Inquiries
from longhold.actors.reembedding import Reembedding
from longhold.actors.runtime import Gone, Runtime
from longhold.actors.upkeep import Upkeep
from longhold.adapters.arrow_files import Unsound
from longhold.adapters.files import make_folder
from longhold.adapters.log_file import logger_for
from longhold.adapters.settings_file import read_settings
from longhold.domain.errors import Closed, Held, InvalidInput, WriteFailed
from longhold.domain.health import trace_of
from longhold.domain.reports import Progress

LEASE_SECONDS = 10.0
_UNOPENED_SECONDS = 5.0
_MERGE_SECONDS = 60.0


class Router:
    def __init__(self, runtime: Runtime, name: str, folder: Path) -> None:
        self._runtime, self._name, self._folder = runtime, name, folder
        self._software = this_software()
        self._lifecycle = threading.RLock()
        self._running: tuple[Engine, Upkeep, Administration] | None = None
        self._calls: dict[str, Callable[..., Any]] = {}
        self._leases: dict[int, float] = {}
        self._used_at = time.monotonic()
        self._stopping = self._stopped = False
        self._progress: Progress | None = None
        self._log = logger_for(folder)
        self._background = Background(self._log, lambda: self._stopped, self._reopen_if_unsound)
        self._background.add("watch handles", self._watch)
        self._background.repeat("watch handles", 0)

    def saved_urls(self) -> list[str]:
        settings = self._running[0].settings if self._running else read_settings(self._folder)
        return list(settings.backends.values()) if settings else []

    def software(self) -> str:
        return self._software

    def open(self, hello: Hello) -> Welcome:
        with self._lifecycle:
            self._check_not_stopping()
            check_not_shut_down(self._folder, hello)
            try:
                engine = self._admit(hello) if self._running else self._start(hello)
            finally:
                self._used_at = time.monotonic()
            self._leases[hello.handle] = self._used_at
            return Welcome(engine.settings, last_shutdown(self._folder))

    def ask(self, method: str, arguments: tuple[Any, ...]) -> Any:
        if self._stopped or not self._running:
            raise Gone("the router is not serving")
        try:
            return self._calls[method](*arguments)
        except Unsound as error:
            self._reopen_if_unsound(error)

    def renew(self, handle: int) -> Progress | None:
        """Keeps a handle's lease, and tells how the latest long task is getting on."""
        if handle in self._leases:
            self._leases[handle] = self._used_at = time.monotonic()
        return self._progress

    def close(self, handle: int) -> None:
        self._leases.pop(handle, None)
        self._used_at = time.monotonic()
        if self._running and not self._stopping and not self._handles():
            engine, upkeep, _ = self._running
            if engine.hold.is_current():
                upkeep.leave()

    def shutdown(self) -> None:
        self.ask("converge", (True,))
        with self._lifecycle:
            self._check_not_stopping()
            assert self._running
            engine, _, administration = self._running
            with administration.changing, engine.writer.turn:
                administration.converge(True)
                mark_shutdown(self._folder, secrets.token_hex(8))
                engine.writer.refusal = Closed(f"the store in {self._folder} was shut down")
            self._stop(gracefully=True, last_step=engine.end_convergence)

    def switch_model(self, handle: int, embedder: str | None) -> bool:
        with self._lifecycle:
            if self._handles() - {handle}:
                raise Held("the store is open elsewhere: close it there, and run reembed again to finish")
            if switched := bool(self.ask("switch", (embedder,))):
                self._stop(gracefully=False)
            return switched

    def _start(self, hello: Hello) -> Engine:
        crew, hold = Crew(self._runtime, self._name, self._folder), None
        try:
            if not hello.met:
                make_folder(self._folder)
            hold = self._runtime.hold(self._folder)
            engine = Engine(crew, self._folder, hold, hello, self._show)
        except BaseException as error:
            crew.disband()
            if hold:
                hold.release()
            if isinstance(error, Unsound):  # the client opens again, which repairs it
                raise Gone(f"a file was damaged while the store opened: {error}") from error
            if isinstance(error, OSError):
                raise WriteFailed(f"cannot open a store in {self._folder}: {error}") from error
            raise
        for repair in engine.repairs:
            self._log.warning("repaired on opening: %s", repair)
        background, reembedding = self._background, Reembedding(engine)
        erasure = Erasure(engine, reembedding)
        upkeep = Upkeep(engine, background, erasure)
        administration = Administration(engine, upkeep)
        parts = engine, upkeep, administration, Inquiries(engine, background, erasure), reembedding
        self._calls = {name: getattr(part, name) for part in parts for name in vars(type(part))}
        self._running = engine, upkeep, administration
        upkeep.start()
        upkeep.await_merges(_MERGE_SECONDS)
        return engine

    def _admit(self, hello: Hello) -> Engine:
        assert self._running
        engine, alone = self._running[0], not self._handles() - {hello.handle}
        if engine.writer.refusal or (alone and not engine.is_as_left()):
            self._stop(gracefully=False)
        self._check_not_stopping()
        hello.check_store(engine.settings, self._folder)
        if different := engine.settings.differences(asked := engine.settings.completed(hello.asked)):
            engine.settings.changed(asked)  # an impossible change is no reason to stop
            if not alone:
                raise InvalidInput(
                    f"the store in {self._folder} is open with {different[0]} = "
                    f"{getattr(engine.settings, different[0])!r}: close it everywhere to change that"
                )
            self._stop(gracefully=True)
            self._check_not_stopping()
        unhealthy = {name for name, replica in engine.array.replicas.items() if not replica.healthy}
        engine.array.followers.learn(hello.credentials, unhealthy)
        return engine

    def _watch(self) -> None:
        with self._lifecycle:
            idle = time.monotonic() - self._used_at
            if not self._running:
                if idle > _UNOPENED_SECONDS:
                    self._stop(gracefully=False)
            elif not self._running[0].hold.is_current():
                self._stop(gracefully=False)
            elif refusal := self._running[0].writer.refusal:
                self._log.warning("the store restarts: %s", trace_of(refusal))
                self._stop(gracefully=False)
            elif not self._handles() and (idle > idle_seconds() or is_wanted(self._folder)):
                self._stop(gracefully=self._running[0].is_as_left())

    def _stop(self, gracefully: bool, last_step: Callable[[], None] = lambda: None) -> None:
        if self._stopping:
            return
        self._stopping = True
        try:
            if self._running:
                engine, upkeep, _ = self._running
                with engine.writer.turn:
                    engine.writer.refusal = engine.writer.refusal or Gone("the store is stopping")
                if gracefully:
                    upkeep.put_away()
                    last_step()
                self._stopped = True
                engine.close()
        except Exception as error:
            self._log.error("the store did not stop in order: %s", trace_of(error))
            raise
        finally:
            self._stopped = True
            # A moment later, so that the call that stopped it can still be answered.
            threading.Timer(TICK_SECONDS, self._die).start()

    def _die(self) -> None:
        with suppress(Gone):
            self._runtime.find(self._name).kill()

    def _handles(self) -> set[int]:
        return {handle for handle, at in list(self._leases.items()) if time.monotonic() - at < LEASE_SECONDS}

    def _check_not_stopping(self) -> None:
        if self._stopping:
            raise Gone("the store is stopping")

    def _show(self, progress: Progress) -> None:
        self._progress = progress

    def _reopen_if_unsound(self, error: Exception) -> None:
        if isinstance(error, Unsound) and self._running:
            self._running[0].reopen()
