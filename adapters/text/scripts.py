"""Cuts text that is not ASCII into words and symbols, by what Unicode knows of its characters."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import regex

from longhold.adapters.text.stems import stems

_IDEOGRAPH = r"\p{Han}\u3005-\u3007"
# Thai, Lao, Myanmar, Khmer and their kin, and kana. One character of these is only a sound.
_SOUND = r"[\p{Line_Break=SA}\p{Hiragana}\p{Katakana}\u30fc\p{Javanese}\p{Balinese}&&\p{L}]"
# Korean has spaces, but its words carry their particles.
_UNSPACED = rf"[[{_IDEOGRAPH}\p{{Hangul}}\p{{Yi}}{_SOUND}]&&[\p{{L}}\p{{Nl}}]]"
# What identifiers are made of. Greek letters are among them, as in "5µs".
_LATIN = rf"[[\p{{Latin}}\p{{Greek}}\p{{Common}}\p{{N}}&&[\p{{L}}\p{{N}}_]]--{_UNSPACED}]"
_OTHER = rf"[\p{{L}}--{_UNSPACED}--{_LATIN}]"
_GREEK = r"[\p{Greek}&&\p{L}]"

_WORD = regex.compile(
    rf"({_UNSPACED}[{_UNSPACED}\p{{M}}]*|{_OTHER}[{_OTHER}\p{{M}}]*|{_GREEK}++(?!{_LATIN}))"
    rf"|([A-Za-z](?:\+\+|#)(?!{_LATIN})|{_LATIN}[{_LATIN}\p{{M}}]*)",
    regex.V1,
)
_IS_UNSPACED = regex.compile(_UNSPACED, regex.V1)
_IS_SOUND = regex.compile(rf"{_SOUND}\p{{M}}*", regex.V1)
_CHARACTER = regex.compile(r".\p{M}*")
# Accents, vowel points, dots that writers often omit, and invisible characters. Other marks tell words apart.
_OPTIONAL = regex.compile(
    r"[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\u093c\u0a3c"
    r"\u00ad\u200c\u200d\u2060\u20e3\p{Variation_Selector}]"
)
_DIGIT = regex.compile(r"[\d--0-9]", regex.V1)

# Lines that draw tables say nothing, and nor does the mark of a lost character.
_SIGN = r"[\p{So}\p{Sc}\p{Sm}\p{Extended_Pictographic}§--[\p{ASCII}\u2500-\u259f\ufffc\ufffd]]"
# Flags come first, as `\X` takes quadratic time over a row of them.
_SYMBOL = regex.compile(rf"\p{{Regional_Indicator}}{{1,2}}|(?={_SIGN}|[0-9#*]\ufe0f?\u20e3)\X", regex.V1)
_STYLE = regex.compile(r"[\p{Emoji_Modifier}\p{Variation_Selector}\u200c]")
_JOINER = "\u200d"


def folded(chunk: str) -> str:
    """Without accents and the like, and with ASCII's digits and apostrophe."""
    chunk = unicodedata.normalize("NFC", _OPTIONAL.sub("", unicodedata.normalize("NFKD", chunk)))
    return _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], "")), chunk).replace("\u02bc", "'")


def runs(chunk: str) -> list[tuple[str, str]]:
    """Each word, as the second of a pair if it is of Latin letters and digits, and otherwise as the first."""
    return _WORD.findall(chunk)


def forms(run: str) -> list[str]:
    """What a run of one script is found by: its stems or, with no spaces, its characters and their pairs."""
    if not _IS_UNSPACED.match(run):
        return stems(run.casefold())
    characters = _CHARACTER.findall(run)
    return [*characters, *map("".join, pairwise(characters))]


def symbols(chunk: str) -> Iterator[str]:
    """Emoji and signs, whatever their skin tone or style. A joined emoji comes whole and in parts."""
    for symbol in _SYMBOL.findall(chunk):
        parts = [_plain(part) for part in _STYLE.sub("", symbol).split(_JOINER) if part]
        if len(parts) > 1:
            yield "".join(parts)
        yield from parts


def is_sound(word: str) -> bool:
    return _IS_SOUND.fullmatch(word) is not None


def _plain(symbol: str) -> str:
    """A wide yen sign is a yen sign, but the trade mark sign is not the letters that it is drawn with."""
    plain = unicodedata.normalize("NFKC", symbol)
    return plain if _SYMBOL.fullmatch(plain) else symbol
