"""The commands that move memories in and out."""

import sys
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
    file: Annotated[str, Argument(metavar="FILE", help="A file, or - for standard input.")],
    namespace: Annotated[
        str, Option("--namespace", "-n", metavar="NAME", help="For rows that name none.")
    ] = DEFAULT_NAMESPACE,
    format: Annotated[
        str | None, Option(metavar="NAME", help="jsonl, json, csv, tsv or parquet. Default: by extension.")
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
    """Store the rows of an export, or of any JSON Lines, JSON, CSV or Parquet.

    Columns that are no field of a memory become its metadata. If a row is bad, nothing is stored.
    """
    from longhold.adapters.transfer.record_files import Dialect

    source = sys.stdin.buffer if file == "-" else file
    settings = (
        {} if call.has_store or reembed else _settings_for(source, Dialect(format, encoding, delimiter))
    )
    store = call.open(**settings)
    done = store.import_file(
        source, namespace=namespace, format=format, text_column=text_column,
        metadata_columns=metadata_columns or (), date_format=date_format, delimiter=delimiter,
        encoding=encoding, reembed=reembed, skip=skip,
    )  # fmt: skip
    call.reply(done, _summary(done))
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
) -> None:
    """Write out memories with their vectors and history: by default, of all namespaces."""
    if file == "-" and sys.stdout.isatty():
        raise BadParameter("name a file, or send the output to a pipe", param_hint="FILE")
    target = sys.stdout.buffer if file == "-" else file
    rows = call.store.export_file(target, namespace=namespaces or None, format=format, overwrite=overwrite)
    if file != "-":
        call.reply({"rows": rows}, f"Wrote {output.counted(rows, 'version')} of memories to {file}.")


def _settings_for(source: "File", dialect: Any) -> dict[str, Any]:
    """A store that is made for an export takes its embedder. A pipe cannot be read twice to learn that."""
    from longhold.adapters.transfer.record_files import path_of, read_rows
    from longhold.domain.history.exported import is_exported

    if (path := path_of(source)) and (path.is_file() or not path.exists()):
        _, row = next(read_rows(path, dialect), ("", None))
        if is_exported(row):
            return {"embedder": row.get("embedder")}  # type: ignore[union-attr]
    return {}


def _summary(done: "longhold.Imported") -> str:
    lines = [f"Stored {done.stored:,} of {output.counted(done.rows, 'row')}."]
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
    return "\n".join(lines)
