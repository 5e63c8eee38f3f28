"""Streams the values of JSON Lines or of a JSON array. The standard library parses each."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

from longhold.domain.errors import InvalidInput

IsList = Callable[[str, Iterable[str]], bool]  # of a key, and the keys before it
CHUNK = 1 << 20
_LARGEST_VALUE = 128 << 20  # characters: more than the longest memory with its vectors
_SPACE = re.compile(r"\s*")


def json_values(file: TextIO, is_list: IsList | None = None) -> Iterator[tuple[int, Any]]:
    """Each value, after the line that it starts on. A value may take several lines.

    A file may be one large object, such as `{"results": [a, b]}`. If `is_list` accepts the key, that comes
    in pieces: `{"results": [a]}`, and then `{"results": [b]}`.
    """
    text = _Text(file)
    if is_list and text.peek() == "{" and text.is_long():
        yield from _pieces(text, is_list)
    while text.peek():
        if text.takes("["):
            for _ in text.items("]"):
                yield text.value()
        else:
            yield text.value()


def _pieces(text: _Text, is_list: IsList) -> Iterator[tuple[int, Any]]:
    start, others, is_split = text.line, dict[str, Any](), False
    text.takes("{")
    for _ in text.items("}"):
        line, key = text.value()
        if not isinstance(key, str) or not text.takes(":"):
            raise InvalidInput(f"line {line}: not valid JSON: a key in quotes and ':' must come here")
        if is_list(key, others) and text.takes("["):
            is_split = True
            for _ in text.items("]"):
                line, item = text.value()
                yield line, {key: [item]}
        else:
            others[key] = text.value()[1]
    if not is_split:
        yield start, others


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

    def items(self, end: str) -> Iterator[None]:
        """Stops at each item of the array or object that was just opened, for the caller to take it."""
        if self.takes(end):
            return
        yield
        while self.takes(","):
            yield
        if not self.takes(end):
            found = repr(self.peek()) if self.peek() else "the end of the file"
            raise InvalidInput(f"line {self.line}: the JSON needs ',' or '{end}' here, not {found}")

    def is_long(self) -> bool:
        """Whether the next value goes on past a whole chunk."""
        try:
            _decode(self._text, self._at)
        except ValueError, RecursionError:
            return len(self._text) >= CHUNK
        return False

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
                if type(value) in (int, float) and end + 2 >= len(self._text) and self._read_more():
                    continue  # the chunk may have ended inside the number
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
