"""Reads what a query for a prompt is about. The cues are English."""

import re
from collections.abc import Sequence

from longhold.adapters.text.english import COURTESIES, STOP_WORDS
from longhold.adapters.text.keywords import keywords
from longhold.domain.query.date_mentions import find_mentions

_LOOKS_BACK = 2  # messages before the last
_EARLIER_CHARACTERS = 240  # of each of those
_TALK = """
    talk discuss chat say mention speak spoke conversation session happen go cover work topic thing anything
    everything something recap summarise summarize summary catch give show list decide ask note memory new
    earlier last time stuff let
"""
_FILLERS = frozenset(keywords(" ".join((_TALK, COURTESIES, *STOP_WORDS))))
_REFERS_BACK = re.compile(
    r"\b(?:he|she|it|they|him|her|them|his|hers|its|their|that|those|these|this|there|one|ones|else|same)\b"
    r"|^\W*(?:and|but|so|also|what about|how about)\b",
    re.IGNORECASE,
)
_PAST = re.compile(
    r"\b(?:used? to|before|previous(?:ly)?|former(?:ly)?|originally|earlier|in the past|at first|history|ever"
    r"|back then|ago|(?:my|our|the|his|her|their) old|changed?|did|was|were)\b",
    re.IGNORECASE,
)
_RECAP = re.compile(
    r"\b(?:talk|discuss|chat|sp[eo]a?k|conversation|session|recap|catch me|work|remember|memor|know about)",
    re.IGNORECASE,
)
_SHARED = re.compile(r"\b(?:we|us|our|me|remember|recap|memor(?:y|ies)|last|earlier)\b", re.IGNORECASE)


def topic_terms(text: str) -> list[bytes]:
    """Its terms but for dates and the words of asking. "What did we discuss yesterday?" has none."""
    terms = keywords(re.sub(r"[\ue000-\uf8ff]", " ", find_mentions(text)[0]))
    return [term for term in terms if term not in _FILLERS]


def asks_for_a_recap(text: str) -> bool:
    """As "what did we talk about?" and "what do you know about me?" do, which name no topic."""
    return bool(_RECAP.search(text) and _SHARED.search(text)) and not topic_terms(text)


def asks_for_the_past(text: str) -> bool:
    return _PAST.search(text) is not None


def readings(turns: Sequence[str]) -> list[str]:
    """What to search for after these turns. The last may only make sense with those before it."""
    *earlier, last = turns
    if not earlier or _stands_alone(last):
        return [last]
    half = _EARLIER_CHARACTERS // 2
    before = [
        turn if len(turn) <= _EARLIER_CHARACTERS else f"{turn[:half]} {turn[-half:]}"
        for turn in earlier[-_LOOKS_BACK:]
    ]
    joined = " ".join((*before, last))
    return [joined, last] if topic_terms(last) else [joined]


def _stands_alone(text: str) -> bool:
    """It has a topic of its own, or asks what was said or what happened on some day."""
    undated, dates = find_mentions(text)
    if _REFERS_BACK.search(undated):
        return False
    if terms := topic_terms(text):
        return len(terms) > 1
    return asks_for_a_recap(text) or (bool(dates) and "what" in undated)
