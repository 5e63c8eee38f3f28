"""The backends' actors, as the router reaches them."""

import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from longhold.actors.crew import Crew, Member
from longhold.actors.hello import Credentials
from longhold.actors.runtime import Gone
from longhold.adapters.backends.registry import check_url
from longhold.domain.errors import LongholdError, Unavailable
from longhold.domain.ports import Location
from longhold.domain.urls import with_variables

_CLOSE_SECONDS = 3.0


class Followers:
    def __init__(self, crew: Crew, folder: Path, store_id: str, credentials: Credentials) -> None:
        self.urls: dict[str, str] = {}
        self._crew, self._folder, self._store_id = crew, folder, store_id
        self._credentials = credentials

    def member(self, name: str) -> Member:
        if member := self._crew.running("backend").get(name):
            return member
        if not (url := self.urls.get(name)):
            raise Unavailable("it was detached")
        location = locate(url, self._folder, self._store_id, self._credentials)
        writer = f"{socket.gethostname()}:{self._folder}"
        return self._crew.member("backend", name, location, writer, self._credentials.environment)

    def ask(self, name: str, method: str, *arguments: Any, timeout: float) -> Any:
        member = self.member(name)
        try:
            return member.actor.submit(method, *arguments).result(timeout)
        except Gone:
            self._crew.dismiss(member.address)
            raise Unavailable("its actor has died") from None
        except TimeoutError:
            raise silence(timeout) from None

    def learn(self, credentials: Credentials, unhealthy: Collection[str]) -> None:
        """A later client may have a password that the first one lacked."""
        old = self._credentials
        urls = {saved: whole for saved, whole in credentials.urls.items() if saved != whole}
        self._credentials = new = Credentials(old.urls | urls, old.environment | credentials.environment)
        for name, member in self._crew.running("backend").items():
            saved = self.urls.get(name, "")
            if name in unhealthy and (old.urls.get(saved), old.environment) != (
                new.urls.get(saved),
                new.environment,
            ):
                self._crew.dismiss(member.address)

    def release(self, name: str) -> None:
        """Lets it give up its claim first, so that the next writer need not wait for a lease to end."""
        self.urls.pop(name, None)
        if member := self._crew.running("backend").get(name):
            with suppress(LongholdError, Gone, TimeoutError):
                member.actor.submit("close").result(_CLOSE_SECONDS)
            self._crew.dismiss(member.address)


def locate(saved: str, folder: Path, store_id: str | None, credentials: Credentials) -> Location:
    url = credentials.urls.get(saved) or with_variables(saved, {})
    check_url(url)
    return Location(url, folder, store_id)


def silence(seconds: float) -> Unavailable:
    return Unavailable(f"it did not answer within {seconds:.3g} s")
