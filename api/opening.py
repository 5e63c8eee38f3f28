"""Opens a store: the one place that wires a handle together."""

import os
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from types import EllipsisType
from typing import Any

from longhold import embedders
from longhold.actors.client.connection import Connection
from longhold.actors.client.discovery import RUNTIMES, RuntimeName
from longhold.actors.protocols import RouterCalls
from longhold.adapters.backends.registry import check_url
from longhold.adapters.models.hub import DEFAULT_MODEL
from longhold.adapters.storage import settings_file
from longhold.adapters.zones import zone_of
from longhold.domain.config.probes import PROBE_TEXT
from longhold.domain.config.settings import check_settings
from longhold.domain.config.urls import with_variables
from longhold.domain.errors import InvalidInput, Unavailable
from longhold.domain.model import checks
from longhold.embedders import AnyEmbedder
from longhold.embedding import Embedding
from longhold.progress import Display, Listener
from longhold.store import Store

RESTORING = "restoring"  # a file that is there until a restore has finished
DEFAULT_RUNTIME: RuntimeName | None = None  # None goes by whether the process is on Ray
StrPath = str | os.PathLike[str]


def open(
    path: StrPath,
    *,
    backends: Mapping[str, str] | None = None,
    routing: str | Sequence[Mapping[str, Any]] | None = None,
    embedder: AnyEmbedder | EllipsisType | None = ...,
    partition_capacity: int | None = None,
    max_open_partitions: int | None = None,
    half_life_hours: Mapping[str, float] | None = None,
    strength_weight: float | None = None,
    timeout: float = 120.0,
    progress: Listener | None = None,
    timezone: str | tzinfo | None = None,
    runtime: RuntimeName | None = None,
) -> Store:
    """Creates or joins the store in a folder. Settings are saved there, and hold for later opens.

    `timeout` (seconds for a call), `progress` (told how long tasks get on) and `timezone` (that of the days
    which queries name; by default the machine's) are this handle's own. So is `runtime`, where a store
    that is not running is started: by default on Ray if this process is, and else in a "local" host process.
    """
    folder, zone = folder_at(path), zone_of(timezone)
    if os.path.exists(folder / RESTORING):  # noqa: PTH110
        raise Unavailable(f"the restore into {folder} has not finished: run it again")
    settings: dict[str, Any] = {
        "backends": backends,
        "routing": routing,
        "partition_capacity": partition_capacity,
        "max_open_partitions": max_open_partitions,
        "half_life_hours": half_life_hours,
        "strength_weight": strength_weight,
    }
    own: dict[str, Any] = {"timeout": timeout, "progress": progress, "runtime": runtime}
    return Store(*connect(folder, embedder=embedder, **own, **settings), zone)


def connect(
    folder: Path, *, embedder: object = ..., timeout: float = 120.0, progress: Listener | None = None,
    runtime: RuntimeName | None = None, defaults: Mapping[str, Any] | None = None, **settings: Any,
) -> tuple[Connection, Embedding]:  # fmt: skip
    if runtime is not None and runtime not in RUNTIMES:
        raise InvalidInput(f"runtime must be one of {', '.join(RUNTIMES)}, not {runtime!r:.80}")
    given = {name: value for name, value in settings.items() if value is not None}
    asked = check_settings(given)
    urls = list(given.get("backends", {}).values())
    for url in urls:
        check_url(with_variables(url, os.environ))
    seconds = checks.check_number(timeout, "timeout", 0.001, 1e9)
    if embedder is not ...:
        name = embedders.name_of(embedder, (defaults or {}).get("embedder") or embedders.saved_name(folder))
        asked |= check_settings({"embedder": name})
        if name and not os.path.exists(folder / settings_file.NAME):  # noqa: PTH110
            _try_model(name, embedder, seconds)
    for_new = {"embedder": DEFAULT_MODEL, **(defaults or {})}
    connection = Connection(
        runtime or DEFAULT_RUNTIME, folder, asked, for_new, urls, seconds, Display(progress)
    )
    found = connection.admission.settings
    embedders.remember_consent(found.embedder, embedder, folder)

    def keep(probe: str) -> str | None:
        return connection.ask(RouterCalls.keep_probe, probe)

    return connection, Embedding(
        found.embedder, embedder, found.dimensions, found.probe, keep, store=folder, timeout=seconds
    )


def _try_model(name: str, embedder: object, timeout: float) -> None:
    """Before a new store saves its name, which may be mistyped."""
    is_forbidden = embedders.is_endpoint(name) and not embedders.is_users_word(embedder)
    if name != DEFAULT_MODEL and embedders.is_named(name) and not is_forbidden:
        Embedding(name, embedder, None, timeout=timeout).embed([PROBE_TEXT])


def folder_at(path: object) -> Path:
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not name or not isinstance(name, str) or "\0" in name:
        raise InvalidInput(f"path must name a folder, not {path!r:.80}")
    folder = Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111
    if os.path.isfile(folder):  # noqa: PTH113
        raise InvalidInput(f"{folder} is a file, and a store is a folder")
    return folder
