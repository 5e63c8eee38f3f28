"""The days of the calendar that a mention of a date stands for."""

from calendar import isleap, monthrange
from datetime import date, timedelta

from longhold.domain.query.date_mentions import COUNTS, MONTHS, WEEKDAYS, Mention

YEARS_BACK = 10  # "in March" is every March of these years

Span = tuple[date, date]  # the second is not included

_UNIT_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}
_UNITS_BACK = {"this": 0, "last": 1, "before last": 2}
_SEVERAL = 5  # "the days before", "a few weeks after"


def spans(said: Mention, today: date) -> list[Span]:
    """In order of time. There are none if there is no such date."""
    try:
        if "month" in said:
            found = _in_calendar(said, today)
        elif "year" in said:
            found = [_whole("year", date(int(said["year"]), 1, 1))]
        else:
            found = [_recent(said, today)]
        return [_beside(said, span) for span in found] if "side" in said else found
    except ValueError, OverflowError:
        return []


def recurs(said: Mention) -> bool:
    """Whether it leaves open which year or week is meant, as "March" and "Monday" do."""
    return "weekday" in said or ("month" in said and said.keys().isdisjoint(("year", "which", "of_year")))


def latest(said: Mention, day: date) -> list[Span]:
    """The last time that a recurring date began by this day, if there is one."""
    return [span for span in spans(said, day) if span[0] <= day][-1:]


def following(said: Mention, day: date) -> list[Span]:
    """The first time that a recurring date begins from this day on, if there is one."""
    ahead = timedelta(days=_UNIT_DAYS["week" if "weekday" in said else "year"])
    return [span for span in spans(said, day + ahead) if span[0] >= day][:1]


def _in_calendar(said: Mention, today: date) -> list[Span]:
    month = int(said["month"]) if said["month"].isdigit() else MONTHS.index(said["month"][:3]) + 1
    if "year" in said:
        years = [int(said["year"])]
    elif "of_year" in said:
        years = [today.year - _UNITS_BACK[said["of_year"]]]
    elif "which" in said:
        years = [today.year - (said["which"] == "last" and month >= today.month)]
    else:
        years = list(range(today.year - YEARS_BACK, today.year + 1))
    day = int(said.get("day", 1))
    if (month, day) == (2, 29):
        years = list(filter(isleap, years))
    return [_whole("day" if "day" in said else "month", date(year, month, day)) for year in years]


def _recent(said: Mention, today: date) -> Span:
    if "recent" in said:
        back = {"day before yesterday": 2, "yesterday": 1, "last night": 1}.get(said["recent"], 0)
        return _whole("day", _moved(today, "day", -back))
    if "weekday" in said:
        return _whole("day", _weekday_before(today, said["weekday"]))
    unit = said["unit"]
    if unit == "weekend":
        _, end = _whole("week", _moved(today, "week", -_UNITS_BACK[said["which"]]))
        return _moved(end, "day", -2), end
    if "which" in said:
        return _whole(unit, _moved(today, unit, -_UNITS_BACK[said["which"]]))
    count = _number(said.get("count", "a"))
    if "within" in said:
        return _moved(today, "day", -count * _UNIT_DAYS[unit]), _moved(today, "day", 1)
    return _whole(unit, _moved(today, unit, -count))


def _beside(said: Mention, span: Span) -> Span:
    """The short span next to a date that "the Friday before" or "two days after" it means."""
    after, step = said["side"] == "after", said["step"]
    edge, sign = (span[1], 1) if after else (span[0], -1)
    if step in WEEKDAYS:
        return _whole("day", _weekday_before(_moved(edge, "week", after), step))
    if step == "weekend":
        first = _moved(edge, "week", 1) if after else _moved(edge, "day", -1)
        saturday = _weekday_before(first, "saturday")
        return saturday, _moved(saturday, "day", 2)
    unit = step if step in _UNIT_DAYS else "day"
    count = _number(said["steps"]) if "steps" in said else _SEVERAL if "plural" in said else 1
    far = _moved(edge, unit, sign * count)
    if "steps" not in said or "stretch" in said:
        return (edge, far) if after else (far, edge)
    # "Two weeks before" is a round figure, so half a week to either side is meant too.
    day, leeway = _moved(far, "day", -after), _UNIT_DAYS[unit] // 2
    return _moved(day, "day", -leeway), _moved(day, "day", leeway + 1)


def _number(written: str) -> int:
    return int(written) if written.isdigit() else max(COUNTS.index(written), 1)


def _weekday_before(day: date, weekday: str) -> date:
    return day - timedelta(days=(day.weekday() - WEEKDAYS.index(weekday)) % 7 or 7)


def _moved(day: date, unit: str, count: int) -> date:
    if unit in ("day", "week"):
        return day + timedelta(days=count * _UNIT_DAYS[unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def _whole(unit: str, day: date) -> Span:
    """The day, week, month or year that holds this day."""
    start = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return start, _moved(start, unit, 1)
