"""The commands that move memories in and out."""

import sys
import tempfile
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

import longhold
from longhold.cli import output
from longhold.cli.app import Invocation, command
from longhold.cli.options import DEFAULT_NAMESPACE, Namespaces

if TYPE_CHECKING:
    from longhold.adapters.transfer.record_files import File

_PANEL = "In and out"
_NAMED = 10


@command(_PANEL, "import")
def import_file(
    call: Invocation,
    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="Files, a zip, a folder of notes, or - for standard input."),
    ],
    namespace: Annotated[
        str, Option("--namespace", "-n", metavar="NAME", help="For rows that name none.")
    ] = DEFAULT_NAMESPACE,
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="chatgpt, claude, transcript, mem0, mcp-memory, mcp-memory-service or markdown, or for "
            "plain rows jsonl, json, csv, tsv or parquet. Default: by extension and shape.",
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would go in, and store nothing.")] = False,
    session: Annotated[
        str | None, Option(metavar="NAME", help="For the messages of a transcript that name none.")
    ] = None,
    text_column: Annotated[str, Option(metavar="COLUMN", help="The column that holds the text.")] = "text",
    metadata_columns: Annotated[
        list[str] | None,
        Option("--metadata-column", metavar="COLUMN", help="Keep it as metadata, though named as a field."),
    ] = None,
    date_format: Annotated[str | None, Option(metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M'.")] = None,
    delimiter: Annotated[str | None, Option(metavar="CHAR", help="Of CSV. Default: the header's.")] = None,
    encoding: Annotated[
        str, Option(metavar="NAME", help="Such as cp1252.", show_default="UTF-8")
    ] = "utf-8-sig",
    reembed: Annotated[
        bool, Option("--reembed", help="Embed the texts, and drop the file's vectors.")
    ] = False,
    skip: Annotated[int, Option(metavar="N", help="Leave out the first N rows.")] = 0,
) -> None:
    """Store your chats, notes, another store's memories, an export, or any table.

    It knows the exports of ChatGPT, Claude, mem0 and two MCP servers, and adds only what is new in them.
    In a table, columns that are no field of a memory become its metadata. If a row is bad, nothing is stored.
    """
    from longhold.adapters.transfer.record_files import Dialect

    sources: list[File] = [sys.stdin.buffer if file == "-" else file for file in files]
    if call.has_store:
        store = call.store
    elif dry_run:  # it must not leave a store behind
        store, reembed = _scratch_store(call), True
    else:
        embedder = _embedder_for(sources, Dialect(format, encoding, delimiter, text_column), date_format)
        store = call.open(**({} if reembed else embedder))
    done = store.import_file(
        sources, namespace=namespace, format=format, text_column=text_column,
        metadata_columns=metadata_columns or (), date_format=date_format, delimiter=delimiter,
        encoding=encoding, reembed=reembed, skip=skip, session=session, dry_run=dry_run,
    )  # fmt: skip
    call.reply(done, _summary(done, dry_run))
    if conflicts := len(store.conflicts()):
        output.note(f"The store has {output.counted(conflicts, 'conflict')}: see `longhold conflicts`.")


@command(_PANEL, "export")
def export_file(
    call: Invocation,
    file: Annotated[str, Argument(metavar="FILE", help="A file, or - for standard output.")] = "-",
    namespaces: Namespaces = None,
    format: Annotated[
        str | None, Option(metavar="NAME", help="jsonl or parquet. Default: by extension.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that exists.")] = False,
    vectors: Annotated[
        bool, Option("--vectors/--no-vectors", help="Without them, an import embeds the texts anew.")
    ] = True,
) -> None:
    """Write out memories with their vectors and history: by default, of all namespaces."""
    if file == "-" and sys.stdout.isatty():
        raise BadParameter("name a file, or send the output to a pipe", param_hint="FILE")
    target = sys.stdout.buffer if file == "-" else file
    rows = call.store.export_file(
        target, namespace=namespaces or None, format=format, overwrite=overwrite, vectors=vectors
    )
    if file != "-":
        call.reply({"rows": rows}, f"Wrote {output.counted(rows, 'version')} of memories to {file}.")


def _scratch_store(call: Invocation) -> longhold.Store:
    folder = call.keep(tempfile.TemporaryDirectory())
    return call.keep(longhold.open(folder, embedder=None, runtime="in-process"))


def _embedder_for(sources: list[File], dialect: Any, date_format: str | None) -> dict[str, Any]:
    """A store that is made for an export takes its embedder. A pipe cannot be read twice to learn that."""
    from longhold.adapters.transfer.intake import Intake
    from longhold.adapters.transfer.record_files import path_of
    from longhold.domain.history.exported import is_exported
    from longhold.embedders import SavedName

    if (path := path_of(sources[0])) and (path.is_file() or path.is_dir() or not path.exists()):
        with Intake(dialect, date_format, None) as intake:
            _, row = next(intake.read([path]), ("", None))
        if is_exported(row):
            name = row.get("embedder")  # type: ignore[union-attr]
            return {"embedder": SavedName(name) if isinstance(name, str) else name}
    return {}


def _summary(done: longhold.Imported, dry_run: bool) -> str:
    rows = (
        output.counted(done.rows, "memory", "memories") if done.source else output.counted(done.rows, "row")
    )
    lines = [f"Read as {done.source}."] if done.source else []
    lines.append(f"{'Would store' if dry_run else 'Stored'} {done.stored:,} of {rows}.")
    if known := done.rows - done.stored:
        lines.append(f"The store already had the other {known:,}, or has since forgotten them.")
    namespaces = [f"{name!r} ({rows:,})" for name, rows in done.namespaces.items()]
    for title, names in (
        ("Namespaces", namespaces),
        ("Kept as metadata", list(map(repr, done.metadata_columns))),
    ):
        if names:
            rest = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            lines.append(f"{title}: {', '.join(names[:_NAMED])}{rest}")
    if done.left_out:
        lines += ["Left out:", *(f"  {reason}: {count:,}" for reason, count in done.left_out.items())]
    if done.sample:
        lines += ["The first would be:", *(f"  {' '.join(text.split())[:100]}" for text in done.sample)]
    return "\n".join(lines)
