"""How a handle and the router meet, the first time and again after any failure."""

from pathlib import Path
from typing import Any, NamedTuple

from longhold.adapters.files import replacing
from longhold.domain.errors import Closed, Damaged
from longhold.domain.settings import Settings

_SHUTDOWN = "shutdown"


class Credentials(NamedTuple):
    """What only a client knows. It is never saved."""

    urls: dict[str, str]  # for each URL as it is saved, the whole one
    environment: dict[str, str]


class Welcome(NamedTuple):
    settings: Settings
    last_shutdown: str


class Hello(NamedTuple):
    handle: int
    asked: dict[str, Any]
    defaults: dict[str, Any]  # for a new store
    credentials: Credentials
    met: Welcome | None = None

    def check_store(self, found: Settings | None, folder: Path) -> None:
        """A handle never goes on with another store, least of all an empty one."""
        if self.met and (not found or found.store_id != self.met.settings.store_id):
            raise Damaged(f"the store that this handle opened is no longer in {folder}")
        if self.met and found and found.embedder != self.met.settings.embedder:
            raise Closed(f"the store in {folder} has moved to the embedder {found.embedder!r}: open it again")


def last_shutdown(folder: Path) -> str:
    try:
        return (folder / _SHUTDOWN).read_text("ascii", "replace")
    except OSError:
        return ""


def mark_shutdown(folder: Path, token: str) -> None:
    with replacing(folder / _SHUTDOWN) as file:
        file.write(token.encode())


def check_not_shut_down(folder: Path, hello: Hello) -> None:
    if hello.met and last_shutdown(folder) not in ("", hello.met.last_shutdown):
        raise Closed(f"the store in {folder} was shut down: open it again")
