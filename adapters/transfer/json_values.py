"""Streams the values of JSON Lines or of a JSON array. The standard library parses each."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from longhold.domain.errors import InvalidInput

CHUNK = 1 << 20
_LARGEST_VALUE = 128 << 20  # characters: more than the longest memory with its vectors
_SPACE = re.compile(r"\s*")


def json_values(file: TextIO) -> Iterator[tuple[int, Any]]:
    """Each value, after the line that it starts on. A value may take several lines."""
    text = _Text(file)
    while text.peek():
        if not text.takes("["):
            yield text.value()
        elif not text.takes("]"):
            yield text.value()
            while text.takes(","):
                yield text.value()
            if not text.takes("]"):
                found = repr(text.peek()) if text.peek() else "the end of the file"
                raise InvalidInput(f"line {text.line}: the JSON array needs ',' or ']' here, not {found}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(key for key in keys if keys.count(key) > 1)!r:.80} is there twice")
    return value


_decode = json.JSONDecoder(object_pairs_hook=_object).raw_decode


class _Text:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is no space, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._go_to(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def takes(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        line = self.line
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # No token spans lines, so more text can mend only a fault on the last line that was read.
                if self._text.find("\n", error.pos) >= 0 or not self._read_more():
                    raise self._not_json(error) from None
            except (ValueError, RecursionError) as error:
                raise InvalidInput(f"line {line}: {error}") from None
            else:
                self._go_to(end)
                return line, value

    def _not_json(self, error: json.JSONDecodeError) -> InvalidInput:
        line = self.line + self._text.count("\n", self._at, error.pos)
        near = self._text[error.pos : error.pos + 30].partition("\n")[0]
        where = f"at {near!r}" if near else "at the end of the line"
        where += f" on line {line}" if near and line != self.line else ""
        return InvalidInput(f"line {self.line}: not valid JSON: {error.msg.removesuffix(' at')} {where}")

    def _go_to(self, at: int) -> None:
        self.line += self._text.count("\n", self._at, at)
        self._at = at

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        more = self._file.read(max(CHUNK, held)) if held < _LARGEST_VALUE else ""
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
