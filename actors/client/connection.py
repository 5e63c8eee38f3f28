"""A handle's connection to its store. It starts a router when there is none, and retries after failures."""

import atexit
import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Concatenate

from longhold.actors.client import discovery
from longhold.actors.client.discovery import RunningStore, RuntimeName
from longhold.actors.client.takeover import other_version
from longhold.actors.handshake import (
    Admission,
    Credentials,
    Handshake,
    backend_environment,
    check_not_shut_down,
)
from longhold.actors.protocols import PartitionCalls, RouterCalls
from longhold.actors.runtime.calls import Actor, Call, Request, request
from longhold.actors.runtime.protocol import Endpoint, Gone
from longhold.actors.runtime.software import this_software
from longhold.adapters.forks import after_fork
from longhold.domain.config.urls import with_variables, without_secrets
from longhold.domain.errors import Closed, InvalidInput, LongholdError, Unavailable
from longhold.domain.history.commands import Command, new_command_id
from longhold.domain.history.events import Events
from longhold.domain.reports import Progress, Status

_RENEW_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_SHOW_SECONDS = 0.5
_CLOSE_SECONDS = 15.0
_STATUS_SECONDS = 10.0
Show = Callable[[Progress | None], None]  # None when the task has ended


class Connection:
    """Sends a handle's calls to the router.

    A thread renews the handle's lease each second, by which the router knows that the store is still open.
    A forked child gets a lease of its own at its first call.
    """

    def __init__(
        self, runtime: RuntimeName | None, folder: Path, asked: dict[str, object],
        defaults: dict[str, object], urls: Iterable[str], timeout: float, show: Show,
    ) -> None:  # fmt: skip
        self.folder, self.timeout, self.show = folder, timeout, show
        self._runtime = runtime
        self._handshake = Handshake(0, asked, defaults, Credentials({}, backend_environment()))
        self._closed = threading.Event()
        self._begin()
        for url in urls:
            self.credentials_with(url)
        self.persistently(lambda _: self._reach(), long=True)
        _connections.add(after_fork(self, Connection._begin_in_child))
        atexit.unregister(_close_all)
        atexit.register(_close_all)  # last in, so that it runs before Ray's own

    def _begin(self) -> None:
        self._handshake = self._handshake._replace(handle=secrets.randbits(63))
        self._store: RunningStore | None = None
        self.partitions: dict[int, tuple[str, Actor[PartitionCalls]]] = {}  # a reader's, by slot
        self._connecting = threading.RLock()  # a signal handler may call `close` while its thread connects
        self._has_lease = False

    def _begin_in_child(self) -> None:
        """After a fork, connects anew through the socket, since neither threads nor Ray survive one."""
        was_closed, self._closed = self._closed.is_set(), threading.Event()
        if was_closed:
            self._closed.set()
        self._runtime = "local"
        self._begin()

    @property
    def admission(self) -> Admission:
        assert self._handshake.met
        return self._handshake.met

    def credentials_with(self, url: str) -> Credentials:
        """Adds a backend's URL, with its variables filled in, to what each new router is told."""
        self._handshake.credentials.urls[without_secrets(url)] = with_variables(url, os.environ)
        return self._handshake.credentials

    def write(self, command: Command) -> Events:
        """Every retry carries the same id, so the command takes effect once."""
        id = new_command_id()
        return self.persistently(lambda retried: self.ask_once(RouterCalls.write, id, command, retried))

    def write_counting(self, command: Command) -> int:
        """As `write`, but only the number of events comes back."""
        id = new_command_id()
        return self.persistently(lambda again: self.ask_once(RouterCalls.write_counting, id, command, again))

    def ask[**P, T](
        self, method: Callable[Concatenate[RouterCalls, P], T], /, *given: P.args, **named: P.kwargs
    ) -> T:
        """Calls the router, and again if it dies. Only for calls that are harmless to repeat."""
        return self.persistently(lambda _: self.ask_once(method, *given, **named))

    def ask_once[**P, T](
        self, method: Callable[Concatenate[RouterCalls, P], T], /, *given: P.args, **named: P.kwargs
    ) -> T:
        call = request(method, *given, **named)
        return self._with_store(lambda store: store.router.send(call).result(self.timeout))

    def run[T](self, task: Callable[[bool], Request[RouterCalls, T]]) -> T:
        """Makes the long call that `task(is_retry)` returns. It times out only if the router falls silent."""

        def attempt(retried: bool) -> T:
            return self._with_store(lambda store: self._watch(store.router, store.router.send(task(retried))))

        return self.persistently(attempt, long=True)

    def status(self) -> Status:
        """Gives up on a silent router sooner than other calls do, since the caller wants to know of that."""
        patience = min(self.timeout, _STATUS_SECONDS)

        def attempt(store: RunningStore) -> Status:
            try:
                return self._watch(store.router, store.router.submit(RouterCalls.status), patience)
            except TimeoutError:
                raise Unavailable(f"the router of the store in {self.folder} does not answer") from None

        return self.persistently(lambda _: self._with_store(attempt))

    def find(self, address: str) -> Endpoint:
        """Finds one of the store's other actors, such as a partition."""
        return self._reach().actors.find(address)

    def shut_down(self) -> None:
        self.run(lambda _: request(RouterCalls.shutdown))
        self.close()

    def switch_model(self, embedder: str) -> bool:
        return self.run(lambda _: request(RouterCalls.switch_model, self._handshake.handle, embedder))

    def persistently[T](self, attempt: Callable[[bool], T], long: bool = False) -> T:
        """Repeats `attempt(is_retry)` while actors die under it, until the timeout.

        If it is `long`, the time that the first attempt took does not count.
        """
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
        if not self._closed.is_set():
            self._closed.set()
            self.partitions = {}  # they would keep sockets open, or a stopped store in memory
            with self._connecting, suppress(Gone, TimeoutError, LongholdError):
                if store := self._store:
                    self._store = None
                    closing = store.router.submit(RouterCalls.close_handle, self._handshake.handle)
                    self._watch(store.router, closing, _CLOSE_SECONDS)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise Closed(f"this handle to the store in {self.folder} is closed")

    def _with_store[T](self, action: Callable[[RunningStore], T], may_start: bool = True) -> T:
        store = self._store or self._reach(may_start)
        try:
            return action(store)
        except Gone:
            if self._store is store:
                self._store = None
            raise

    def _watch[T](self, router: Actor[RouterCalls], call: Call[T], patience: float = 0) -> T:
        """Waits for as long as the router shows that it is alive, and shows its progress."""
        try:
            while True:
                with suppress(TimeoutError):
                    return call.result(_SHOW_SECONDS)
                with suppress(Gone):  # a router that has just stopped may still answer the call
                    renewal = router.submit(RouterCalls.renew, self._handshake.handle)
                    if progress := renewal.result(patience or self.timeout):
                        self.show(progress)
        finally:
            self.show(None)

    def _reach(self, may_start: bool = True) -> RunningStore:
        """Returns the running store. If the handle has none, it finds one and opens itself there."""
        with self._connecting:
            self._check_open()
            if not self._store:
                check_not_shut_down(self.folder, self._handshake)
                where = self.folder, self._runtime, self.timeout
                is_new = not self._handshake.met
                store = discovery.find_or_start(*where, is_new) if may_start else discovery.find(*where)
                self._open_at(store.router)
                self._store = store
            if not self._has_lease:
                self._has_lease = True
                threading.Thread(
                    target=_keep_lease, args=(weakref.ref(self), self._closed), daemon=True
                ).start()
            return self._store

    def _open_at(self, router: Actor[RouterCalls]) -> None:
        if (theirs := router.submit(RouterCalls.software).result(self.timeout)) != this_software():
            raise other_version(self.folder, theirs)
        for saved in router.submit(RouterCalls.saved_urls).result(self.timeout):
            if saved not in self._handshake.credentials.urls:
                with suppress(InvalidInput):  # the router says so, unless another client has told it
                    self.credentials_with(saved)
        admission = self._watch(router, router.submit(RouterCalls.open_handle, self._handshake))
        # Settings may change while a handle is open, so it asks for its own only once.
        self._handshake = self._handshake._replace(asked={}, met=self._handshake.met or admission)

    def _renew(self) -> None:
        renewal = request(RouterCalls.renew, self._handshake.handle)
        with suppress(Gone, TimeoutError, LongholdError):
            self._with_store(lambda store: store.router.send(renewal).result(self.timeout), may_start=False)


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _close_all() -> None:
    for connection in list(_connections):
        connection.close()


def _keep_lease(reference: weakref.ref[Connection], closed: threading.Event) -> None:
    """Renews the lease until the handle is closed or collected. It never starts a router."""
    while not closed.wait(_RENEW_SECONDS) and (connection := reference()):
        connection._renew()
        del connection
