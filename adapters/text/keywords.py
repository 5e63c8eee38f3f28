"""Turns text into the terms of keyword search. No character has a special meaning in a query."""

import hashlib
import re
import threading
from collections.abc import Iterator

import Stemmer

from longhold.adapters.forks import no_fork
from longhold.adapters.text.english import BASE_FORMS, STOP_WORDS

VERSION = 2  # an index must be rebuilt when the terms of a text change
MAX_TERM_BYTES = 64

_CACHED_CHUNKS = 100_000
_CACHED_CHUNK_LENGTH = 32

_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_CLITIC = re.compile(r"(?:\b(?:ca|wo))?n['\u2019]t\b|(?<=\w)['\u2019](?:s|d|m|re|ve|ll)\b", re.IGNORECASE)
# French and Italian articles, and Turkish endings, which an apostrophe joins to the word that matters.
_JOINED = re.compile(
    r"^(?:[cdjlmnst]|[CDJL](?=.[^A-Z])|[Qq]u|[Uu]n|(?:[Dd][ae]|[Nn]e|[Ss]u|[Aa])ll)['\u2019]"
    r"(?=(?i:[aeiouyhàâèéêìîòôùœ])\w)"
    r"|(?<=\w\w)['\u2019](?:n?[dt][ae]n?|[yn]?[ae\u0131iuü]|n?[\u0131iuü]n|y?l[ae])(?=\W*$)"
)
_ESCAPE = re.compile(r"\\(?:[nrt]|u00[01][0-9a-f])")
_ASCII_WORD = re.compile(r"(\b[A-Za-z](?:\+\+|#)(?!\w)|\w+)")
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
            for word in _words(_JOINED.sub("", chunk))
            if not _is_weak(word) or (is_name and len(word) > 1 and word.isascii())
        ]
        starts_sentence = chunk[-1] in ".?!:"
    return list(dict.fromkeys(telling or keywords(text)))


class _ChunkTerms(dict[str, tuple[bytes, ...]]):
    """The terms of what stands between two spaces. A bounded cache, so a known word costs one look-up."""

    def __missing__(self, chunk: str) -> tuple[bytes, ...]:
        terms = tuple(map(_term, _words(chunk)))
        if "\\" in chunk:  # "a\nb" may be two lines in JSON, or a path
            known = set(terms)
            terms += tuple(term for term in map(_term, _words(_ESCAPE.sub(" ", chunk))) if term not in known)
        if len(chunk) <= _CACHED_CHUNK_LENGTH:
            if len(self) >= _CACHED_CHUNKS:
                self.clear()
            self[chunk] = terms
        return terms


_chunk_terms = _ChunkTerms()


def _words(chunk: str) -> list[str]:
    """Folded words. An identifier or a version comes whole and in parts."""
    if not chunk.isascii():
        return list(_words_of_any_script(chunk))
    if chunk.isalpha() and chunk[1:].islower():
        return [chunk.lower()]
    words = _DOTTED_NUMBER.findall(chunk)
    for word in _ASCII_WORD.findall(_CLITIC.sub("", chunk)):
        words += _whole_and_parts(word)
    return words


def _words_of_any_script(chunk: str) -> Iterator[str]:
    from longhold.adapters.text import scripts  # slow to import, and ASCII needs none of it

    text = scripts.folded(chunk)
    yield from _DOTTED_NUMBER.findall(text)
    for other, latin in scripts.runs(_CLITIC.sub("", text)):
        yield from scripts.forms(other) if other else _whole_and_parts(latin)
    yield from scripts.symbols(chunk)


def _whole_and_parts(word: str) -> list[str]:
    parts = [part.casefold().translate(_PLAIN_LETTERS) for part in _PART_BOUNDARY.split(word) if part]
    return ["".join(parts), *parts] if len(parts) > 1 else parts


def _term(word: str) -> bytes:
    term = BASE_FORMS.get(word, word).encode()
    if len(term) > MAX_TERM_BYTES:
        return hashlib.sha256(term).hexdigest().encode()
    if not word.isascii():
        return term
    with no_fork, _stemming:
        stem: bytes = _stemmer.stemWord(term)
    return stem


def _is_weak(word: str) -> bool:
    """A stop word, or one character of a script in which that is only a sound."""
    if word.isascii():
        return word in STOP_WORDS
    from longhold.adapters.text import scripts

    return scripts.is_sound(word)
