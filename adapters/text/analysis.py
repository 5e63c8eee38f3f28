"""Reads a memory's text for the index, and a question for recall. The cues are English."""

import re
from datetime import tzinfo
from typing import NamedTuple
from zlib import crc32

import numpy as np

from longhold.adapters.text.english import COURTESIES, MATTERS
from longhold.adapters.text.keywords import keywords, query_keywords
from longhold.domain.query.dates import EARLIEST, LATEST, asks_about_now, periods
from longhold.domain.query.queries import TextQuery
from longhold.domain.ragged import Array
from longhold.domain.ranking import features

VERSION = 2  # an index must be rebuilt when the analysis of a memory changes
MAX_QUERY_TERMS = 4096

_ASSISTANTS = frozenset(("assistant", "ai", "ai assistant", "bot", "chatbot", "model", "chatgpt", "gpt"))
_SPEAKER = re.compile(r"\s{0,8}([^\W\d_][\w.'-]{0,30}(?: [A-Z][\w.'-]{0,30}){0,2})(?::\s|\uff1a)")

_MONTHS = "January February March April June July August September October November December"
_MONTH_TERMS = frozenset(keywords(f"{_MONTHS} May"))  # as a cue, "may" would mostly be the verb
_YEAR = re.compile(rb"(?:19|20)\d\d")
_CUE_WORDS = {
    features.TELLS_TIME: f"""{_MONTHS} yesterday today tonight tomorrow ago last next recently week weekend
        month year Monday Tuesday Wednesday Thursday Friday Saturday Sunday""",
    features.TELLS_CHANGE: """new now started began moved switched changed replaced joined quit stopped became
        longer anymore instead upgraded downgraded migrated renamed raised lowered increased reduced
        bought got signed promoted relocated""",
    features.TELLS_HABIT: "always never usually prefer favourite favorite rather hate dislike avoid",
    features.ABOUT_SPEAKER: "I me my we our",
}
_CUE_WORDS |= {1 << features.MATTERS_SHIFT + at: words for at, words in enumerate(MATTERS)}
_CUE_TERMS = {trait: frozenset(keywords(words)) for trait, words in _CUE_WORDS.items()}
_CUES = {
    term: sum(trait for trait, terms in _CUE_TERMS.items() if term in terms)
    for term in frozenset().union(*_CUE_TERMS.values())
}
_COURTESIES = frozenset(keywords(COURTESIES))
_PLAIN_WORD = re.compile(r"(?:^|[.?!:] )([A-Z][a-z]+)(?=[ ,])|(?<![\w.@/-])([a-z]+)(?![\w@/-]|\.\w)")
_NAME = re.compile(r" (?<=[a-z] )[A-Z][a-z]")
_PLACE = re.compile(r" (?:in|to|at|from|near) (?:the )?[A-Z][a-z]")
_DIGIT = re.compile(r"[0-9]")

_MARKS = features.QUESTION_MARKS
_AUXILIARY = r"(?:do|does|did|is|are|am|was|were|can|could|should|will|would|have|has)"
_WH = r"(?:what|where|when|which|who|whose|why|how)"
_LONGEST_BARE_QUESTION = 500
# One sentence. Without a question mark, only the order of its words tells that it asks.
_BARE_QUESTION = re.compile(
    rf"[^.!,;\n{_MARKS}]+[{_MARKS}]+"
    rf"|(?:\w+[,!] ){{0,2}}(?:{_WH}|{_AUXILIARY}|remind me|tell me)\b[^!\n{_MARKS}]*[{_MARKS}]+"
    rf"|(?:\w+,? )?(?:{_WH}(?: (?!(?:i|we|you|he|she|it|they) )\w+)? {_AUXILIARY} "
    rf"|{_WH}['\u2019]?s |(?:(?:can|could|do) you )?(?:remind me|tell me|know|remember) {_WH} )"
    rf"[^.!,:\n{_MARKS}]*",
    re.IGNORECASE,
)

_PAST = r"(?:\w\w+[^\We]ed|said|told|gave|given|wrote|written|sent|made|came|meant|taught|chose|built|put)"
_FOR_ASSISTANT = re.compile(
    rf"\b(?:(?:did|had|have|were) you|you(?:'ve|'d| had| have)? (?:\w+ly )?{_PAST}|your|assistant"
    r"|(?:the|that|those) (?:answer|reply|advice|recommendation|suggestion|tip)s?"
    r"|(?:was|were)(?: i| we)? (?:told|advised|recommended|suggested))\b"
)
_INTENTS = {
    features.FOR_TIME: re.compile(r"^\W*when\b|\b(?:how long|(?:what|which) (?:year|month|day|date))\b"),
    features.FOR_PLACE: re.compile(r"^\W*where\b|\b(?:what|which) (?:city|cities|town|countr|place|state)"),
    features.FOR_NUMBER: re.compile(r"\bhow (?:many|much|old)\b"),
}
_FOR_USER = re.compile(r"\b(?:i|my|mine|user)\b")
_FOR_OWN_PAST = re.compile(rf"\b(?:(?:did|have|had|was) (?:i|the user)|(?:i|user)(?:'ve| have)? {_PAST})\b")
_FOR_PAST = re.compile(rf"\b(?:did|was|were|had|(?:have|has) (?:i|we|you|he|she|they)|{_PAST})\b")
_FOR_ASKING = re.compile(r"\b(?:ask|asked|questions?)\b")


