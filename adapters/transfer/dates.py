"""Reads times as people and programs write them. `strptime` and dateutil do the parsing."""

import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from tempfile import SpooledTemporaryFile
from typing import Any

from longhold.adapters.transfer.record_files import Row
from longhold.domain.conversation.messages import from_unix
from longhold.domain.errors import InvalidInput
from longhold.domain.model.times import to_microseconds

# Seconds or milliseconds since 1973. A smaller number may be a year, or a spreadsheet's count of days.
_UNIX = re.compile(r"(\d{9,10}|\d{13})(\.\d+)?")
_NUMERIC = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)")
_ORDERS = {"day first": "%d/%m/{}", "month first": "%m/%d/{}", "year first": "%y/%m/%d"}
_ONE_ORDER = re.compile(r"^\d{4}[./-]|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC)(?=[+-])")  # dateutil would turn the sign round
_ADVICE = "give its date format, such as '%d/%m/%Y' or '%m/%d/%Y'"
_NOT_WRITTEN = datetime(2000, 1, 1), datetime(2004, 3, 2)


def with_dates(
    rows: Iterator[Row], columns_of: Callable[[dict[str, Any]], list[str]], date_format: str | None
) -> Iterator[Row]:
    """The rows with their times as datetimes. What is ISO 8601, or cannot be read, stays as it is.

    The other dates of its column say what 03/04/2025 is. Until one does, rows wait in a temporary file.
    """
    orders = _Orders()
    with SpooledTemporaryFile(8 << 20) as spool:
        waiting = 0
        for place, row in rows:
            unsure = {}
            for column in columns_of(row) if isinstance(row, dict) else ():
                row[column] = read_time(row[column], date_format)
                if not date_format and (readings := _readings(row[column])):
                    unsure[column] = readings
                    orders.narrow(place, column, row[column], readings)
            if not (waiting or orders.doubts):
                yield place, orders.settled(row, unsure)
                continue
            pickle.dump((place, row, unsure), spool)
            waiting += 1
            if not orders.doubts:
                spool.seek(0)
                for _ in range(waiting):
                    place, row, unsure = pickle.load(spool)
                    yield place, orders.settled(row, unsure)
                waiting = spool.seek(0)
    for doubts in orders.doubts.values():
        raise InvalidInput(f"{next(iter(doubts.values()))}, and no other date tells which: {_ADVICE}")


class _Orders:
    """The orders of day, month and year that fit all dates so far, for each column."""

    def __init__(self) -> None:
        self._fitting: dict[str, set[str]] = {}
        self.doubts: dict[str, dict[tuple[str, str], str]] = {}  # for two orders, a date that they read apart

    def narrow(self, place: str, column: str, text: str, readings: dict[str, datetime]) -> None:
        fitting = self._fitting[column] = self._fitting.get(column, set(_ORDERS)) & readings.keys()
        if not fitting:
            raise InvalidInput(f"{place}: {column} {text!r:.80} is in another order than the dates above it")
        doubts = {pair: doubt for pair, doubt in self.doubts.pop(column, {}).items() if fitting >= set(pair)}
        for one, other in ((a, b) for a in sorted(fitting) for b in sorted(fitting) if a < b):
            if readings[one] != readings[other] and (one, other) not in doubts:
                doubts[one, other] = f"{place}: {column} {text!r:.80} fits both {one} and {other}"
        if doubts:
            self.doubts[column] = doubts

    def settled(self, row: Any, unsure: dict[str, dict[str, datetime]]) -> Any:
        for column, readings in unsure.items():
            row[column] = readings[min(self._fitting[column])]
        return row


def read_time(value: Any, date_format: str | None = None) -> Any:
    """A datetime, if the value is a Unix time, or a date that can be read in only one way."""
    if type(value) not in (str, int, float):
        return value
    text = str(value).strip()
    if date_format:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, date_format)
    if _UNIX.fullmatch(text):
        return from_unix(float(text))
    with suppress(InvalidInput):
        to_microseconds(text, "a time")
        return value
    return (_ONE_ORDER.search(text) and _parsed(text)) or value


def _readings(value: Any) -> dict[str, datetime]:
    """What a date in digits means, in each order that it fits."""
    readings = {}
    if isinstance(value, str) and (found := _NUMERIC.fullmatch(value.strip())):
        first, _, second, third, rest = found.groups()
        for order, day in _days(first, second, third).items():
            if moment := _parsed(f"{day} {rest}"):
                readings[order] = moment
    return readings


@lru_cache(maxsize=4096)
def _days(first: str, second: str, third: str) -> dict[str, str]:
    days = {}
    for order, format in _ORDERS.items():
        with suppress(ValueError):
            format = format.format("%Y" if len(third) == 4 else "%y")
            days[order] = datetime.strptime(f"{first}/{second}/{third}", format).date().isoformat()
    return days


@lru_cache(maxsize=4096)
def _parsed(text: str) -> datetime | None:
    """dateutil takes what a text lacks from a default, so two defaults show whether it is a whole date."""
    from dateutil import parser

    if len(text) > 80:
        return None
    text = _ZONE_BEFORE_OFFSET.sub("", text)
    try:
        one, other = (parser.parse(text, default=each, tzinfos=_zone) for each in _NOT_WRITTEN)
    except ValueError, ArithmeticError:
        return None
    return one if one == other else None


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if name and offset is None:
        raise ValueError("a name such as CST stands for several zones")
    return None if offset is None else timezone(timedelta(seconds=offset)) if offset else UTC
