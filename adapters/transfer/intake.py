"""Reads all the files of one import, each by its format, as one stream of entries."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import Any

from longhold.adapters.transfer import record_files
from longhold.adapters.transfer.csv_rows import HEADER_WITHIN, find_header
from longhold.adapters.transfer.dates import with_dates
from longhold.adapters.transfer.json_values import json_values
from longhold.adapters.transfer.parts import NOTES, Part, parts_of
from longhold.adapters.transfer.readers import transcript
from longhold.adapters.transfer.readers.entries import Entry, LeftOut
from longhold.adapters.transfer.readers.notes import read_note
from longhold.adapters.transfer.readers.shapes import SHAPES, is_list, shape_of
from longhold.adapters.transfer.record_files import Dialect, File, Row, as_text, format_of, name_of, reading
from longhold.adapters.transfer.tally import Tally
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks

FORMATS = (*record_files.FORMATS, *SHAPES, "markdown")


class Intake(ExitStack):
    """Use it in a `with`, which closes the files."""

    def __init__(self, dialect: Dialect, date_format: str | None, session: str | None) -> None:
        super().__init__()
        if dialect.format is not None:
            checks.check_choice(dialect.format, "format", FORMATS)
        self._dialect, self._date_format, self._session = dialect, date_format, session
        self.tally, self.left_out = Tally(), Counter[str]()
        self.callback(self.tally.close)
        self.source: str | None = None  # a name in SHAPES or "markdown", or None for tables
        self.size = self._done = 0  # bytes
        self._stream: Any = None

    @property
    def position(self) -> int:
        """How many bytes of `size` have been read."""
        return self._done + (self._stream.tell() if self._stream else 0)

    def read(self, files: Sequence[File]) -> Iterator[Row]:
        """A table's rows, or another program's entries. `source` says which, once the first has come."""
        parts = []
        for file in files:
            with reading(name_of(file), self._dialect):
                parts += parts_of(file, self._dialect.format, self, self.left_out)
        self.size, is_first = sum(part.size for part in parts), True
        for part in parts:
            with reading(part.name, self._dialect):
                format = self._format_of(part)
            format = format or format_of(part.file or "", None)
            with reading(part.name, self._dialect), part.open() as stream:
                self._stream = stream if part.size else None
                source, entries = self._entries(part, format, stream)
                for place, entry in entries:
                    if source != self.source and not is_first:
                        raise InvalidInput(f"{place}: it is not of the first file's format: import it alone")
                    self.source, is_first = source, False
                    if isinstance(entry, LeftOut):
                        self.left_out[entry.reason] += entry.number
                    else:
                        yield f"{part.name}, {place}", entry
                self._stream, self._done = None, self._done + part.size

    def _format_of(self, part: Part) -> str | None:
        """None leaves it to the extension."""
        if self._dialect.format or not part.label.lower().endswith(NOTES):
            return self._dialect.format or (None if part.file else "json")
        if part.file and part.label.lower().endswith(".txt"):
            with part.open() as stream:  # Excel saves a table with tabs under this extension
                text = as_text(stream, self._dialect.encoding)
                lines = list(islice(iter(lambda: text.readline(10_000), ""), HEADER_WITHIN))
            header = find_header(lines, "\t", self._dialect.text_column)
            if header and "text" in header.fields and (header.fields[1:] or lines[0].strip() == "text"):
                return "tsv"
        return "markdown"

    def _entries(self, part: Part, format: str, stream: Any) -> tuple[str | None, Iterator[Row]]:
        dialect = self._dialect
        if format == "markdown":
            entries = read_note(as_text(stream, dialect.encoding), part.label, self.tally)
            return format, ((f"line {line}", entry) for line, entry in entries)
        is_told = dialect.format or dialect.text_column != "text"
        if format not in SHAPES and (is_told or "json" not in format):
            return None, record_files.rows_in(stream, format, dialect, self.left_out)
        found, items = shape_of(json_values(as_text(stream, dialect.encoding), is_list))
        if not (source := dialect.format or found):
            return None, items
        if read := SHAPES[source].read:
            return source, self._each(source, items, read)
        return source, self._transcript(items)

    def _transcript(self, items: Iterator[Row]) -> Iterator[Row]:
        reader = transcript.Transcript(self._session, self.tally)
        items = with_dates(
            items, lambda row: [key for key in transcript.TIMES if key in row], self._date_format
        )
        yield from self._each("transcript", items, reader.read)
        yield from (("the first message", entry) for entry in reader.end())

    def _each(
        self, source: str, items: Iterator[Row], read: Callable[[Any], Iterator[Entry]]
    ) -> Iterator[Row]:
        """An item of another shape is left out, unless there are no others."""
        fault, is_any_read = None, False
        for place, item in items:
            try:
                entries = list(read(item))
            except InvalidInput as error:
                raise InvalidInput(f"{place}: {error}") from None
            except LookupError, AttributeError, TypeError, ValueError:
                fault = fault or f"{place}: it is not of the format {source}: {item!r:.80}"
                self.left_out[f"items that are not of the format {source}"] += 1
            else:
                is_any_read = True
                yield from ((place, entry) for entry in entries)
        if fault and not is_any_read:
            raise InvalidInput(fault)
