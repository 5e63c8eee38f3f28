"""Cuts a long text into passages, because one vector cannot stand for many facts.

It is cut twice. Overlapping windows hold what takes several sentences to say. Single sentences hold the
fact that is mentioned in passing, which a window's vector drowns.
"""

import re
from collections.abc import Iterator

# Sizes are bytes of UTF-8. A token is at least one byte, so a model of 512 tokens sees all of any passage.
WINDOW = 500
OVERLAP = 120
SHORTEST_SENTENCE = 16
SENTENCE_RANGE = 200  # one that is this much longer than the shortest is cut
MAX_SENTENCES = 4096  # in a text that has more, they go in groups

# Where to cut, best first: after a sentence or a line, after a word, between two characters.
_SENTENCE_END = re.compile("[.!?][\"')]?\\s|\n|\u3002|\uff01|\uff1f|\u0964".encode())
_BREAKS = (_SENTENCE_END, re.compile(rb"\s"), re.compile(rb"(?=[^\x80-\xbf])"))


def passages(text: str) -> list[str]:
    """The text itself if it is short. Otherwise its distinct windows and sentences: 8,200 at most a MiB."""
    data = text.encode()
    if len(data) <= WINDOW:
        return [text]
    pieces = dict.fromkeys(piece.decode().strip() for piece in (*_windows(data), *_sentences(data)))
    return [piece for piece in pieces if piece] or [""]


def _windows(data: bytes) -> Iterator[bytes]:
    start = 0
    while len(data) - start > WINDOW:
        end = _breaks(data, start + WINDOW - OVERLAP, start + WINDOW)[-1]
        yield data[start:end]
        start = _breaks(data, end - OVERLAP, end - OVERLAP // 4)[0]
    yield data[start:]


def _sentences(data: bytes) -> Iterator[bytes]:
    shortest = min(max(SHORTEST_SENTENCE, len(data) // MAX_SENTENCES), WINDOW - SENTENCE_RANGE)
    start = 0
    while start < len(data):
        end = start + shortest + SENTENCE_RANGE
        if stop := _SENTENCE_END.search(data, start + shortest, end):
            end = stop.end()
        elif end < len(data):
            end = _breaks(data, end - SENTENCE_RANGE // 2, end)[-1]
        yield data[start:end]
        start = end


def _breaks(data: bytes, first: int, last: int) -> list[int]:
    """The places of the best kind that there is between two offsets."""
    places = ([match.end() for match in kind.finditer(data, first, last)] for kind in _BREAKS)
    return next(filter(None, places))
