"""Turns text into the terms of keyword search. No character has a special meaning in a query."""

import hashlib
import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import Stemmer

from longhold.adapters.english import BASE_FORMS, STOP_WORDS

VERSION = 1  # an index must be rebuilt when the terms of a text change
MAX_TERM_BYTES = 64

_CACHED_CHUNKS = 100_000
_CACHED_CHUNK_LENGTH = 32

_IDEOGRAPHS = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Myanmar, Khmer, kana, and Hangul, whose words carry their particles. Without digits or stops.
_SYLLABLES = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecf\u1000-\u103f\u1780-\u17d3\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\uac00-\ud7a3"
)
_UNSPACED = _IDEOGRAPHS + _SYLLABLES
# Accents, Hebrew and Arabic vowel points, and invisible characters. Other marks tell words apart.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
    "\u00ad\u200c\u200d\u2060\ufe00-\ufe0f]"
)
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_CLITIC = re.compile(r"(?:\b(?:ca|wo))?n['\u2019]t\b|(?<=\w)['\u2019](?:s|d|m|re|ve|ll)\b", re.IGNORECASE)
_ASCII_WORD = re.compile(r"()(\b[A-Za-z](?:\+\+|#)(?!\w)|\w+)")
_DOTTED_NUMBER = re.compile(r"(?<![0-9])[0-9]+(?:\.[0-9]+)+")
_PART_BOUNDARY = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)")

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def keywords(text: str) -> list[bytes]:
    """The terms to index, with repeats. Stop words are among them, for queries that have nothing else."""
    terms: list[bytes] = []
    for chunk in text.split():
        terms += _chunk_terms[chunk]
    return terms


def query_keywords(text: str) -> list[bytes]:
    """The distinct terms to look for. Stop words are left out, unless there are no others."""
    telling = []
    starts_sentence = True
    for chunk in text.split():
        # "Will", "May" and "US" are names.
        is_name = chunk[:2].isupper() if starts_sentence else chunk[0].isupper()
        telling += [
            _term(word)
            for word in _words(chunk)
            if not _is_weak(word) or (is_name and len(word) > 1 and word.isascii())
        ]
        starts_sentence = chunk[-1] in ".?!:"
    return list(dict.fromkeys(telling or keywords(text)))


class _ChunkTerms(dict[str, tuple[bytes, ...]]):
    """The terms of what stands between two spaces. A bounded cache, so a known word costs one look-up."""

    def __missing__(self, chunk: str) -> tuple[bytes, ...]:
        terms = tuple(map(_term, _words(chunk)))
        if len(chunk) <= _CACHED_CHUNK_LENGTH:
            if len(self) >= _CACHED_CHUNKS:
                self.clear()
            self[chunk] = terms
        return terms


_chunk_terms = _ChunkTerms()


def _words(chunk: str) -> Iterator[str]:
    """Folded words: an identifier or a version whole and in parts, an unspaced script by ones and twos."""
    if chunk.isascii():
        if chunk.isalpha() and chunk[1:].islower():
            yield chunk.lower()
            return
        pattern = _ASCII_WORD
    else:
        chunk = unicodedata.normalize("NFC", _OPTIONAL.sub("", unicodedata.normalize("NFKD", chunk)))
        pattern = _any_word()
    yield from _DOTTED_NUMBER.findall(chunk)
    for unspaced, word in pattern.findall(_CLITIC.sub("", chunk)):
        if unspaced:
            characters = _character().findall(unspaced)
            yield from characters
            yield from map("".join, pairwise(characters))
        else:
            parts = [part.casefold().translate(_PLAIN_LETTERS) for part in _PART_BOUNDARY.split(word) if part]
            if len(parts) > 1:
                yield "".join(parts)
            yield from parts


def _term(word: str) -> bytes:
    term = BASE_FORMS.get(word, word).encode()
    if len(term) > MAX_TERM_BYTES:
        return hashlib.sha256(term).hexdigest().encode()
    if not word.isascii():
        return term
    with _stemming:
        stem: bytes = _stemmer.stemWord(term)
    return stem


def _is_weak(word: str) -> bool:
    """A stop word, or one character of a script in which that is only a sound."""
    return word in STOP_WORDS or (not word.isascii() and _syllable().fullmatch(word) is not None)


@cache
def _marks() -> str:
    """The combining marks, which `\\w` leaves out though they are the vowels of many scripts."""
    return "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c)[0] == "M")


@cache
def _any_word() -> re.Pattern[str]:
    spaced = rf"[^\W{_UNSPACED}]"
    return re.compile(
        rf"([{_UNSPACED}][{_UNSPACED}{_marks()}]*)"
        rf"|([A-Za-z](?:\+\+|#)(?!{spaced})|{spaced}(?:{spaced}|[{_marks()}])*)"
    )


@cache
def _character() -> re.Pattern[str]:
    return re.compile(f".[{_marks()}]*")


@cache
def _syllable() -> re.Pattern[str]:
    return re.compile(f"(?![\uac00-\ud7a3])[{_SYLLABLES}][{_marks()}]*")
