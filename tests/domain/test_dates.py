import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from longhold.domain.query.date_mentions import MAX_MENTIONS
from longhold.domain.query.date_spans import YEARS_BACK
from longhold.domain.query.dates import DAY, EARLIEST, LATEST, asks_about_now, periods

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
        ("the week before last", "2026-04-27", 7),
        ("in March last year", "2025-03-01", 31),
        ("photos from 2019", "2019-01-01", 365),
        ("after yesterday's call", "2026-05-12", 1),
        ("after dinner yesterday", "2026-05-12", 1),
        ("the week before 9 June 2023", "2023-06-02", 7),
        ("the last week before 9 June 2023", "2023-06-02", 7),
        ("the Friday before 15 July 2023", "2023-07-14", 1),
        ("the Saturday before 15 July 2023", "2023-07-08", 1),
        ("on the Sunday after July 15, 2023", "2023-07-16", 1),
        ("the weekend before 16 July 2023", "2023-07-08", 2),
        ("the weekend after 12 July 2023", "2023-07-15", 2),
        ("two days after 3 May 2023", "2023-05-05", 1),
        ("the night before 2023-05-03", "2023-05-02", 1),
        ("two weeks before 20 May 2023", "2023-05-03", 7),
        ("in the two weeks before 20 May 2023", "2023-05-06", 14),
        ("a few days after 3 May 2023", "2023-05-04", 5),
        ("the month before March 2024", "2024-02-01", 29),
        ("between March and June 2024", "2024-03-01", 122),
        ("between November and February 2024", "2023-11-01", 121),
        ("from November 2003 to February", "2003-11-01", 121),
        ("between June 2024 and March 2024", "2024-03-01", 122),
        ("between 3 and 9 May 2023", "2023-05-03", 7),
        ("from the 3rd to the 9th of May 2023", "2023-05-03", 7),
        ("between May 3 and 9, 2023", "2023-05-03", 7),
        ("between 3 May and 9 June 2023", "2023-05-03", 38),
        ("on 3\u20139 May 2023", "2023-05-03", 7),
        ("May 3-9, 2023", "2023-05-03", 7),
        ("between 2022 and 2023", "2022-01-01", 730),
        ("in 2022-2023", "2022-01-01", 730),
        ("from 2024-03-01 until 2024-03-10", "2024-03-01", 10),
        ("from Monday to Friday", "2026-05-11", 5),
        ("between last week and yesterday", "2026-05-04", 9),
        ("between March and now", "2026-03-01", 74),
        ("after March but before June 2024", "2024-04-01", 61),
        ("before June 2024 and after March", "2024-04-01", 61),
        ("since 2022 until 2023", "2022-01-01", 730),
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
        ("two days after 3 May", "05-05", 1),
        ("between March and April", "03-01", 61),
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
        "does it fail before 2048 bytes?",
        "between 1920 and 2048 pixels",
        "between 1000 and 2000",
        "resized from 1920 to 1080",
        "what happened after June left?",
        "since April moved out",
        "what was written by June?",
        "a letter from April",
        "since 31 February 2023",
        "What is due by Friday?",
        "What must I finish before June?",
        "What will I do after this week?",
        "in \ue000 or since \ue001, any day",
        "",
    ],
)
def test_no_period(question):
    assert named(question) == []


def test_any_mix_of_date_words_gives_a_bounded_list_of_real_periods():
    words = (
        "in on last this past the of may feb 0 00 29 31 999 2023 2023-00 a years week ago , - monday \u0663"
        " before after since until between and from to but now days \ue000"
    )
    rng = random.Random(0)
    found = [periods(" ".join(rng.choices(words.split(), k=rng.choice([5, 300]))), NOW) for _ in range(400)]
    assert 0 < max(map(len, found)) <= MAX_MENTIONS * (YEARS_BACK + 1)
    assert all(start < end for some in found for start, end in some)


def midnight(day, zone=UTC):
    return int(datetime.fromisoformat(str(day)).replace(tzinfo=zone).timestamp()) * 10**6


