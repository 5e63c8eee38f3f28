"""Makes a store anew from one backend. It goes on after a crash."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from longhold.adapters.backends.registry import make_backend
from longhold.adapters.files import make_folder, replacing, sync_folder
from longhold.adapters.storage import settings_file
from longhold.adapters.zones import zone_of
from longhold.domain.config.urls import with_variables, without_secrets
from longhold.domain.errors import Damaged, InvalidInput, WriteFailed
from longhold.domain.history.absorbing import absorb
from longhold.domain.history.events import Events
from longhold.domain.model import checks
from longhold.domain.ports import Backend, Location, Manifest
from longhold.domain.reports import Progress
from longhold.embedders import name_of
from longhold.opening import RESTORING, StrPath, connect, folder_at
from longhold.store import Store

_INHERITED = (
    "embedder",
    "dimensions",
    "probe",
    "partition_capacity",
    "max_open_partitions",
    "half_life_hours",
    "strength_weight",
)


def restore(path: StrPath, source: str, *, partial: bool = False, **options: Any) -> Store:
    """Builds a new store from one backend's URL, which is only read. `options` are those of `open`.

    A source that lacks some events is refused, unless `partial` is true.
    """
    folder, shown = folder_at(path), without_secrets(checks.check_string(source, "source", 4096))
    zone = zone_of(options.pop("timezone", None))
    with closing(make_backend(Location(with_variables(source, os.environ), Path.cwd(), None))) as backend:
        if not (manifest := backend.manifest()):
            raise InvalidInput(f"there is no store in {shown} (a relative path starts at the working folder)")
        if not (manifest.complete or partial):
            raise InvalidInput(f"{shown} was not sent every memory: pass partial=True to restore what it has")
        saved = manifest.settings["embedder"]
        if "embedder" in options and name_of(options["embedder"], saved) != saved:
            raise InvalidInput(f"the memories in {shown} were embedded with {saved!r}")
        is_new = _begin_restore(folder, manifest)
        try:
            connection, embedding = connect(
                folder, defaults={name: manifest.settings.get(name) for name in _INHERITED}, **options
            )
        except BaseException:
            if is_new and not (folder / settings_file.NAME).exists():
                (folder / RESTORING).unlink()
            raise

        def query(first: int, last: int) -> Events:
            connection.show(Progress("restoring", first, manifest.position.number))
            return _read(backend, first, last, shown, partial)

        try:
            absorb(query, manifest.position.number, connection.write_counting)
        except BaseException:
            connection.close()
            raise
        finally:
            connection.show(None)
    (folder / RESTORING).unlink()
    sync_folder(folder)
    return Store(connection, embedding, zone)


def _begin_restore(folder: Path, manifest: Manifest) -> bool:
    """False if it goes on with one that was cut short."""
    marker = folder / RESTORING
    try:
        if marker.exists():
            if marker.read_text() != manifest.store_id:
                raise InvalidInput(f"{folder} holds an unfinished restore of another store: delete it first")
            return False
        if (folder / settings_file.NAME).exists():
            raise InvalidInput(f"there is already a store in {folder}: restore into a new folder")
        make_folder(folder)
        with replacing(marker) as file:
            file.write(manifest.store_id.encode())
    except OSError as error:
        raise WriteFailed(f"cannot make a store in {folder}: {error.strerror}") from error
    return True


def _read(backend: Backend, first: int, last: int, shown: str, partial: bool) -> Events:
    events = backend.query(first, last).intact()
    if not partial and len(missing := np.setdiff1d(np.arange(first, last + 1), events.numbers)):
        raise Damaged(
            f"event {missing[0]:,} in {shown} is missing or damaged: pass partial=True to restore the rest"
        )
    return events
