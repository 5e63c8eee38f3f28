"""All that the command prints. Stored text is never markup, and its control characters are spelled out."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from longhold.json_form import plain

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

# Control characters but tab and newline, marks that reorder or break lines, and lone surrogates.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT = 36  # a UUID
_UNWRAPPED = 1 << 22


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_json(value: Any) -> None:
    """In UTF-8, whatever the locale. JSON reads what `inert` writes as the original characters."""
    sys.stdout.buffer.write(inert(json.dumps(plain(value), ensure_ascii=False)).encode() + b"\n")


def note(message: str) -> None:
    print(inert(message), file=sys.stderr)


def show(content: Any) -> None:
    """A line of text, or what `table` made."""
    if isinstance(content, str):
        print(inert(content))
    else:
        console().print(content)


def console() -> Console:
    """Into a pipe, lines are not wrapped, so that `grep` finds whole rows."""
    from rich.console import Console

    return Console(
        width=None if sys.stdout.isatty() else _UNWRAPPED, markup=False, emoji=False, highlight=False
    )


def styled(text: str, style: str = "") -> Text:
    from rich.text import Text

    return Text(inert(text), style)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, headless: bool = False) -> Table:
    """Columns of short cells do not wrap, so that ids can be copied."""
    from rich.table import Table
    from rich.text import Text

    made = Table(box=None, pad_edge=False, header_style="bold", show_header=not headless)
    lines = [[cell if isinstance(cell, Text) else styled(str(cell)) for cell in row] for row in rows]
    for at, name in enumerate(header):
        is_short = all(len(line[at]) <= _SHORT for line in lines)
        made.add_column(name, overflow="fold", no_wrap=is_short and name != header[-1])
    for line in lines:
        made.add_row(*line)
    return made


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