@pytest.mark.parametrize(
    ("question", "start", "end"),
    [
        ("Where did I live before 2024?", None, "2024-01-01"),
        ("Before 2024 Mira lived where?", None, "2024-01-01"),
        ("prior to March 2024", None, "2024-03-01"),
        ("before Friday, Oct. 13th, 2023", None, "2023-10-13"),
        ("before the end of 2023", None, "2024-01-01"),
        ("before the start of 2023", None, "2023-01-01"),
        ("before March", None, "2026-03-01"),
        ("until yesterday", None, "2026-05-13"),
        ("till 3 May", None, "2026-05-04"),
        ("What had I read by 2023?", None, "2024-01-01"),
        ("no later than 2023-05-03", None, "2023-05-04"),
        ("Where have I lived since March 2024?", "2024-03-01", None),
        ("since March", "2026-03-01", None),
        ("since May", "2026-05-01", None),
        ("Since June, what have I read?", "2025-06-01", None),
        ("since Monday", "2026-05-11", None),
        ("since the day before yesterday", "2026-05-11", None),
        ("since three weeks ago", "2026-04-20", None),
        ("since the week before 9 June 2023", "2023-06-02", None),
        ("every day after 3 May 2023", "2023-05-04", None),
        ("after last week", "2026-05-11", None),
        ("after 2023", "2024-01-01", None),
        ("after mid-March", "2026-03-01", None),
        ("from March 2024 onwards", "2024-03-01", None),
        ("What should I make of my runs since March?", "2026-03-01", None),
    ],
)
def test_an_open_period(question, start, end):
    expected = (midnight(start) if start else EARLIEST, midnight(end) if end else LATEST)
    assert periods(question, NOW) == [expected]


def test_bounds_that_do_not_meet_are_two_periods():
    expected = [(EARLIEST, midnight("2020-01-01")), (midnight("2024-01-01"), LATEST)]
    assert periods("before 2020 and after 2023", NOW) == expected


def test_days_are_those_of_the_zone():
    zone = ZoneInfo("America/Los_Angeles")
    evening = midnight("2026-03-09", zone) + DAY * 5 // 6  # already the 10th in UTC
    [(start, end)] = periods("yesterday", evening, zone)
    assert start == midnight("2026-03-08", zone)
    assert end - start == DAY * 23 // 24  # the clocks went forward


@pytest.mark.parametrize("zone", ["UTC", "America/Sao_Paulo", "Asia/Kathmandu", "Pacific/Kiritimati"])
def test_bounds_fit_around_any_date(zone):
    rng, zone = random.Random(zone), ZoneInfo(zone)
    forms = ["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%B %Y"]
    for _ in range(100):
        first, last = sorted(date(2000, 1, 1) + timedelta(rng.randrange(9000)) for _ in range(2))
        form = rng.choice(forms)
        a, b = first.strftime(form), last.strftime(form)
        [(start, end)], [(_, last_end)] = periods(a, NOW, zone), periods(b, NOW, zone)
        assert start <= midnight(first, zone) < end
        assert periods(f"before {a}", NOW, zone) == [(EARLIEST, start)]
        assert periods(f"until {a}", NOW, zone) == [(EARLIEST, end)]
        assert periods(f"since {a}", NOW, zone) == [(start, LATEST)]
        assert periods(f"after {a}", NOW, zone) == [(end, LATEST)]
        assert periods(f"between {a} and {b}", NOW, zone) == [(start, last_end)]
        assert periods(f"from {a} to {b}", NOW, zone) == [(start, last_end)]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Where does Mira work now?", True),
        ("What is my CURRENT address?", True),
        ("What is she reading these days?", True),
        ("Who leads the team at the moment?", True),
        ("Do I still run?", True),
        ("What was my latest score?", True),
        ("Don't I eat meat anymore?", True),
        ("Where does Mira work?", False),
        ("Do you know about snow?", False),
        ("Now, where did I grow up?", False),
        ("What is planned for two weeks from now?", False),
        ("Was I still in Lyon in 2022?", False),
        ("How strong is the current in the bay?", False),
        ("Are there any more apples?", False),
        ("Who painted the still life?", False),
    ],
)
def test_asking_about_now(question, expected):
    assert asks_about_now(question) is expected
