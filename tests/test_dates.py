import random
from datetime import date, timedelta

import pytest

from longhold.domain.dates import DAY, MAX_MENTIONS, YEARS_BACK, periods

EPOCH = date(1970, 1, 1)
NOW = (date(2026, 5, 13) - EPOCH).days * DAY + DAY // 2  # a Wednesday


def named(question):
    """Each period as its first day and its number of days."""
    found = periods(question, NOW)
    return [(str(EPOCH + timedelta(start // DAY)), (end - start) // DAY) for start, end in found]


@pytest.mark.parametrize(
    ("question", "first", "days"),
    [
        ("what failed on 2024-02-29?", "2024-02-29", 1),
        ("at 2024-03-05T10:00:00Z", "2024-03-05", 1),
        ("the 2024-02 report", "2024-02-01", 29),
        ("on 3 May, 2023", "2023-05-03", 1),
        ("the 3rd of May 2023", "2023-05-03", 1),
        ("on Friday, Oct. 13th, 2023", "2023-10-13", 1),
        ("in DECEMBER 2023", "2023-12-01", 31),
        ("in 2024", "2024-01-01", 366),
        ("last May", "2025-05-01", 31),
        ("last March", "2026-03-01", 31),
        ("today", "2026-05-13", 1),
        ("yesterday", "2026-05-12", 1),
        ("the day before yesterday", "2026-05-11", 1),
        ("last Wednesday", "2026-05-06", 1),
        ("last week", "2026-05-04", 7),
        ("last weekend", "2026-05-09", 2),
        ("this month", "2026-05-01", 31),
        ("last year", "2025-01-01", 365),
        ("3 days ago", "2026-05-10", 1),
        ("six months ago", "2025-11-01", 30),
        ("in the past two weeks", "2026-04-29", 15),
        ("the last week of August 2023", "2023-08-01", 31),
    ],
)
def test_a_named_period(question, first, days):
    assert named(question) == [(first, days)]


@pytest.mark.parametrize(
    ("question", "day", "days"),
    [
        ("in March", "03-01", 31),
        ("on 4 May", "05-04", 1),
        ("July 4th", "07-04", 1),
        ("mid-June", "06-01", 30),
    ],
)
def test_without_a_year_it_is_every_recent_year(question, day, days):
    assert named(question) == [(f"{year}-{day}", days) for year in range(2026 - YEARS_BACK, 2027)]


def test_leap_days_and_several_periods():
    assert [first for first, _ in named("on 29 February")] == ["2016-02-29", "2020-02-29", "2024-02-29"]
    assert named("in June 2021 or 2020-01-05") == [("2020-01-05", 1), ("2021-06-01", 30)]


@pytest.mark.parametrize(
    "question",
    [
        "May I ask where they march?",
        "this may help, and 3 may fail",
        "What did June tell April?",
        "what is in June's bag",
        "ERR_2021 on port 2048",
        "in maybe 5 decimals",
        "on 31 February 2023",
        "2023-13-45",
        "",
    ],
)
def test_no_period(question):
    assert named(question) == []


def test_any_mix_of_date_words_gives_a_bounded_list_of_real_periods():
    words = (
        "in on last this past the of may feb 0 00 29 31 999 2023 2023-00 a years week ago , - monday \u0663"
    )
    rng = random.Random(0)
    found = [periods(" ".join(rng.choices(words.split(), k=rng.choice([5, 300]))), NOW) for _ in range(400)]
    assert 0 < max(map(len, found)) <= MAX_MENTIONS * (YEARS_BACK + 1)
    assert all(start < end for some in found for start, end in some)
