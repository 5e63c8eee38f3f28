"""Remembers which endpoint the user has named for which store.

A store's folder may come from someone else, so what it says is no reason to send text or a key anywhere.
The record is therefore kept with the user's own settings.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from longhold.adapters.files import make_folder, replacing
from longhold.adapters.models.endpoint import address_in_environment
from longhold.domain.errors import EmbeddingFailed


def record(store: Path, address: str) -> None:
    with suppress(OSError):  # without a home to write in, the user names it each time
        if not (path := _path(store, address)).exists():
            make_folder(path.parent)
            with replacing(path) as file:
                file.write(_line(store, address))


def require(store: Path | None, address: str, name: str) -> None:
    """An address in OPENAI_BASE_URL is the user's word too."""
    if address != address_in_environment() and not (store and os.path.exists(_path(store, address))):  # noqa: PTH110
        raise EmbeddingFailed(
            f"the store would send its texts and queries to {address}, which you have not named for it. To "
            f"agree, give its embedder, {name!r}, once to longhold.open or to `longhold reembed`"
        )


def _line(store: Path, address: str) -> bytes:
    return os.fsencode(f"{address} {store}\n")


def _path(store: Path, address: str) -> Path:
    from platformdirs import user_config_path

    return user_config_path("longhold") / "endpoints" / hashlib.sha256(_line(store, address)).hexdigest()
