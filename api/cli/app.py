"""What every command shares: its store, and `--json`."""

import inspect
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import typer

import longhold
from longhold.cli import output

app = typer.Typer(
    help="Long-term memory for AI agents that survives failure.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANEL = "For every command"
_STORE_HELP = "The store's folder. Default: $LONGHOLD_STORE, else your data folder."
Folder = Annotated[
    str | None, typer.Option("--store", metavar="DIR", help=_STORE_HELP, rich_help_panel=_PANEL)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.", rich_help_panel=_PANEL)]


@dataclass
class Invocation:
    """One run of a command."""

    folder: str
    json: bool
    _handles: ExitStack

    @property
    def has_store(self) -> bool:
        from longhold.adapters.storage.settings_file import NAME
        from longhold.opening import folder_at

        # A store that has lost its settings file can recover it.
        return any((folder_at(self.folder) / name).exists() for name in (NAME, "log", "partitions"))

    @cached_property
    def store(self) -> longhold.Store:
        """A mistyped folder must not pass for an empty store."""
        if not self.has_store:
            raise longhold.NotFound(f"there is no store in {self.folder}: init, remember or import makes one")
        return self.open()

    def open(self, **settings: Any) -> longhold.Store:
        return self.keep(longhold.open(self.folder, **settings))

    def keep[T](self, handle: AbstractContextManager[T]) -> T:
        """Until the command ends."""
        return self._handles.enter_context(handle)

    def reply(self, value: Any, for_people: Any) -> None:
        if self.json:
            output.print_json(value)
        else:
            output.show(for_people)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.show(f"longhold {version('longhold')}")
        raise typer.Exit


@app.callback()
def _before_the_command(
    store: Folder = None,
    json: AsJson = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass  # each command reads these from its context


def command(
    panel: str,
    name: str | None = None,
    *,
    only_reads: bool = False,
    group: typer.Typer = app,
    alias: str | None = None,
) -> Callable[[Callable[..., None]], None]:
    """Adds a function of a `Invocation` and its own options. The shared ones go before or after its name.

    A blank `namespace`, which is what an unset shell variable gives, is refused unless it `only_reads`.
    """

    def add(function: Callable[..., None]) -> None:
        def run(*, context: typer.Context, store: Folder = None, json: AsJson = False, **own: Any) -> None:
            if not only_reads and (namespace := own.get("namespace")) is not None and not namespace.strip():
                raise typer.BadParameter("it must not be empty", param_hint="--namespace")
            before = context.find_root().params
            try:
                with ExitStack() as handles:
                    folder = _folder(before["store"] if store is None else store)
                    function(Invocation(folder, json or before["json"], handles), **own)
            except KeyboardInterrupt as stop:
                output.note(": ".join(["longhold: interrupted", *getattr(stop, "__notes__", ())]))
                raise

        own, shared = (list(inspect.signature(each).parameters.values()) for each in (function, run))
        run.__signature__ = inspect.Signature(own[1:] + shared[:-1])  # type: ignore[attr-defined]
        own_name = name or function.__name__
        group.command(own_name, help=inspect.getdoc(function), rich_help_panel=panel)(run)
        if alias:
            group.command(alias, help=f"Another name for {own_name}.", rich_help_panel=panel)(run)

    return add


def _folder(given: str | None) -> str:
    if given is not None:
        return given
    from platformdirs import user_data_dir

    return os.environ.get("LONGHOLD_STORE") or str(Path(user_data_dir("longhold"), "store"))
