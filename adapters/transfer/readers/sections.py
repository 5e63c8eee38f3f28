"""Cuts Markdown at its headings, a line at a time. A full parser would need the whole file in memory."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

LONG = 100_000  # characters. A longer section is cut at the next blank line, or else at twice this
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+(.*))?")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)")
_FENCE = re.compile(r"[ \t]*(?:[-+*] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})")
_NO_PARAGRAPH = re.compile(r" {4}|\t| *([-+*]( |$)|\d+[.)]( |$)|[>|<]|[-*_ ]{3,}$)")


class Section(NamedTuple):
    """The text from one heading to the next."""

    line: int
    headings: dict[int, str]  # its own and those that it is under, by level
    body: str


def sections(lines: Iterable[str], first: int = 1) -> Iterator[Section]:
    """Each line keeps its end, unless it is a piece of a very long one. `first` is the first's number."""
    headings: dict[int, str] = {}
    body: list[str] = []
    start, size, fence = first, 0, ""
    for number, whole in enumerate(lines, first):
        line, level, title = whole.rstrip(), 0, ""
        if fence:
            if (mark := line.lstrip()).startswith(fence) and not mark.strip(fence[0]):
                fence = ""
        elif not line or line[0].isalpha():
            pass
        elif found := _HEADING.fullmatch(line):
            level, title = len(found[1]), _without_closing_marks(found[2] or "")
        elif _UNDERLINE.fullmatch(line) and _ends_in_title(body):
            level, title, number = 1 if "=" in line else 2, body.pop().strip(), number - 1
        elif found := _FENCE.match(line):
            fence = found[1]
        if level or size + len(whole) > (2 * LONG if line else LONG):
            yield Section(start, headings, "".join(body).strip("\n"))
            body, start, size = [], number, 0
        if level:
            headings = {above: text for above, text in headings.items() if above < level} | {level: title}
        else:
            body.append(line + "\n" if whole.endswith("\n") else whole)
            size += len(whole)
    yield Section(start, headings, "".join(body).strip("\n").rstrip())


def _without_closing_marks(title: str) -> str:
    bare = title.rstrip("#")
    return bare.strip() if bare[-1:] in ("", " ", "\t") else title


def _ends_in_title(body: list[str]) -> bool:
    """Whether the last line is a paragraph by itself. Under a longer one, people mean `---` as a rule."""
    is_alone = len(body) == 1 or (len(body) > 1 and body[-2] == "\n")
    return is_alone and body[-1] != "\n" and not _NO_PARAGRAPH.match(body[-1]) and not _FENCE.match(body[-1])
