"""A handle's line to its store's router. It starts one when there is none, and retries across failures."""

import atexit
import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar

from longhold.actors.cluster_notice import this_software
from longhold.actors.hello import Credentials, Hello, Welcome, check_not_shut_down
from longhold.actors.runtime import Actor, Call, Gone, Plan, Runtime
from longhold.adapters.backends.aws import file_variables
from longhold.domain.commands import Command, new_command_id
from longhold.domain.errors import Closed, Held, InvalidInput, LongholdError, Unavailable
from longhold.domain.reports import Progress
from longhold.domain.urls import with_variables, without_secrets

_ROUTER = "longhold.actors.router:Router"
_RENEW_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_SHOW_SECONDS = 0.5
_CLOSE_SECONDS = 15.0
_PROMPT_SECONDS = 10.0
# The backends' client libraries read these. The store's actors have an environment of their own.
_PASSED_ON = ("AWS_", "PG", "SSL_CERT_")
T = TypeVar("T")
Show = Callable[[Progress | None], None]  # None when the task has ended


class Connection:
    def __init__(
        self, runtime: Runtime, folder: Path, asked: dict[str, Any], defaults: dict[str, Any],
        urls: Iterable[str], timeout: float, show: Show,
    ) -> None:  # fmt: skip
        self.runtime, self.folder, self.timeout, self.show = runtime, folder, timeout, show
        self._name = f"longhold-{blake2b(os.fsencode(folder), digest_size=12).hexdigest()}"
        environment = file_variables()
        environment |= {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
        self._hello = Hello(secrets.randbits(63), asked, defaults, Credentials({}, environment))
        self._router: Actor | None = None
        self._connecting = threading.Lock()
        self._closed = threading.Event()
        self._pid = os.getpid()
        for url in urls:
            self.credentials_with(url)
        self.persistently(lambda _: self._reach(), long=True)
        _connections.add(self)
        atexit.unregister(_close_all)
        atexit.register(_close_all)  # last in, so that it runs before Ray's own
        threading.Thread(target=_keep_lease, args=(weakref.ref(self), self._closed), daemon=True).start()

    @property
    def welcome(self) -> Welcome:
        assert self._hello.met
        return self._hello.met

    @property
    def handle(self) -> int:
        return self._hello.handle

    def credentials_with(self, url: str) -> Credentials:
        self._hello.credentials.urls[without_secrets(url)] = with_variables(url, os.environ)
        return self._hello.credentials

    def write(self, command: Command, with_events: bool = True) -> Any:
        id = new_command_id()
        return self.persistently(lambda retried: self.ask_once("write", id, command, retried, with_events))

    def ask(self, method: str, *arguments: Any) -> Any:
        return self.persistently(lambda _: self.ask_once(method, *arguments))

    def ask_promptly(self, method: str) -> Any:
        """For a question that must not queue behind writes, or wait long for a router that is stopped."""
        seconds = min(self.timeout, _PROMPT_SECONDS)

        def attempt(_: bool) -> Any:
            try:
                return self._to_router("ask", method, (), urgent=True, patience=seconds)
            except TimeoutError:
                raise Unavailable(f"the store in {self.folder} did not answer within {seconds:g} s") from None

        return self.persistently(attempt)

    def ask_once(self, method: str, *arguments: Any, urgent: bool = False) -> Any:
        return self._to_router("ask", method, arguments, urgent=urgent)

    def run(self, method: str, arguments: Callable[[bool], tuple[Any, ...]]) -> Any:
        """A long task. It shows progress, and times out only if the router falls silent."""
        return self.persistently(
            lambda retried: self._to_router("ask", method, arguments(retried), long=True), long=True
        )

    def shut_down(self) -> None:
        self.persistently(lambda _: self._to_router("shutdown", long=True), long=True)
        self.close()

    def switch_model(self, embedder: str) -> bool:
        return bool(
            self.persistently(
                lambda _: self._to_router("switch_model", self.handle, embedder, long=True), long=True
            )
        )

    def persistently(self, attempt: Callable[[bool], T], long: bool = False) -> T:
        """Tries until no actor dies on the way. The attempt is told whether it is a retry."""
        deadline, retried = time.monotonic() + self.timeout, False
        while True:
            self._check_open()
            began = time.monotonic()
            try:
                return attempt(retried)
            except Gone as error:
                if long and not retried:
                    deadline += time.monotonic() - began
                if time.monotonic() >= deadline:
                    raise Unavailable(f"the store in {self.folder} does not come up: {error}") from None
                retried = True
                time.sleep(_RETRY_SECONDS)
            except TimeoutError:
                raise Unavailable(
                    f"the store in {self.folder} did not answer within {self.timeout:g} s: "
                    "a write may still take effect"
                ) from None

    def close(self) -> None:
        if not self._closed.is_set() and self._pid == os.getpid():
            self._closed.set()
            with self._connecting, suppress(Gone, TimeoutError, LongholdError):
                if router := self._router:
                    self._watching(router, router.submit("close", self.handle), _CLOSE_SECONDS)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise Closed(f"this handle to the store in {self.folder} is closed")
        if self._pid != os.getpid():
            raise Unavailable('a handle does not survive a fork: open the store in a process made by "spawn"')

    def _to_router(self, *message: Any, urgent: bool = False, long: bool = False, patience: float = 0) -> Any:
        router = self._router or self._reach()
        try:
            call = router.submit(*message, urgent=urgent)
            return self._watching(router, call) if long else call.result(patience or self.timeout)
        except Gone:
            if self._router is router:
                self._router = None
            raise

    def _watching(self, router: Actor, call: Call, patience: float = 0) -> Any:
        """Waits for as long as the router shows that it is alive."""
        try:
            while True:
                with suppress(TimeoutError):
                    return call.result(_SHOW_SECONDS)
                renewal = router.submit("renew", self.handle, urgent=True)
                if progress := renewal.result(patience or self.timeout):
                    self.show(progress)
        finally:
            self.show(None)

    def _reach(self) -> Actor:
        with self._connecting:
            self._check_open()
            if not (router := self._router):
                check_not_shut_down(self.folder, self._hello)
                router = self._find_or_start()
                self._check_software(router)
                for saved in router.submit("saved_urls").result(self.timeout):
                    if saved not in self._hello.credentials.urls:
                        with suppress(InvalidInput):  # the router says so, unless another client has told it
                            self.credentials_with(saved)
                welcome = self._watching(router, router.submit("open", self._hello))
                # Settings may change while a handle is open, so it asks for its own only once.
                self._hello = self._hello._replace(asked={}, met=self._hello.met or welcome)
                self._router = router
            return router

    def _find_or_start(self) -> Actor:
        runtime = self.runtime
        runtime.join(self.folder)
        with suppress(Gone):
            return runtime.find(self._name)
        arguments, node = (runtime, self._name, self.folder), runtime.router_node(self.folder)
        return runtime.start(Plan(self._name, _ROUTER, arguments, node, self.folder, leads=True))

    def _check_software(self, router: Actor) -> None:
        """Every version keeps this first exchange, in which only plain text travels."""
        if (theirs := router.submit("software", urgent=True).result(self.timeout)) != this_software():
            raise Held(
                f"the store in {self.folder} is running on {theirs}, and this program on {this_software()}: "
                "use the same here, or shut the store down from a program that has its version"
            )

    def _renew(self) -> None:
        with suppress(Gone, TimeoutError, LongholdError):
            if self._router or self.runtime.is_joined():
                self._to_router("renew", self.handle, urgent=True)


_connections: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def _close_all() -> None:
    for connection in list(_connections):
        connection.close()


def _keep_lease(reference: "weakref.ref[Connection]", closed: threading.Event) -> None:
    """Also brings back a router that has died, so that the store heals while no one calls."""
    while not closed.wait(_RENEW_SECONDS) and (connection := reference()):
        connection._renew()
        del connection
