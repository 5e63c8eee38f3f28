"""The days that a question names are days in the zone of the call, the handle or the machine."""

import asyncio
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import pytest

import longhold
from longhold import aio
from longhold.adapters.models.hub import DEFAULT_MODEL
from longhold.adapters.zones import zone_of
from longhold.cli import main
from longhold.mcp import server

LOS_ANGELES = "America/Los_Angeles"
PACIFIC_RULE = "PST8PDT,M3.2.0,M11.1.0"
QUESTION = "What did I have for dinner yesterday?"
# Asking as of a later time fixes the present. 20:00 in Los Angeles is the next day in UTC.
NOW = "2099-07-15T10:00-07:00"
EVENINGS = {"yesterday": "2099-07-14T20:00-07:00", "before": "2099-07-13T20:00-07:00"}


@pytest.fixture
def set_tz():
    with pytest.MonkeyPatch.context() as patch:

        def set_tz(value):
            patch.setenv("TZ", value)
            time.tzset()

        set_tz("UTC")
        yield set_tz
    time.tzset()


def dine(store, dishes=("ramen", "tacos"), order=1):
    for (id, evening), dish in list(zip(EVENINGS.items(), dishes, strict=True))[::order]:
        store.remember(f"I had {dish} for dinner", id=id, created_at=evening)
    return store


def best(store, **options):
    return store.recall(QUESTION, as_of=NOW, **options)[0].memory.id


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dishes", [("ramen", "tacos"), ("tacos", "ramen")])
def test_yesterday_is_that_of_the_handles_zone(open_store, set_tz, dishes, order):
    store = dine(open_store(embedder=DEFAULT_MODEL, timezone=LOS_ANGELES), dishes, order)
    assert best(store) == "yesterday"
    assert best(store, timezone="UTC") == "before"


@pytest.mark.parametrize("zone", [LOS_ANGELES, ZoneInfo(LOS_ANGELES), timezone(timedelta(hours=-7))])
def test_a_call_overrides_the_handle(open_store, zone):
    store = dine(open_store(timezone=UTC))
    [hits] = store.recall_many([QUESTION], as_of=NOW, timezone=zone)
    assert (best(store, timezone=zone), hits[0].memory.id, best(store)) == (
        "yesterday",
        "yesterday",
        "before",
    )


@pytest.mark.parametrize("tz", [LOS_ANGELES, f":{LOS_ANGELES}", PACIFIC_RULE])
def test_the_default_is_the_machines_zone(open_store, set_tz, tz):
    set_tz(tz)
    store = dine(open_store())
    assert best(store) == "yesterday"
    assert store.remember("noon", created_at="2026-05-01T12:00").created_at.hour == 12


def test_the_zone_is_not_saved(open_store, set_tz):
    first = dine(open_store(timezone=LOS_ANGELES))
    assert (best(first), best(open_store())) == ("yesterday", "before")


def test_the_machines_zone_follows_daylight_saving(set_tz):
    set_tz(PACIFIC_RULE)
    local, named = zone_of(None), ZoneInfo(LOS_ANGELES)
    for hours in range(365 * 24):
        moment = datetime(2026, 1, 1, microsecond=5, tzinfo=UTC) + timedelta(hours=hours)
        assert moment.astimezone(local).isoformat() == moment.astimezone(named).isoformat()


@pytest.mark.parametrize("now", ["0001-01-01", "9999-12-31T23:59"])
@pytest.mark.parametrize("tz", [LOS_ANGELES, PACIFIC_RULE, "Asia/Tokyo", "JST-9"])
def test_the_ends_of_the_calendar_are_no_error(open_store, set_tz, tz, now):
    set_tz(tz)
    assert open_store().recall("yesterday, in 9999 or on 0001-01-01", as_of=now) == []


@pytest.mark.parametrize("bad", ["Mars/Olympus", "America", "", "../UTC", "a\0", "x" * 999, -8, tzinfo()])
def test_a_bad_zone_is_refused_before_a_store_is_made(open_store, store, tmp_path, bad):
    with pytest.raises(longhold.InvalidInput, match="IANA name"):
        open_store("new", timezone=bad)
    assert not (tmp_path / "new").exists()
    with pytest.raises(longhold.InvalidInput, match="IANA name"):
        store.recall("anything", timezone=bad)


def test_restore_and_asyncio_take_a_zone(store, set_tz, tmp_path):
    dine(store).sync()
    with longhold.restore(tmp_path / "copy", f"parquet:{store.path}/cold", timezone=LOS_ANGELES) as copy:
        assert best(copy) == "yesterday"

    async def ask():
        async with await aio.open(store.path, timezone=LOS_ANGELES) as handle:
            return [await handle.recall(QUESTION, as_of=NOW, timezone=zone) for zone in (None, "UTC")]

    assert [hits[0].memory.id for hits in asyncio.run(ask())] == ["yesterday", "before"]


def test_the_command_line_takes_a_zone(store, set_tz, capsys):
    recall = ["--store", str(dine(store).path), "recall", QUESTION, "--as-of", NOW, "-k", "1"]
    assert main(recall) == 0 and "tacos" in capsys.readouterr().out
    assert main([*recall, "--timezone", LOS_ANGELES]) == 0 and "ramen" in capsys.readouterr().out


def test_the_mcp_server_opens_its_store_in_the_zone(store, set_tz, monkeypatch, capsys):
    found = []

    async def serve_stdio(self):
        found.append(best(self._handle()))

    monkeypatch.setattr(server.Server, "serve_stdio", serve_stdio)
    serve = ["--store", str(dine(store).path), "mcp", "--timezone"]
    assert main([*serve, LOS_ANGELES]) == 0
    assert main([*serve, "Mars/Olympus"]) == 1 and "IANA name" in capsys.readouterr().err
    assert found == ["yesterday"]
