"""How a handle and the router meet, the first time and again after any failure."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from longhold.adapters.files import replacing
from longhold.domain.config.settings import Settings
from longhold.domain.errors import Closed, Damaged

_SHUTDOWN = "shutdown"
_PASSED_ON = ("AWS_", "PG", "SSL_CERT_")
_FILES = {
    "AWS_CONFIG_FILE": "~/.aws/config",
    "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
    "PGPASSFILE": "~/.pgpass",
}


class Credentials(NamedTuple):
    """What only a client knows. It is never saved."""

    urls: dict[str, str]  # for each URL as it is saved, the whole one
    environment: dict[str, str]


class Admission(NamedTuple):
    """What the router tells a handle that it lets in."""

    settings: Settings
    last_shutdown: str


class Handshake(NamedTuple):
    """What a handle tells each router that it meets. `met` is the first one's answer."""

    handle: int
    asked: dict[str, Any]
    defaults: dict[str, Any]  # for a new store
    credentials: Credentials
    met: Admission | None = None

    def check_store(self, found: Settings | None, folder: Path) -> None:
        """A handle never goes on with another store, least of all an empty one."""
        if self.met and (not found or found.store_id != self.met.settings.store_id):
            raise Damaged(f"the store that this handle opened is no longer in {folder}")
        if self.met and found and found.embedder != self.met.settings.embedder:
            raise Closed(f"the store in {folder} has moved to the embedder {found.embedder!r}: open it again")


def backend_environment() -> dict[str, str]:
    """What the backends' libraries read here. The actors may have another environment and home folder."""
    paths = {name: os.path.expanduser(path) for name, path in _FILES.items()}  # noqa: PTH111
    files = {name: path for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113
    return files | {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}


def last_shutdown(folder: Path) -> str:
    try:
        return (folder / _SHUTDOWN).read_text("ascii", "replace")
    except OSError:
        return ""


def mark_shutdown(folder: Path, token: str) -> None:
    with replacing(folder / _SHUTDOWN) as file:
        file.write(token.encode())


def check_not_shut_down(folder: Path, handshake: Handshake) -> None:
    if handshake.met and last_shutdown(folder) not in ("", handshake.met.last_shutdown):
        raise Closed(f"the store in {folder} was shut down: open it again")
