"""Reads JSON Lines, JSON arrays, CSV and Parquet, a row at a time."""

import codecs
import csv
import io
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from longhold.adapters.transfer.arrow_rows import rows_of
from longhold.adapters.transfer.csv_rows import column_names, csv_rows
from longhold.adapters.transfer.json_values import json_values
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks

File = str | os.PathLike[str] | BinaryIO
Row = tuple[str, Any]  # its place, such as "notes.csv, line 3", and its columns
FORMATS = ("jsonl", "json", "csv", "tsv", "parquet")
_ALIASES = {"ndjson": "jsonl", "pq": "parquet", "txt": "tsv"}  # Excel saves "Unicode text" as .txt
_PARQUET_ROWS = 1024


@dataclass(frozen=True)
class Dialect:
    """How a file is written."""

    format: str | None = None  # by default its extension says; a stream is JSON
    encoding: str = "utf-8-sig"
    delimiter: str | None = None  # of CSV; by default the header's
    text_column: str = "text"  # which CSV's header names


def read_rows(file: File, dialect: Dialect) -> Iterator[Row]:
    name, format, path = name_of(file), format_of(file, dialect.format), path_of(file)
    with reading(name, dialect), path.open("rb") if path else nullcontext(file) as stream:
        for place, row in rows_in(stream, format, dialect, Counter()):
            yield f"{name}, {place}", row


def rows_in(stream: Any, format: str, dialect: Dialect, left_out: Counter[str]) -> Iterator[Row]:
    if format == "parquet":
        return ((f"row {number}", row) for number, row in _parquet_rows(stream))
    text = as_text(stream, dialect.encoding)
    rows = (
        json_values(text)
        if "json" in format
        else csv_rows(text, dialect.delimiter, dialect.text_column, left_out)
    )
    return ((f"line {number}", row) for number, row in rows)


@contextmanager
def reading(name: str, dialect: Dialect) -> Iterator[None]:
    """Gives the errors of reading a file its name."""
    try:
        yield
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


def as_text(stream: Any, encoding: str) -> TextIO:
    """A byte-order mark of UTF-16 overrules the default encoding."""
    data = io.BufferedReader(_Borrowed(stream), 1 << 16)
    if encoding == Dialect.encoding and data.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        encoding = "utf-16"
    try:
        return io.TextIOWrapper(data, encoding)
    except LookupError, ValueError:
        raise InvalidInput(f"encoding {encoding!r:.80}: there is no such encoding") from None


class _Borrowed(io.RawIOBase):
    """Reads from a stream that closing this leaves open."""

    def __init__(self, stream: Any) -> None:
        self._read = getattr(stream, "read1", stream.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _parquet_rows(stream: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not stream.seekable():
        raise OSError("Parquet must be read from a file, not a pipe")
    number = 1
    try:
        file = pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False, buffer_size=1 << 20)
        column_names(file.schema_arrow.names)
        for batch in file.iter_batches(_PARQUET_ROWS):
            yield from enumerate(rows_of(batch), number)
            number += len(batch)
    except (pa.ArrowException, OSError, ValueError, OverflowError, csv.Error) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InvalidInput(f"from row {number}: cannot be read as Parquet: {cause}") from None
