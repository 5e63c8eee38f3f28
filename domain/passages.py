"""Cuts a long text into passages, because one vector cannot stand for many facts."""

import re

# Sizes are bytes of UTF-8. A token is at least one byte, so a window of 512 tokens holds any passage.
WHOLE = 500
PASSAGE = 400
OVERLAP = 140

# Where to cut, best first: after a sentence or a line, after a word, between two characters.
_BREAKS = (
    re.compile("[.!?][\"')]?\\s|\n|\u3002|\uff01|\uff1f|\u0964".encode()),
    re.compile(rb"\s"),
    re.compile(rb"(?=[^\x80-\xbf])"),
)


def passages(text: str) -> list[str]:
    """The text itself if it is short. Otherwise overlapping pieces that cover it, in order."""
    data = text.encode()
    if len(data) <= WHOLE:
        return [text]
    pieces = []
    start = 0
    while len(data) - start > PASSAGE:
        end = _breaks(data, start + PASSAGE * 2 // 3, start + PASSAGE)[-1]
        pieces.append(data[start:end])
        start = _breaks(data, end - OVERLAP, end - OVERLAP // 4)[0]
    pieces.append(data[start:])
    return [piece.decode() for piece in pieces if piece.strip()] or [text[:1]]


def _breaks(data: bytes, first: int, last: int) -> list[int]:
    """The places of the best kind that there is between two offsets."""
    places = ([match.end() for match in kind.finditer(data, first, last)] for kind in _BREAKS)
    return next(filter(None, places))
