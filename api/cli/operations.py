"""The commands that look after a store."""

import sys
import time
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

import longhold
from longhold.cli import options, output, views
from longhold.cli.app import Invocation, command

_PANEL = "The store"
_WATCH_SECONDS = 1.0
BackendName = Annotated[str, Argument(metavar="NAME", help="The backend's name.")]
Url = Annotated[str, Argument(metavar="URL", help="Write ${VARIABLE} for a password, in single quotes.")]


@command(_PANEL)
def init(
    call: Invocation,
    embedder: Annotated[
        str | None, Option(metavar="MODEL", help="A name, a folder, openai:MODEL, ollama:MODEL or none.")
    ] = None,
    backends: Annotated[
        list[str] | None, Option("--backend", metavar="NAME=URL", help="Repeat it, with the primary first.")
    ] = None,
    routing: Annotated[
        str | None, Option(metavar="RULES", help="A strategy, or a JSON list of rules.")
    ] = None,
) -> None:
    """Make a store with settings of your own. For the defaults, just remember something."""
    if call.has_store:
        raise longhold.InvalidInput(f"there is already a store in {call.folder}")
    settings: dict[str, Any] = {
        "backends": dict(options.pair(each, "--backend", "NAME=URL") for each in backends)
        if backends
        else None,
        "routing": options.from_json(routing, "--routing") if routing and "[" in routing else routing,
    }
    if embedder is not None:
        settings["embedder"] = None if embedder.lower() == "none" else embedder
    path = str(call.open(**settings).path)
    call.reply({"store": path}, f"Made a store in {path}.")


@command(_PANEL)
def host(call: Invocation) -> None:
    """Run the store in the foreground, for systemd or a container, until SIGTERM or `longhold shutdown`."""
    from longhold.actors.client.takeover import take_folder
    from longhold.actors.host import become_host
    from longhold.opening import folder_at

    folder = folder_at(call.folder)
    lock = take_folder(folder)
    output.note(f"longhold: hosting {folder}")
    become_host(folder, lock)


@command(_PANEL)
def status(call: Invocation, watch: Annotated[bool, Option("--watch", help="Keep it live.")] = False) -> None:
    """Show backends, their lag, partitions, background tasks and conflicts."""

    def report() -> tuple[longhold.Status, Any]:
        now = call.store.status()
        return now, views.status(str(call.store.path), now)

    if not watch:
        return call.reply(*report())
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not call.json:
            from rich.live import Live

            with Live(report()[1], console=output.console(), auto_refresh=False) as live:
                while True:
                    time.sleep(_WATCH_SECONDS)
                    live.update(report()[1], refresh=True)
        while True:
            call.reply(*report())
            sys.stdout.flush()
            time.sleep(_WATCH_SECONDS)


@command(_PANEL)
def verify(
    call: Invocation, repair: Annotated[bool, Option("--repair", help="Mend what it finds.")] = False
) -> None:
    """Read every copy through. Fails if one has a fault."""
    report = call.store.verify(repair)
    lines = [f"Repaired: {each}" for each in report.repaired] + [f"Fault: {each}" for each in report.faults]
    lines += ["Every copy is sound."] if report.ok else []
    call.reply({"ok": report.ok, "faults": report.faults, "repaired": report.repaired}, "\n".join(lines))
    if not report.ok:
        advice = "could not be mended" if repair else "found: run verify --repair"
        raise longhold.Damaged(f"{output.counted(len(report.faults), 'fault')} {advice}")


@command(_PANEL)
def compact(call: Invocation) -> None:
    """Erase forgotten memories from every copy now, and merge small files."""
    call.store.compact()
    _done(call, "Compacted.")


@command(_PANEL)
def conflicts(call: Invocation) -> None:
    """List the memories that two forks of the store both changed."""
    found = call.store.conflicts()
    if call.json:
        for each in found:
            output.print_json(each)
    else:
        output.show(views.conflicts(found) if found else "No conflicts.")


@command(_PANEL)
def attach(call: Invocation, name: BackendName, url: Url) -> None:
    """Add a backend, and fill it. A relative path starts at the store's folder."""
    call.store.attach(name, url)
    _done(call, f"Attached {name}, and it has caught up.")


@command(_PANEL)
def detach(call: Invocation, name: BackendName) -> None:
    """Stop using a backend, and leave its data as it is."""
    call.store.detach(name)
    _done(call, f"Detached {name}.")


@command(_PANEL)
def sync(
    call: Invocation,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="Fail after this.")] = None,
) -> None:
    """Wait until every backend has caught up."""
    call.store.sync(timeout)
    _done(call, "Every backend has caught up.")


@command(_PANEL)
def converge(
    call: Invocation, off: Annotated[bool, Option("--off", help="Go back to the rules.")] = False
) -> None:
    """Copy everything to every backend, and keep writing to them all."""
    call.store.converge(not off)
    _done(call, "The routing rules hold again." if off else "Every backend holds everything.")


@command(_PANEL)
def shutdown(call: Invocation) -> None:
    """Converge, then stop the store's processes."""
    call.store.shutdown()
    _done(call, "Every backend holds everything, and the store has stopped.")


@command(_PANEL)
def restore(
    call: Invocation,
    source: Url,
    partial: Annotated[bool, Option("--partial", help="Take a source that lacks some events.")] = False,
) -> None:
    """Build a new store in --store from one backend, which is only read."""
    store = call.keep(longhold.restore(call.folder, source, partial=partial))
    path, events = str(store.path), store.status().events
    call.reply({"store": path, "events": events}, f"Restored {output.counted(events, 'event')} into {path}.")


@command(_PANEL)
def reembed(
    call: Invocation, model: Annotated[str, Argument(metavar="MODEL", help="As for init --embedder.")]
) -> None:
    """Move the store to another embedding model. It keeps serving meanwhile."""
    call.keep(longhold.reembed(call.folder, model))
    _done(call, f"The store's embedder is {model}.")


@command(_PANEL, "fetch-model")
def fetch_model(
    call: Invocation,
    model: Annotated[str | None, Argument(metavar="MODEL", help="Default: the built-in.")] = None,
) -> None:
    """Download an embedding model ahead of time, and print its folder."""
    folder = str(longhold.fetch_model(model))
    call.reply({"folder": folder}, folder)


def _done(call: Invocation, message: str) -> None:
    call.reply({"ok": True}, message)
