"""Finds the periods that a question names, in English or as ISO dates. Days are those of a time zone."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from longhold.domain.query.date_mentions import (
    AFTER,
    BEFORE,
    COUNTS,
    FIRST_MARK,
    MARK,
    SINCE,
    TO,
    UNTIL,
    WEEKDAYS,
    Mention,
    find_mentions,
)
from longhold.domain.query.date_spans import Span, following, latest, recurs, spans

DAY = 86_400_000_000  # in microseconds, as all times are
# The open ends of a period. Days can be added to them within an int64.
EARLIEST = -(2**62)
LATEST = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_OPEN_ENDS = {date.min: EARLIEST, date.max: LATEST}

_WEEKDAY = "|".join(WEEKDAYS)
_NAMED_DAY = re.compile(rf"\b(?:{_WEEKDAY}),? (?:the )?(?={MARK})")
# "The week before 9 June" is a short span, where "before 9 June" is an open one.
_BESIDE = re.compile(
    rf"\b(?P<stretch>the )?(?:(?:last|first) |(?:a )?(?:few|couple of) )?"
    rf"(?:(?P<steps>\d{{1,3}}|{'|'.join(COUNTS)}) )?(?<!every )(?<!each )(?<!per )"
    rf"(?P<step>{_WEEKDAY}|weekend|day|night|morning|evening|week|month|year)(?P<plural>s)? "
    rf"(?P<side>before|prior to|after) (?:the )?(?P<mark>{MARK})",
    re.ASCII,
)
_PART = r"(?:(?:start|beginning|middle|end|spring|summer|autumn|fall|winter)(?: of)?|early|mid|late)[ -]"
# A date with the words that make it an end of a period. "After yesterday's call" is still yesterday.
_PHRASE = re.compile(
    rf"(?:\b(?:(?P<before>{BEFORE})|(?P<until>{UNTIL})|(?P<after>{AFTER})|(?P<since>{SINCE})"
    rf"|(?P<opens>between|from)|(?P<closes>and|{TO})) (?:the )?(?P<part>{_PART})?)?"
    rf"(?P<mark>{MARK})(?:(?P<owns>'s)|(?P<onwards> on(?:wards?\b|$|(?=[^\w ]))))?"
)
_LINK = re.compile(r",? (?:(?:but|and|up) )?")

# "What should I cook today?" is about what is to come, and not about what was noted today.
_AHEAD = re.compile(r"\b(?:should|shall|must|needs?|will|going to|tonight|due)\b")
_BEHIND = re.compile(r"\b(?:did|was|were|had|said|told)\b")
_NOW = re.compile(
    r"\b(?:(?<!from )(?<!just )(?<!until )(?<!before )(?<!up to )(?<!^)now(?! that| and then)|nowadays"
    r"|currently|presently|current(?= \w)(?! (?:is|was|does|did|of|in|to)\b)|these days|any ?more(?! \w)"
    r"|at (?:the moment|present)|(?:any|no) longer|latest(?<!at the latest)|newest|most recent(?:ly)?)\b"
)
_STILL = re.compile(r"\bstill\b(?! (?:life|water))")


class Period(NamedTuple):
    start: int
    end: int  # not included


class _Phrase(NamedTuple):
    """A date, and what the words around it make of it."""

    said: Mention
    role: str  # the name of a group of `_PHRASE`, or "" for the date itself
    linked: bool  # it comes straight after the phrase before it


def periods(question: str, now: int, zone: tzinfo = UTC) -> list[Period]:
    """The periods named in a question, in order of time. An open end is `EARLIEST` or `LATEST`."""
    text, mentions = find_mentions(question)
    if not mentions:
        return []
    today = (_EPOCH + now * _TICK).astimezone(zone).date()
    looks_ahead = bool(_AHEAD.search(text)) and not _BEHIND.search(text)
    named = _spans(list(_phrases(text, mentions)), today, looks_ahead)
    found = {Period(_time(start, zone), _time(end, zone)) for start, end in named}
    if looks_ahead:
        found = {it for it in found if it.end <= now or (it.end == LATEST and it.start <= now - DAY)}
    return sorted(period for period in found if period.start < period.end)


def asks_about_now(question: str) -> bool:
    """Whether a question asks, in so many words, for the present state of something."""
    text = " ".join(question.lower().split())
    return bool(_NOW.search(text) or (_STILL.search(text) and not _BEHIND.search(text)))


def _phrases(text: str, mentions: list[Mention]) -> Iterator[_Phrase]:
    def set_beside(match: re.Match[str]) -> str:
        mentions[ord(match["mark"]) - FIRST_MARK] |= {k: v for k, v in match.groupdict().items() if v}
        return match["mark"]

    text, end = _BESIDE.sub(set_beside, _NAMED_DAY.sub("", text)), 0
    for match in _PHRASE.finditer(text):
        said = mentions[ord(match["mark"]) - FIRST_MARK]
        yield _Phrase(said, _role(match), bool(_LINK.fullmatch(text, end, match.start())))
        end = match.end()


def _role(match: re.Match[str]) -> str:
    role = next((it for it in ("before", "until", "after", "since", "opens", "closes") if match[it]), "")
    part = match["part"] or ""
    if match["owns"]:
        return ""
    if role == "opens" and match["onwards"]:
        return "since"
    # Some of June is before mid-June, and some of it is after.
    if role == "before" and part and not part.startswith(("start", "beginning")):
        return "until"
    if role == "after" and part and not part.startswith("end"):
        return "since"
    return role


def _spans(phrases: list[_Phrase], today: date, looks_ahead: bool) -> Iterator[Span]:
    while phrases:
        first = phrases.pop(0)
        if phrases and phrases[0].linked and (joined := _joined(first, phrases[0], today)):
            phrases.pop(0)
            yield from joined
        elif first.role in ("after", "since"):
            yield from ((_edge(first, span), date.max) for span in _meant(first.said, today))
        elif first.role not in ("before", "until"):
            yield from spans(first.said, today)
        elif not (looks_ahead and recurs(first.said)):  # "What is due by Friday?" means the next one
            yield from ((date.min, _edge(first, span)) for span in _meant(first.said, today))


def _joined(first: _Phrase, last: _Phrase, today: date) -> list[Span]:
    """The spans from one date to another, if that is what two phrases say."""
    if first.role in ("before", "until") and last.role in ("after", "since"):
        first, last = last, first
    is_range = first.role == "opens" and last.role in ("closes", "until")
    if not (is_range or (first.role in ("after", "since") and last.role in ("before", "until"))):
        return []
    # An end with no year takes it from the other end.
    if recurs(last.said):
        pairs = [(a, b) for a in spans(first.said, today) for b in following(last.said, a[0])]
    elif recurs(first.said):
        pairs = [(a, b) for b in spans(last.said, today) for a in latest(first.said, b[0])]
    else:
        pairs = [(a, b) for a in spans(first.said, today) for b in spans(last.said, today)]
    if is_range:
        return [(min(a[0], b[0]), max(a[1], b[1])) for a, b in pairs]
    return [(start, end) for a, b in pairs if (start := _edge(first, a)) < (end := _edge(last, b))]


def _meant(said: Mention, today: date) -> list[Span]:
    return latest(said, today) if recurs(said) else spans(said, today)


def _edge(phrase: _Phrase, span: Span) -> date:
    """The words "since" and "until" take the date in, where "after" and "before" leave it out."""
    return span[0] if phrase.role in ("before", "since") else span[1]


def _time(day: date, zone: tzinfo) -> int:
    return _OPEN_ENDS.get(day) or (datetime.combine(day, time(), zone) - _EPOCH) // _TICK
