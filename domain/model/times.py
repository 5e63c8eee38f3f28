"""Times, stored as microseconds since 1970 in UTC."""

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from longhold.domain.errors import InvalidInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DAY = 86_400_000_000
# `fromisoformat` would take this offset for the time of day.
_DATE_WITH_OFFSET = re.compile(r"(\d{4}-?\d\d-?\d\d) ?(Z|[+-][\d:]+)")


def now() -> int:
    return time.time_ns() // 1000


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + _MICROSECOND * microseconds


def within_calendar(microseconds: int) -> int:
    """The nearest time that has a date in every time zone, which `datetime.max` in UTC has not."""
    first, last = datetime(1, 1, 3, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)
    return (min(max(to_datetime(microseconds), first), last) - _EPOCH) // _MICROSECOND


def to_microseconds(value: object, name: str) -> int:
    """Reads a datetime, a date or ISO 8601 text, as UTC if it has no offset."""
    # `fromisoformat` would take some Unix times, such as 1701011200000, for dates in the 1700s.
    if isinstance(value, date) or (isinstance(value, str) and not value.strip()[:9].rjust(9).isdigit()):
        try:
            moment = datetime.fromisoformat(_spelled(value))
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            return (moment - _EPOCH) // _MICROSECOND
        except ValueError, OverflowError:
            pass
    raise InvalidInput(
        f"{name} must be a datetime or ISO 8601 text such as 2026-05-01T09:30, not {value!r:.80}"
    )


def moments_of(value: object, name: str) -> tuple[int, int]:
    """The first and last microsecond of a time. A bare date is its whole day, in UTC if it has no offset."""
    first = to_microseconds(value, name)
    if isinstance(value, str):
        zoned = _DATE_WITH_OFFSET.fullmatch(text := value.strip())
        with suppress(ValueError):
            value = date.fromisoformat(zoned[1] if zoned else text)
    return first, first if isinstance(value, str | datetime) else first + _DAY - 1


def _spelled(value: date | str) -> str:
    if isinstance(value, date):
        return value.isoformat()
    zoned = _DATE_WITH_OFFSET.fullmatch(text := value.strip())
    return f"{zoned[1]}T00:00{zoned[2]}" if zoned else text
