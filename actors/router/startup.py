"""A router's first steps: the store's settings, then its history, from whichever copies are left."""

import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from longhold.actors.handshake import Handshake
from longhold.actors.protocols import BackendCalls
from longhold.actors.router.backend_pool import BackendPool, locate
from longhold.actors.runtime.calls import request
from longhold.adapters.backends.registry import make_backend
from longhold.adapters.storage import settings_file
from longhold.adapters.storage.journal import Journal
from longhold.adapters.storage.log import Log
from longhold.adapters.storage.recovery import Recovery, Source
from longhold.domain.config.settings import DEFAULT_BACKENDS, Settings
from longhold.domain.errors import Damaged, Held, InvalidInput, LongholdError, NewerFormat, WriteFailed
from longhold.domain.history.events import Events
from longhold.domain.ports import Manifest
from longhold.domain.replication.budget import SPAN_SECONDS
from longhold.domain.replication.operations import Report
from longhold.domain.reports import Progress

PROBE_SECONDS = 30.0
Probes = dict[str, Report | LongholdError]


def find_settings(folder: Path, handshake: Handshake) -> Settings | None:
    """None for a new store. If the file is lost, the backends remember."""
    settings = settings_file.read_settings(folder)
    if not settings and (
        any(folder.glob("partitions/*")) or any(f.stat().st_size for f in folder.glob("log/*"))
    ):
        for url in handshake.asked.get("backends", DEFAULT_BACKENDS).values():
            with (
                suppress(LongholdError),
                closing(make_backend(locate(url, folder, None, handshake.credentials))) as backend,
            ):
                if manifest := backend.manifest():
                    settings = Settings.parse(manifest.settings)
                    settings_file.write_settings(folder, settings)
                    break
        else:
            raise Damaged(f"{folder / settings_file.NAME} is missing, and no backend remembers the settings")
    handshake.check_store(settings, folder)
    return settings


def new_settings(handshake: Handshake) -> Settings:
    return Settings.parse({**handshake.defaults, **handshake.asked, "store_id": secrets.token_hex(8)})


def probe_all(backend_pool: BackendPool) -> Probes:
    probes: Probes = {}
    for name in backend_pool.urls:
        backend_pool.member(name)  # so that they start side by side
    for name in backend_pool.urls:
        try:
            probes[name] = backend_pool.ask(name, request(BackendCalls.probe), PROBE_SECONDS)
        except NewerFormat, InvalidInput:
            raise
        except LongholdError as error:
            probes[name] = error
    return probes


def create(folder: Path, settings: Settings, probes: Probes) -> None:
    for name, probe in probes.items():
        if isinstance(probe, Damaged | Held) or (isinstance(probe, Report) and probe.manifest):
            raise Held(
                f"backend {name!r} ({settings.backends[name]}) is not empty, and {folder} has no store: "
                "longhold.restore makes a store from a backend"
            )
    # The log comes first, so that settings without a log always mean that it was lost.
    with closing(Log(folder / "log")) as log:
        log.begin_segment(0)
    settings_file.write_settings(folder, settings)


def recover(
    folder: Path,
    settings: Settings,
    backend_pool: BackendPool,
    probes: Probes,
    show: Callable[[Progress], None],
) -> tuple[Journal, list[str]]:
    """The whole history, and what had to be repaired."""
    recovery = Recovery(folder, settings.partition_capacity)
    witnesses: list[tuple[Manifest, Source]] = []
    for name, probe in probes.items():
        if isinstance(probe, Report) and (manifest := probe.manifest) and _is_ours(manifest, settings):
            source: Source = partial(_query, backend_pool, name, probe.session)
            if recovery.agrees_with(manifest.position, source):
                witnesses.append((manifest, source))
    if recovery.log.faults:
        _check_end_is_known(recovery, probes, bool(witnesses))

    last = max([recovery.reached, *(manifest.position.number for manifest, _ in witnesses)])

    def progress(number: int) -> None:
        show(Progress("opening the store", number, last))

    archive = recovery.run([source for _, source in witnesses], progress)
    if ahead := [each for each in witnesses if each[0].position.number > archive.size]:
        # One only: two may have gone separate ways. The reconciler merges the others in.
        manifest, source = max(ahead, key=lambda each: (each[0].complete, each[0].position.number))
        recovery.catch_up(source, manifest.position.number, manifest.complete, progress)
    with suppress(WriteFailed):  # a full disk must not stop reads
        recovery.log.begin_segment(archive.size)
    return Journal(folder, recovery.log, archive), recovery.repairs


def _is_ours(manifest: Manifest, settings: Settings) -> bool:
    return (manifest.store_id, manifest.settings.get("embedder")) == (settings.store_id, settings.embedder)


def _query(backend_pool: BackendPool, name: str, session: int, first: int, last: int) -> Events:
    try:
        return backend_pool.ask(name, request(BackendCalls.query, session, first, last), SPAN_SECONDS)
    except LongholdError:
        return Events.empty()


def _check_end_is_known(recovery: Recovery, probes: Probes, witnessed: bool) -> None:
    """With the log in doubt, the last writes may be in any one backend alone."""
    down = [f"{name}: {probe}" for name, probe in probes.items() if isinstance(probe, Exception)]
    if down or not (witnessed or recovery.reached):
        raise Damaged(
            f"{'; '.join(recovery.log.faults)}, and the backends cannot tell what it held "
            f"({'; '.join(down) or 'they are empty'}). Bring them back, or use longhold.restore or a backup"
        )
