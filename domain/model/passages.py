"""Cuts a long text into passages, because one vector cannot stand for many facts.

Windows of whole sentences cover the text. A window's vector drowns a fact that is mentioned in passing, so
the asides, those sentences whose words the rest of the text uses least, are passages too.

A stored vector is tied to its passage only by its place, so this cut is part of the format.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

# Sizes are bytes of UTF-8. A token is at least one byte, so a model of 512 tokens sees all of any passage.
WINDOW = 500
OVERLAP = 120  # where a window has to end inside a sentence
BYTES_AN_ASIDE = 1200
FEWEST_ASIDES = 2
SHORTEST_SENTENCE = 16
SENTENCE_RANGE = 200  # one that is this much longer than the shortest is cut

# Where to cut, best first: after a sentence or a line, after a word, between two characters.
_SENTENCE_END = re.compile("[.!?][\"')]?\\s|\n|\u3002|\uff01|\uff1f|\u0964".encode())
_BREAKS = (_SENTENCE_END, re.compile(rb"\s"), re.compile(rb"(?=[^\x80-\xbf])"))
# An ideograph, or the start of a word that is long enough to say something.
_STEM = re.compile(r"[\u3400-\u9fff]|\b[^\W\u3400-\u9fff]{4,5}")


def passages(text: str) -> list[str]:
    """The text itself if it is short. Otherwise its distinct windows, and then its asides."""
    data = text.encode()
    if len(data) <= WINDOW:
        return [text]
    return _distinct((*_windows(data), *_asides(data)))


def passages_behind(text: str, vectors: int) -> tuple[list[str], bool]:
    """The passages of a stored text, and whether its vectors are one for each."""
    found = passages(text)
    if 1 < vectors != len(found) and len(older := _passages_of_format_1(text)) == vectors:
        return older, True
    return found, len(found) == vectors


def passage_at(text: str, place: int, vectors: int) -> str:
    """The passage behind one of a stored text's vectors. A window is found without the costly asides."""
    data = text.encode()
    found = _distinct(_windows(data))
    if place < len(found) <= vectors <= len(found) + max(len(data) // BYTES_AN_ASIDE, FEWEST_ASIDES):
        return found[place]
    found, has_vectors = passages_behind(text, vectors)
    return found[place] if has_vectors else ""


def _passages_of_format_1(text: str) -> list[str]:
    """Windows that always overlap, and every sentence: in groups, if there are over 4,096."""
    data = text.encode()
    shortest = min(max(SHORTEST_SENTENCE, len(data) // 4096), WINDOW - SENTENCE_RANGE)
    return _distinct((*_windows(data, always_overlap=True), *_sentences(data, shortest)))


def _distinct(pieces: Iterable[bytes]) -> list[str]:
    return list(filter(None, dict.fromkeys(piece.decode().strip() for piece in pieces))) or [""]


def _windows(data: bytes, always_overlap: bool = False) -> Iterator[bytes]:
    start = 0
    while len(data) - start > WINDOW:
        stops = [] if always_overlap else _ends(_SENTENCE_END, data, start + WINDOW // 2, start + WINDOW)
        end = (stops or _breaks(data, start + WINDOW - OVERLAP, start + WINDOW))[-1]
        yield data[start:end]
        start = end if stops else _breaks(data, end - OVERLAP, end - OVERLAP // 4)[0]
    yield data[start:]


def _asides(data: bytes) -> list[bytes]:
    stems = {
        sentence: list(dict.fromkeys(_STEM.findall(sentence.decode().lower())))
        for sentence in _sentences(data, SHORTEST_SENTENCE)
    }
    uses = Counter(stem for own in stems.values() for stem in own)

    def rarity(sentence: bytes) -> float:
        """Whole numbers add up alike in every version of Python."""
        return sum(1000 // uses[stem] for stem in stems[sentence]) / (len(stems[sentence]) + 0.5)

    return sorted(stems, key=rarity, reverse=True)[: max(len(data) // BYTES_AN_ASIDE, FEWEST_ASIDES)]


def _sentences(data: bytes, shortest: int) -> Iterator[bytes]:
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
    return next(filter(None, (_ends(kind, data, first, last) for kind in _BREAKS)))


def _ends(pattern: re.Pattern[bytes], data: bytes, first: int, last: int) -> list[int]:
    return [match.end() for match in pattern.finditer(data, first, last)]
