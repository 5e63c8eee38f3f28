"""Reads CSV as spreadsheets save it. The standard library finds the delimiter and splits the cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple, TextIO

from longhold.domain.errors import InvalidInput
from longhold.domain.model.records import field_named

HEADER_WITHIN = 30  # lines
_DELIMITERS = ",;\t|"
_LARGEST_CELL = 128 << 20
_EXCELS_DELIMITER = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)


class Header(NamedTuple):
    """The line that names the columns."""

    at: int  # how many lines are above it
    delimiter: str
    fields: list[str | None]  # the field that each cell names, if any


def csv_rows(
    file: TextIO, delimiter: str | None, text_column: str, left_out: Counter[str]
) -> Iterator[tuple[int, dict[str, str | None]]]:
    """Each row after its line. Cells lose the spaces around them, and blank or missing ones are None."""
    csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
    blank = 0
    while (first := file.readline()) and _is_blank(first):
        blank += 1
    top = [first, *islice(file, HEADER_WITHIN - 1)]
    if stated := _EXCELS_DELIMITER.fullmatch(first):
        delimiter, top[0] = delimiter or stated[1], "\n"
    if delimiter and (len(delimiter) != 1 or delimiter in '"\r\n '):
        raise InvalidInput(f"delimiter {delimiter!r:.80}: it must be one character, and no quote or space")
    if not (found := find_header(top, delimiter, text_column)):
        return
    above, delimiter, _ = found
    left_out.update("lines above the header" for line in top[:above] if not _is_blank(line))
    is_fenced = any(line.startswith("```") for line in top[:above])  # copied from Markdown
    reader = csv.reader(chain(top[above:], file), delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    line = start = blank + above + 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if not header:
                header, names = cells, column_names(cells)
            elif is_fenced and cells == ["```"]:
                pass
            elif any(cells) and (cells != header or len(header) == 1):  # joined files repeat their header
                # Even a blank cell too many may mean that an unquoted delimiter has shifted the rest.
                if len(cells) > len(header):
                    raise csv.Error(
                        f"it has {len(cells)} cells, and the header (line {start}) has {len(header)}. "
                        f"The header must name the text column, and a cell with {delimiter!r} needs quotes"
                    )
                cells += [""] * (len(header) - len(cells))
                yield line, {name: cell or None for name, cell in zip(names, cells, strict=True)}
            line = start + reader.line_num
    except csv.Error as error:
        cause = str(error).replace("unexpected end of data", "a quote is never closed")
        raise InvalidInput(f"line {line}: {cause}") from None


def find_header(lines: list[str], delimiter: str | None, text_column: str) -> Header | None:
    """The first line that names the text column, or else the first that is not blank.

    A row of data may hold the word "text" too. So a later line counts only if it names a second field, or
    if all above it are titles: lines with fewer cells, or single cells before a blank line.
    """
    first, widest = None, 0
    for at, line in enumerate(lines):
        if _is_blank(line):
            continue
        own = delimiter or _delimiter_in(line)
        cells = _cells(line, own)
        header = Header(at, own, [field_named(cell, text_column) for cell in cells])
        is_under_titles = widest < len(cells) or (widest == 1 and _is_blank(lines[at - 1]))
        is_header = "text" in header.fields and (is_under_titles or len(set(header.fields) - {None}) > 1)
        if is_header and (len(cells) > 1 or not _is_title(lines[at + 1 :], delimiter, text_column)):
            return header
        first, widest = first or header, max(widest, len(cells))
    return first


def _is_title(below: list[str], delimiter: str | None, text_column: str) -> bool:
    """Of a single word such as "Memory": whether a wider header follows it."""
    for at, line in enumerate(line for line in below if not _is_blank(line)):
        cells = _cells(line, delimiter or _delimiter_in(line))
        fields = {field_named(cell, text_column) for cell in cells}
        if "text" in fields and len(cells if at == 0 else fields - {None}) > 1:
            return True
    return False


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if cell]


def column_names(header: list[str]) -> list[str]:
    if any("\0" in name for name in header):
        raise UnicodeError  # UTF-16 without a mark passes for UTF-8
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise csv.Error(f"two columns are named {max(names, key=names.count)!r:.80}")
    return names


def _is_blank(line: str) -> bool:
    return not line.strip(_DELIMITERS + " \n")


def _delimiter_in(header: str) -> str:
    try:
        return csv.Sniffer().sniff(header[:2_000], _DELIMITERS).delimiter
    except csv.Error:  # there is one column
        return ","
