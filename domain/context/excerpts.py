"""Cuts a long memory down to the whole sentences around its match."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from longhold.domain.model.memory import Memory
from longhold.domain.model.passages import passage_at
from longhold.domain.ragged import Array
from longhold.domain.ranking.features import QUESTION_MARKS

SHORTEST = 200  # bytes
_LONGEST_SENTENCE = 400  # characters. One with no end in sight is cut after a word
_MOST_HITS = 16  # a word that a text has more often tells no part of it from another
_NEAREST = 0.5  # what the nearest passage counts, where all of the query's words count 1
# The mark comes before what must not precede it ("Mr.", a list's "1."), since that is many times faster.
_END = re.compile(
    r"[.!?\n\u3002\uff01\uff1f\u0964]"
    r"(?:(?<=[.!?])(?<!\n\d.)(?<!\b[A-Z][rs].)[\"')]?\s+|(?<=\n)\s*|(?<![.!?\n]))"
)
_SPACE = re.compile(r"\s+")


class _Place(NamedTuple):
    """A stretch of a text that has some of the query's words."""

    at: int
    share: float  # of those that the whole text has, by how telling they are
    words: int


def excerpt(memory: Memory, words: Sequence[str], vector: Array | None, size: int = SHORTEST) -> str:
    """At least `size` bytes. `words` are how the query's words begin, in lower case."""
    text = memory.text
    if len(text) <= size // 4 or len(text.encode()) <= size * 3 // 2:
        return text
    places = _places(text, words)
    best, _, count = max(places, key=itemgetter(1), default=(0, 0, 0))
    # Finding the passage behind a vector is slow, so a short excerpt goes by two words where it can.
    if (
        vector is None
        or memory.vectors is None
        or len(memory.vectors) == 1
        or (size <= SHORTEST and count > 1)
    ):
        return _around(text, best, best, size)
    passage = passage_at(text, int((memory.vectors @ vector).argmax()), len(memory.vectors))
    end = (start := text.find(passage)) + len(passage)
    places.append(_Place(start, 0, 0))
    best = max(places, key=lambda place: place.share + _NEAREST * (start <= place.at < end)).at
    if start <= best < end and len(passage.encode()) <= size:
        return _around(text, start, end - 1, size)
    return _around(text, best, best, size)


def last_question(text: str) -> str:
    """The end of a turn that a reply answers."""
    if len(text.encode()) <= SHORTEST * 3 // 2:
        return text
    mark = max(map(text.rfind, QUESTION_MARKS)) % len(text)
    return _around(text, mark, mark, SHORTEST)


def _places(text: str, words: Sequence[str]) -> list[_Place]:
    """One for each time that the text has one of the words."""
    lower, hits = text.lower(), []
    if len(lower) != len(text):  # a few letters grow, and would shift the offsets
        lower = "".join(letter.lower()[0] for letter in text)
    for word in words:
        if 0 < (count := lower.count(word)) <= _MOST_HITS:
            at = -1
            for _ in range(count):
                at = lower.find(word, at + 1)
                if not (at and word.isascii() and lower[at - 1].isalpha()):
                    hits.append((at, word, count**-0.5))
    hits.sort()
    total = sum({word: worth for _, word, worth in hits}.values())
    places = []
    for first, (at, _, _) in enumerate(hits):
        close = {
            word: worth for _, word, worth in hits[first : bisect_right(hits, (at + SHORTEST // 2,), first)]
        }
        places.append(_Place(at, sum(close.values()) / total, len(close)))
    return places


def _around(text: str, first: int, last: int, size: int) -> str:
    """The sentences from one offset to another, and then those after and before, in turn."""
    start, end, forward = _start_before(text, first), _end_after(text, last), True
    while len(" ".join(text[start:end].split()).encode()) < size and (start or end < len(text)):
        if end < len(text) and (forward or not start):
            end = _end_after(text, end)
        else:
            start = _start_before(text, start - 1)
        forward = not forward
    return f"{'… ' if start else ''}{text[start:end].strip()}{' …' if text[end : end + 80].strip() else ''}"


def _end_after(text: str, at: int) -> int:
    limit = at + _LONGEST_SENTENCE
    stop = _END.search(text, at, limit) or _SPACE.search(text, limit, limit + 40)
    return stop.end() if stop else min(limit, len(text))


def _start_before(text: str, at: int) -> int:
    limit = max(at - _LONGEST_SENTENCE, 0)
    ends = [stop.end() for stop in _END.finditer(text, limit, at + 1) if stop.end() <= at]
    if ends or not limit:
        return ends[-1] if ends else 0
    space = _SPACE.search(text, at - SHORTEST // 2, at)
    return space.end() if space else at - SHORTEST // 2
