"""Reads JSON Lines, JSON arrays, CSV and Parquet, a row at a time."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from longhold.adapters.transfer.arrow_rows import rows_of
from longhold.adapters.transfer.json_values import json_values
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks

File = str | os.PathLike[str] | BinaryIO
Row = tuple[str, Any]  # its place, such as "notes.csv, line 3", and its columns
FORMATS = ("jsonl", "json", "csv", "tsv", "parquet")
_ALIASES = {"ndjson": "jsonl", "pq": "parquet"}
_DELIMITERS = ",;\t|"
_PARQUET_ROWS = 1024
_LARGEST_CELL = 128 << 20


@dataclass(frozen=True)
class Dialect:
    """How a file is written."""

    format: str | None = None  # by default its extension says; a stream is JSON
    encoding: str = "utf-8-sig"
    delimiter: str | None = None  # of CSV; by default the header's


def read_rows(file: File, dialect: Dialect) -> Iterator[Row]:
    name, format = name_of(file), format_of(file, dialect.format)
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(path.open("rb")) if (path := path_of(file)) else file
            if format == "parquet":
                unit, rows = "row", _parquet_rows(stream)
            else:
                text = stack.enter_context(_as_text(stream, dialect.encoding))
                unit, rows = "line", json_values(text) if "json" in format else _csv_rows(text, dialect)
            for number, row in rows:
                yield f"{name}, {unit} {number}", row
    except InvalidInput as error:
        raise InvalidInput(f"{name}, {error}") from None
    except UnicodeError as error:
        raise InvalidInput(
            f"{name} is not {dialect.encoding.removesuffix('-sig').upper()} text: save it as UTF-8, "
            "or give its encoding, such as cp1252 or utf-16"
        ) from error
    except OSError as error:
        raise InvalidInput(f"cannot read {name}: {error.strerror or error}") from error


def path_of(file: File) -> Path | None:
    if isinstance(file, str | os.PathLike) and "\0" not in str(file):
        return Path(os.path.expanduser(file))  # noqa: PTH111
    if isinstance(file, io.TextIOBase) or not (hasattr(file, "read") or hasattr(file, "write")):
        raise InvalidInput(f"file must be a path, or a file opened in binary mode, not {file!r:.80}")
    return None


def name_of(file: File) -> str:
    return str(path if (path := path_of(file)) else getattr(file, "name", "the stream"))


def format_of(file: File, format: str | None, formats: tuple[str, ...] = FORMATS) -> str:
    if format is not None:
        return formats[checks.check_choice(format, "format", formats)]
    extension = path.suffix[1:].lower() if (path := path_of(file)) else "jsonl"
    if (extension := _ALIASES.get(extension, extension)) not in formats:
        raise InvalidInput(f"{name_of(file)} does not end in .{', .'.join(formats)}: give its format")
    return extension


@contextmanager
def _as_text(stream: Any, encoding: str) -> Iterator[TextIO]:
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise InvalidInput(f"encoding {encoding!r:.80}: there is no such encoding") from None
    try:
        yield text
    finally:
        if not stream.closed:
            text.detach()  # or it would close the caller's stream


def _csv_rows(file: TextIO, dialect: Dialect) -> Iterator[tuple[int, dict[str, str]]]:
    """Cells lose the spaces around them, and blank ones are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
    blank = 0
    while (first := file.readline()) and not first.strip(_DELIMITERS + " \n"):
        blank += 1
    delimiter = dialect.delimiter or _delimiter_in(first)
    if len(delimiter) != 1 or delimiter in '"\r\n ':
        raise InvalidInput(f"delimiter {delimiter!r:.80}: it must be one character, and no quote or space")
    lines = (line for part in ([first], file) for line in part)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    line = blank + 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if not header:
                header, names = cells, _column_names(cells)
            elif any(cells) and (cells != header or len(header) == 1):  # joined files repeat their header
                # Even a blank cell too many may mean that an unquoted delimiter has shifted the rest.
                if len(cells) > len(header) or any(header[len(cells) :]):
                    raise csv.Error(
                        f"it has {len(cells)} cells, and the header (line {blank + 1}) has {len(header)}. "
                        f"The header must come first, and a cell that holds {delimiter!r} must be in quotes"
                    )
                yield line, {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            line = blank + reader.line_num + 1
    except csv.Error as error:
        cause = str(error).replace("unexpected end of data", "a quote is never closed")
        raise InvalidInput(f"line {line}: {cause}") from None


def _delimiter_in(header: str) -> str:
    try:
        return csv.Sniffer().sniff(header, _DELIMITERS).delimiter
    except csv.Error:  # there is one column
        return ","


def _column_names(header: list[str]) -> list[str]:
    if any("\0" in name for name in header):
        raise UnicodeError  # UTF-16 without a mark passes for UTF-8
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise csv.Error(f"two columns are named {max(names, key=names.count)!r:.80}")
    return names


def _parquet_rows(stream: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not stream.seekable():
        raise OSError("Parquet must be read from a file, not a pipe")
    number = 1
    try:
        file = pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False, buffer_size=1 << 20)
        _column_names(file.schema_arrow.names)
        for batch in file.iter_batches(_PARQUET_ROWS):
            yield from enumerate(rows_of(batch), number)
            number += len(batch)
    except (pa.ArrowException, OSError, ValueError, OverflowError, csv.Error) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InvalidInput(f"from row {number}: cannot be read as Parquet: {cause}") from None
