"""The time zone in which a question's days are counted: a named one, or the machine's."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from longhold.domain.errors import InvalidInput

_NO_SUCH_ZONE = (KeyError, ValueError, OSError)  # an unknown name, a path, and a folder such as "America"


def zone_of(timezone: object) -> tzinfo:
    """Takes an IANA name, a `tzinfo`, or None for the machine's zone."""
    if timezone is None:
        return _local_zone()
    if isinstance(timezone, str):
        with suppress(*_NO_SUCH_ZONE):
            return ZoneInfo(timezone)
    elif isinstance(timezone, tzinfo):
        with suppress(NotImplementedError):
            if datetime(2000, 1, 1, tzinfo=timezone).utcoffset() is not None:
                return timezone
    raise InvalidInput(
        f"timezone must be an IANA name such as 'America/Los_Angeles', or a tzinfo, not {timezone!r:.80}"
    )


def _local_zone() -> tzinfo:
    # Without the system's zone files the C library takes any name for UTC. `ZoneInfo` has tzdata's too.
    if name := os.environ.get("TZ", "").removeprefix(":"):
        with suppress(*_NO_SUCH_ZONE):
            return ZoneInfo(name)
    return _SystemZone()


class _SystemZone(tzinfo):
    """The C library's rules, from /etc/localtime or a TZ such as `CET-1CEST,M3.5.0,M10.5.0/3`.

    `datetime.now().astimezone().tzinfo` would keep today's offset all year.
    """

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        if moment is None:
            return None
        try:
            return moment.replace(tzinfo=UTC) - moment.replace(tzinfo=None).astimezone(UTC)
        except ValueError, OverflowError:  # the first and last days of the calendar
            return timedelta(0)

    def fromutc(self, moment: datetime) -> datetime:
        seconds = moment.replace(tzinfo=UTC, microsecond=0).timestamp()
        return datetime.fromtimestamp(seconds).replace(microsecond=moment.microsecond, tzinfo=self)

    def dst(self, moment: datetime | None) -> None:
        return None

    def tzname(self, moment: datetime | None) -> str:
        return "local time"
