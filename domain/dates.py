"""Finds the periods that a question names, in English or as ISO dates. Days are those of a time zone."""

import re
from calendar import isleap
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import islice
from typing import NamedTuple

DAY = 86_400_000_000  # in microseconds, as all times are
MAX_MENTIONS = 8
YEARS_BACK = 10  # "in March" is every March of these years
# The open ends of a period. Days can be added to them within an int64.
EARLIEST = -(2**62)
LATEST = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_UNIT_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}

_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b(?!['\u2019]s)\.?"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_AND_YEAR = rf"(?:(?:, ?| of | ){_YEAR})"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = "(?P<unit>day|week|month|year)"
# Alone, "may", "march", "June" and "2048" are as likely a verb, a person or a number.
_CUE = (
    r"(?:in|during|since|until|throughout|early|late|mid|(?:start|beginning|middle|end|week|weekend) of)[ -]"
)

# The first form to match a piece of text takes it.
_FORMS = [
    re.compile(rf"\b{form}", re.ASCII)
    for form in (
        rf"{_YEAR}[-/](?P<month>[01]\d)(?:[-/](?P<day>[0-3]\d))?(?!\d)",
        rf"{_DAY} (?:of )?{_MONTH}{_AND_YEAR}",
        rf"{_MONTH} (?:the )?{_DAY}{_AND_YEAR}?",
        rf"{_DAY} (?:of )?{_MONTH}(?<!may)",
        rf"(?:on|the|by|of|before|after|since|until) {_DAY} (?:of )?{_MONTH}",
        rf"{_MONTH}{_AND_YEAR}",
        rf"(?P<which>last|this) (?!may ){_MONTH}",
        rf"(?P<which>last) {_MONTH}",
        rf"{_CUE}{_MONTH}",
        rf"(?:{_CUE}|(?:of|year|spring|summer|autumn|fall|winter) ){_YEAR}",
        r"(?P<recent>day before yesterday|yesterday|last night)\b",
        r"(?P<recent>today|tonight|this (?:morning|afternoon|evening))\b",
        rf"{_COUNT} {_UNIT}s? ago\b",
        rf"(?P<within>last|past) {_COUNT} {_UNIT}s?\b(?! of)",
        rf"(?P<within>the last|past) {_UNIT}\b(?! of)",
        r"(?P<which>last|this) (?P<unit>weekend|week|month|year)\b(?! of| before)",
        rf"(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})\b(?!,? ?\0| before| after)",
    )
]
# Most questions name no time, and this tells so in one pass.
_HINT = re.compile(rf"\d|day|night|ago|last|past|this|{'|'.join(_MONTHS)}")
# "What should I cook today?" is about what is to come, and not about what was noted today.
_AHEAD = re.compile(r"\b(?:should|shall|must|needs?|will|going to|tonight)\b")
_BEHIND = re.compile(r"\b(?:did|was|were|had|said|told)\b")
_NOW = re.compile(
    r"\b(?:now|nowadays|current(?:ly)?|these days|at the moment|still|latest|most recent|anymore)\b"
)


class Period(NamedTuple):
    start: int
    end: int  # not included


def periods(question: str, now: int, zone: tzinfo = UTC) -> list[Period]:
    """The days, weeks, months and years named in a question, in order of time."""
    text = " ".join(question.lower().split())
    if not _HINT.search(text):
        return []
    today = (_EPOCH + now * _TICK).astimezone(zone).date()
    found: set[Period] = set()
    for mention in islice(_mentions(text), MAX_MENTIONS):
        found.update(Period(_time(start, zone), _time(end, zone)) for start, end in _spans(mention, today))
    looks_ahead = _AHEAD.search(text) and not _BEHIND.search(text)
    return sorted(period for period in found if period.end <= now or not looks_ahead)


def asks_about_now(question: str) -> bool:
    """Whether a question asks, in so many words, for the present state of something."""
    return _NOW.search(question.lower()) is not None


def _mentions(text: str) -> Iterator[dict[str, str]]:
    for form in _FORMS:
        if form.search(text):
            for match in form.finditer(text):
                yield {name: value for name, value in match.groupdict().items() if value}
            text = form.sub("\0", text)


def _spans(said: dict[str, str], today: date) -> list[tuple[date, date]]:
    try:
        if "month" in said:
            return _in_calendar(said, today)
        if "year" in said:
            return [_whole("year", date(int(said["year"]), 1, 1))]
        return [_before(said, today)]
    except (ValueError, OverflowError):  # there is no such date
        return []


def _in_calendar(said: dict[str, str], today: date) -> list[tuple[date, date]]:
    month = int(said["month"]) if said["month"].isdigit() else _MONTHS.index(said["month"][:3]) + 1
    if "year" in said:
        years = [int(said["year"])]
    elif "which" in said:
        years = [today.year - (said["which"] == "last" and month >= today.month)]
    else:
        years = list(range(today.year - YEARS_BACK, today.year + 1))
    day = int(said.get("day", 1))
    if (month, day) == (2, 29):
        years = list(filter(isleap, years))
    return [_whole("day" if "day" in said else "month", date(year, month, day)) for year in years]


def _before(said: dict[str, str], today: date) -> tuple[date, date]:
    if "recent" in said:
        back = {"day before yesterday": 2, "yesterday": 1, "last night": 1}.get(said["recent"], 0)
        return _whole("day", _shifted(today, "day", back))
    if "weekday" in said:
        back = (today.weekday() - _WEEKDAYS.index(said["weekday"])) % 7 or 7
        return _whole("day", _shifted(today, "day", back))
    unit = said["unit"]
    if unit == "weekend":
        _, end = _whole("week", _shifted(today, "week", said["which"] == "last"))
        return end - timedelta(days=2), end
    if "which" in said:
        return _whole(unit, _shifted(today, unit, said["which"] == "last"))
    written = said.get("count", "a")
    count = int(written) if written.isdigit() else max(_COUNTS.index(written), 1)
    if "within" in said:
        return today - timedelta(days=count * _UNIT_DAYS[unit]), today + timedelta(days=1)
    return _whole(unit, _shifted(today, unit, count))


def _shifted(day: date, unit: str, back: int) -> date:
    """A day in the unit that is `back` units earlier."""
    if unit in ("day", "week"):
        return day - timedelta(days=back * _UNIT_DAYS[unit])
    year, month = divmod(day.year * 12 + day.month - 1 - back * (12 if unit == "year" else 1), 12)
    return date(year, month + 1, 1)


def _whole(unit: str, day: date) -> tuple[date, date]:
    """The day, week, month or year that holds this day."""
    start = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return start, _shifted(start, unit, -1)


def _time(day: date, zone: tzinfo) -> int:
    return (datetime.combine(day, time(), zone) - _EPOCH) // _TICK
