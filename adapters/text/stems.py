"""The stems of a word in a spaced script other than Latin. Its script decides how it is stemmed.

A word may have several, as nothing tells a particle from a first letter, or one language from another.
"""

import re
import threading
import unicodedata
from collections.abc import Callable
from functools import cache, partial

import Stemmer

from longhold.adapters.forks import no_fork

_LONGEST_WORD = 40
_LONGEST_ENDING = 4  # in letters, where no stemmer knows the endings

_ARTICLE = "ال"
_ARABIC_LETTERS = str.maketrans("یىکٱ", "ييكا")
# "And", "so", "with", "like" and "for" are written as part of the next word, and so is "the".
_ARABIC_DEFINITE = re.compile("[وف]?(?:[بك]?ال|لل)(?=..)")
_ARABIC_PARTICLES = re.compile("[وف]?[بكل]?")
_HEBREW_LETTERS = str.maketrans("ךםןףץ", "כמנפצ")
_HEBREW_PARTICLES = re.compile("ו?(?:כ?ש)?[בכלמ]?ה?")  # noqa: RUF001
_HEBREW_ENDING = re.compile("(?<=...)(?:ימ|ות|ה)$")
_RUSSIAN_LETTERS = str.maketrans("\u0456\u0454", "\u0438\u0435")  # so that Ukrainian endings are cut too
_AMHARIC_PARTICLE = re.compile("^(?:የ|በ|ለ|ከ|ስለ|እንደ)(?=..)")
_TIBETAN_PARTICLE = re.compile("(?<=.)(?:འི|འོ|འམ|འང)$")

_stemming = threading.Lock()


def stems(word: str) -> list[str]:
    """At least one, and none twice. The word is in lower case, without accents."""
    if len(word) > _LONGEST_WORD:
        return [word]
    script = unicodedata.name(word[0], "").partition(" ")[0]
    return list(dict.fromkeys(_BY_SCRIPT.get(script, _beginnings)(word)))


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)


def _stem(language: str, word: str) -> str:
    with no_fork, _stemming:
        stem: str = _stemmer(language).stemWord(word)
    return stem if len(stem) > 1 else word


def _shortest_stem(language: str, word: str) -> list[str]:
    """One pass of these stemmers often leaves two forms of a word apart, where more bring them together."""
    while len(stem := _stem(language, word)) < len(word):
        word = stem
    return [stem]


def _without_particles(particles: re.Pattern[str], word: str) -> list[str]:
    """The word, and each rest of three letters or more that follows particles."""
    return [word, *(word[at:] for at in range(1, len(word) - 2) if particles.fullmatch(word, 0, at))]


def _arabic(written: str) -> list[str]:
    word = written.translate(_ARABIC_LETTERS)
    definite = _ARABIC_DEFINITE.match(word)
    readings = [word[definite.end() :]] if definite else _without_particles(_ARABIC_PARTICLES, word)
    if not definite:
        readings.append(_stem("persian", word).translate(_ARABIC_LETTERS))
    # After an article, the stemmer takes no first letter for a particle. Without one, it knows more endings.
    return [*(_stem("arabic", _ARTICLE + each) for each in readings), _stem("arabic", word)]


def _hebrew(written: str) -> list[str]:
    word = written.translate(_HEBREW_LETTERS)
    readings = _without_particles(_HEBREW_PARTICLES, word)
    if word[-3:-2] == "ה" and _HEBREW_PARTICLES.fullmatch(word[:-2]):  # "the" and a noun of two letters
        readings.append(word[-2:])
    return [_HEBREW_ENDING.sub("", each) for each in readings]


def _ethiopic(word: str) -> list[str]:
    """An ending changes the vowel of the syllable before it. Each consonant has a row of eight syllables."""
    readings = (word, _AMHARIC_PARTICLE.sub("", word))
    return [stem[:-1] + chr(ord(stem[-1]) & ~7) for each in readings for stem in _beginnings(each)]


def _beginnings(word: str) -> list[str]:
    """The word less each ending that it may have. Two forms of a word then share some of these."""
    ends = [at + 1 for at, character in enumerate(word) if character.isalpha()]
    return [word, *(word[:end] for end in ends[1:][-_LONGEST_ENDING - 1 :])]


_BY_SCRIPT: dict[str, Callable[[str], list[str]]] = {
    "ARABIC": _arabic,
    "ARMENIAN": lambda word: _shortest_stem("armenian", word.removesuffix("ը") or word),  # "the"
    "CYRILLIC": lambda word: _shortest_stem("russian", word.translate(_RUSSIAN_LETTERS)),
    "DEVANAGARI": lambda word: [_stem("hindi", word), _stem("hindi", _stem("nepali", word))],
    "ETHIOPIC": _ethiopic,
    "GREEK": partial(_shortest_stem, "greek"),
    "HEBREW": _hebrew,
    "TAMIL": lambda word: [_stem("tamil", word)],
    "TIBETAN": lambda word: [_TIBETAN_PARTICLE.sub("", word)],
}
