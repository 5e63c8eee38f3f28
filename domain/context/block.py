"""The block that goes in a prompt: a line for each memory, under its day, in the order of time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from longhold.domain.model.memory import Memory
from longhold.domain.ranking.shortlist import Match

OPENING, CLOSING = "<memories>\n", "</memories>"
BYTES_A_TOKEN = 4

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TAG = re.compile(r"<(?=\W*+m\W*+e\W*+m\W*+o\W*+r)".replace(r"\W", r"[^\w<]"), re.IGNORECASE)


@dataclass
class Context:
    """A block of text for a prompt, and the memories in it, in its order. With none, the text is empty."""

    text: str
    memories: list[Memory]

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        return self.text


def one_line(text: str) -> str:
    """Only the block starts a line or writes its tag, so stored text cannot pass for either."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = _CONTROLS.sub("\ufffd", line)
    return _TAG.sub("&lt;", line) if "<" in line else line


class Block:
    """Takes memories for as long as they fit in a budget."""

    def __init__(self, max_tokens: int, count_tokens: Callable[[str], float] | None, zone: tzinfo) -> None:
        self._budget, self._count, self._zone = max_tokens, count_tokens or _by_bytes, zone
        self._groups: list[list[tuple[Match, str, str]]] = []  # each memory with its day and its line
        self._said: set[tuple[str, str]] = set()
        self._days: set[str] = set()
        self._numbers: set[float] = set()
        self.room = max_tokens - self._count(OPENING + CLOSING)

    def has(self, match: Match) -> bool:
        return match.number in self._numbers

    def add(self, shown: Sequence[tuple[Match, str]], question: str = "") -> bool:
        """Takes all these memories, each as the given text, or none.

        It takes none if the last is a repeat. A reply is one only if its `question` is too.
        """
        group = [(match, self._day(match.memory), _line(match.memory, text)) for match, text in shown]
        said = question, _wording(group[-1][2])
        days = {day for _, day, _ in group} - self._days
        cost = self._count("".join((*days, *(line for _, _, line in group))))
        if cost > self.room or said in self._said:
            return False
        self.room -= cost
        self._groups.append(group)
        self._said.update([said, *(("", _wording(line)) for _, _, line in group)])
        self._days |= days
        self._numbers.update(match.number for match, _ in shown)
        return True

    def finished(self) -> Context:
        """A tokenizer may count the whole as more than its parts, and then the last ones taken go."""
        for count in range(len(self._groups), 0, -1):
            entries = [entry for group in self._groups[:count] for entry in group]
            entries.sort(key=lambda entry: (entry[0].memory.created_at, entry[0].number))
            lines, above = [OPENING], None
            for _, day, line in entries:
                lines += (line,) if day == above else (day, line)
                above = day
            if self._count(text := "".join(lines) + CLOSING) <= self._budget:
                return Context(text, [match.memory for match, _, _ in entries])
        return Context("", [])

    def _day(self, memory: Memory) -> str:
        try:
            day = memory.created_at.astimezone(self._zone).date()
        except OverflowError:  # at an end of the calendar
            day = memory.created_at.date()
        return f"{day} {_DAYS[day.weekday()]}\n"


def _wording(line: str) -> str:
    return line.casefold().rstrip(" .!\n")


def _by_bytes(text: str) -> float:
    return len(text.encode()) / BYTES_A_TOKEN


def _line(memory: Memory, text: str) -> str:
    if speaker := memory.speaker:
        text = f"{speaker.replace(':', ' ')}: {text.removeprefix(speaker + ': ')}"
    return f"- {one_line(text)}\n"