class Analysis(NamedTuple):
    """What the index keeps of a memory's text."""

    terms: list[bytes]
    features: int
    subject: int  # a hash of its first term: the speaker of a turn, or what a fact is about
    fingerprint: int  # the same for copies of one text, whatever their case, spacing and final punctuation


def analyse_memory(text: str, speaker: str | None) -> Analysis:
    """Without a speaker, a leading `Name:` is taken for one."""
    if (lead := _SPEAKER.match(text)) and (not speaker or speaker.casefold() == lead[1].casefold()):
        speaker, text = lead[1], text[lead.end() :]
    said = keywords(text)
    found = _cues_in(said)
    if _NAME.search(text):
        found |= features.TELLS_NAME | (features.TELLS_PLACE if _PLACE.search(text) else 0)
    if _DIGIT.search(text):
        found |= features.TELLS_NUMBER
    if _only_asks(text):
        found |= features.ASKS | features.ONLY_ASKS
    elif "?" in text or (not text.isascii() and any(mark in text for mark in _MARKS)):
        found |= features.ASKS
    if found & features.ASKS:
        found |= _telling_terms(text) << features.TERMS_SHIFT
    if speaker:
        found |= features.SPOKEN | (features.BY_ASSISTANT if speaker.casefold() in _ASSISTANTS else 0)
        said, text = keywords(speaker) + said, f"{speaker}:{text}"
    bare = " ".join(text.casefold().split()).replace(": ", ":", 1).rstrip(f" .!,;\u2026\u3002\uff01{_MARKS}")
    return Analysis(said, found, crc32(said[0]) if said else 0, crc32(bare.encode()))


def analyse_question(text: str, now: int, zone: tzinfo, vector: Array | None) -> TextQuery:
    terms, named = query_keywords(text)[:MAX_QUERY_TERMS], periods(text, now, zone)
    years = {term for term in terms if _YEAR.fullmatch(term)} if named else set()
    if years and any(start == EARLIEST or end == LATEST for start, end in named):
        # "Before 2024" does not ask for texts that say 2024.
        terms, years = [term for term in terms if term not in years | _MONTH_TERMS] or terms, set()
    date_terms = years | _MONTH_TERMS.intersection(terms) if years else set()
    plain = frozenset(keywords(" ".join(map("".join, _PLAIN_WORD.findall(text)))))
    is_plain = np.array([term in plain for term in terms], bool)
    return TextQuery(
        terms, _intents(text) | _cues_in(terms) & features.MATTERS, named, is_plain, date_terms, vector
    )


def _cues_in(terms: list[bytes]) -> int:
    found = 0
    for term in _CUES.keys() & terms:
        found |= _CUES[term]
    return found


def _telling_terms(text: str) -> int:
    """How many, up to the most that the features have room for."""
    if len(text) > _LONGEST_BARE_QUESTION:
        return 255
    words = (term for term in query_keywords(text) if term.decode(errors="ignore")[:1].isalnum())
    return min(sum(word not in _COURTESIES for word in words), 255)


def _only_asks(text: str) -> bool:
    return len(text) <= _LONGEST_BARE_QUESTION and _BARE_QUESTION.fullmatch(text.strip()) is not None


def _intents(question: str) -> int:
    lead = _SPEAKER.match(question)
    text = question[lead.end() if lead else 0 :].lower().replace("\u2019", "'")
    found = features.ANY | sum(intent for intent, cue in _INTENTS.items() if cue.search(text))
    if _FOR_ASSISTANT.search(text):
        found |= features.FOR_ASSISTANT
    elif _FOR_USER.search(text):
        found |= features.FOR_USER | (features.FOR_OWN_PAST if _FOR_OWN_PAST.search(text) else 0)
    if asks_about_now(text):
        found |= features.FOR_NOW | features.FOR_PRESENT
    elif not _FOR_PAST.search(text):
        found |= features.FOR_PRESENT
    asks = found & features.FOR_USER or text.rstrip()[-1:] in _MARKS or _only_asks(text)
    if asks and not _FOR_ASKING.search(text):
        found |= features.FOR_ANSWER
    return found
