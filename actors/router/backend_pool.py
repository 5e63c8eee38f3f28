"""The backends' actors, as the router reaches them."""

import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from longhold.actors.handshake import Credentials
from longhold.actors.protocols import BackendCalls
from longhold.actors.router.supervisor import BACKEND, Member, Supervisor
from longhold.actors.runtime.calls import Request
from longhold.actors.runtime.protocol import Gone
from longhold.adapters.backends.registry import check_url
from longhold.domain.config.urls import with_variables
from longhold.domain.errors import LongholdError, Unavailable
from longhold.domain.ports import Location
from longhold.domain.replication.budget import silence

_CLOSE_SECONDS = 3.0


class BackendPool:
    """Starts each on demand, with the credentials that clients have brought."""

    def __init__(self, supervisor: Supervisor, folder: Path, store_id: str, credentials: Credentials) -> None:
        self.urls: dict[str, str] = {}
        self._supervisor, self._folder, self._store_id = supervisor, folder, store_id
        self._credentials = credentials

    def member(self, name: str) -> Member[BackendCalls]:
        if member := self._supervisor.running(BACKEND).get(name):
            return member
        if not (url := self.urls.get(name)):
            raise Unavailable("it was detached")
        location = locate(url, self._folder, self._store_id, self._credentials)
        writer = f"{socket.gethostname()}:{self._folder}"
        environment = self._credentials.environment if self._supervisor.runtime.owns_process else {}
        return self._supervisor.member(BACKEND, name, location, writer, environment)

    def ask[T](self, name: str, call: Request[BackendCalls, T], timeout: float) -> T:
        member = self.member(name)
        try:
            return member.actor.send(call).result(timeout)
        except Gone:
            self._supervisor.dismiss(member.address)
            raise Unavailable("its actor has died") from None
        except TimeoutError:
            raise silence(timeout) from None

    def learn(self, credentials: Credentials, unhealthy: Collection[str]) -> None:
        """A later client may have a password that the first one lacked."""
        old = self._credentials
        urls = {saved: whole for saved, whole in credentials.urls.items() if saved != whole}
        self._credentials = new = Credentials(old.urls | urls, old.environment | credentials.environment)
        for name, member in self._supervisor.running(BACKEND).items():
            saved = self.urls.get(name, "")
            if name in unhealthy and (old.urls.get(saved), old.environment) != (
                new.urls.get(saved),
                new.environment,
            ):
                self._supervisor.dismiss(member.address)

    def release(self, name: str) -> None:
        """Lets it give up its claim first, so that the next writer need not wait for a lease to end."""
        self.urls.pop(name, None)
        if member := self._supervisor.running(BACKEND).get(name):
            with suppress(LongholdError, Gone, TimeoutError):
                member.actor.submit(BackendCalls.close).result(_CLOSE_SECONDS)
            self._supervisor.dismiss(member.address)


def locate(saved: str, folder: Path, store_id: str | None, credentials: Credentials) -> Location:
    url = credentials.urls.get(saved) or with_variables(saved, {})
    check_url(url)
    return Location(url, folder, store_id)
