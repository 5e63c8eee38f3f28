"""Puts dates in place of English words such as "tomorrow", which are true on one day only."""

import re
from collections.abc import Sequence
from datetime import date, timedelta, tzinfo

from longhold.domain.model.times import to_datetime
from longhold.domain.query.date_mentions import COUNTS, WEEKDAYS

_MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October",
    "November", "December",
)  # fmt: skip
_DAYS_AHEAD = {
    "the day before yesterday": -2, "yesterday": -1, "last night": -1, "today": 0, "tonight": 0,
    "tomorrow": 1, "the day after tomorrow": 2,
}  # fmt: skip
_STEPS = {"last": -1, "this": 0, "next": 1}
_RELATIVE = re.compile(
    r"(?<![\w\"'\u2018\u201c/.-])(?<!the )(?:(?P<preposition>by|until|till|since|from|for|of|before|after) )?"
    rf"(?P<phrase>(?P<day>{'|'.join(_DAYS_AHEAD)})(?: (?P<part>morning|afternoon|evening|night))?"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(COUNTS[1:])}) days ago"
    r"|(?P<step>last|this|next) (?P<unit>week|month|year))(?![\w'\u2019/-]|\.\w)",
    re.IGNORECASE | re.ASCII,
)


def day_of(time: int, zone: tzinfo) -> date:
    try:
        return to_datetime(time).astimezone(zone).date()
    except OverflowError:  # at an end of the calendar
        return to_datetime(time).date()


def spelled(day: date, weekday: bool = False) -> str:
    """In English, whatever the locale."""
    name = f"{WEEKDAYS[day.weekday()].title()} " if weekday else ""
    return f"{name}{day.day} {_MONTHS[day.month - 1]} {day.year}"


def with_dates(fact: str, sources: Sequence[tuple[str, date]]) -> str:
    """Each source is a text and its day. Words count from the day of the sources that have them."""

    def replace(found: re.Match[str]) -> str:
        words = (found["day"] or found["phrase"]).lower()
        days = {day for text, day in sources if words in text.lower()}
        if len(days) != 1 or _is_a_name(found):
            return found[0]
        try:
            preposition, when = _meant(found, days.pop())
        except OverflowError, ValueError:  # beyond the calendar
            return found[0]
        preposition = found["preposition"] or (preposition.title() if found[0][0].isupper() else preposition)
        return f"{preposition} {when}"

    return _RELATIVE.sub(replace, fact)


def _is_a_name(found: re.Match[str]) -> bool:
    """As in "reads USA Today", or "Yesterday is her favourite song"."""
    if found.start("phrase"):
        return found["phrase"][0].isupper()
    return found.string.startswith((" is ", " was "), found.end())


def _meant(found: re.Match[str], today: date) -> tuple[str, str]:
    """A preposition, and the date that goes with it."""
    if found["day"]:
        day = spelled(today + timedelta(_DAYS_AHEAD[found["day"].lower()]))
        return "on", f"the {found['part']} of {day}" if found["part"] else day
    if count := found["count"]:
        back = int(count) if count.isdigit() else COUNTS.index(count.lower())
        return "on", spelled(today - timedelta(back))
    step, unit = _STEPS[found["step"].lower()], found["unit"].lower()
    if unit == "week":
        return "in", f"the week of {spelled(today + timedelta(7 * step - today.weekday()))}"
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + step, 12)
        return "in", f"{_MONTHS[month]} {year}"
    return "in", str(today.year + step)
