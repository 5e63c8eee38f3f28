"""Which version of a memory counts: at one moment, after a supersession, and when a clock is wrong."""

import io
import json
import random
import shutil
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import stores
from traces import texts

import longhold
from longhold import bulk
from longhold.domain.history.ledger import Ledger
from longhold.domain.history.timeline import Timeline
from longhold.domain.model import times

YEAR = 365 * 86_400 * 10**6


class Clock:
    """The time as stores in this process see it."""

    offset = 0
    stopped_at = None

    def __call__(self):
        return self.stopped_at or time.time_ns() // 1000 + self.offset


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(times, "now", clock := Clock())
    return clock


def seen(store, as_of=None):
    hits = store.recall("note", as_of=as_of or datetime.now(UTC), k=100)
    return sorted(hit.memory.text.removeprefix("note ") for hit in hits)


def history(store, id):
    return [memory.text for memory in store.history(id)]


def export(store):
    store.export_file(out := io.BytesIO())
    return out.getvalue()


def take(store, rows):
    return store.import_file(io.BytesIO(rows)).stored


def in_format_1(rows):
    added = ("speaker", "digest", "origin", "origin_version")
    old = ({k: v for k, v in json.loads(row).items() if k not in added} for row in rows.splitlines())
    return "\n".join(json.dumps(row | {"longhold_export": 1}) for row in old).encode()


def last_row(store):
    return export(store).splitlines()[-1]


def reuse(store, text):
    store.remember("forgotten", id="profile")
    store.forget("profile")
    store.remember(text, id="profile")


def sides(store):
    return [[each.current.text, *(other.text for other in each.others)] for each in store.conflicts()]


def fork(open_store, store):
    stores.put_away(store)
    shutil.copytree(store.path, store.path.with_name("fork"))
    return open_store(), open_store("fork")


def test_one_command_is_one_moment(store, open_store):
    old = store.remember("note Porto", id="porto")
    new = store.remember("note Lisbon", supersedes="porto")
    store.remember_many({"id": id, "text": f"note {text}"} for id, text in ("a1", "b2", "a3"))
    take(copy := open_store("copy"), export(store))
    for each in (store, copy):
        assert (seen(each, old.recorded_at), seen(each, new.recorded_at)) == (["Porto"], ["Lisbon"])
        assert seen(each, each.history("a")[0].recorded_at) == ["2", "3", "Lisbon"]
        assert (history(each, "a"), each.conflicts()) == (["note 1", "note 3"], [])


def test_a_memory_has_one_successor(store):
    store.remember("note Porto", id="porto")
    store.remember("note Lisbon", id="lisbon", supersedes="porto")
    for id in ("faro", None):
        with pytest.raises(longhold.VersionMismatch, match="'lisbon'"):
            store.remember("note Faro", id=id, supersedes="porto")
    assert seen(store) == ["Lisbon"]


def test_repeating_a_supersession_changes_nothing(store):
    def repeat(text="note Lisbon"):
        return store.remember(text, id="lisbon", supersedes="porto")

    store.remember("note Porto", id="porto")
    assert repeat() == repeat()
    assert store.update("lisbon", importance=1) == repeat() == store.get("lisbon")
    assert repeat("note Lisboa").version == 3
    store.remember("note Madrid", supersedes="lisbon")
    assert repeat().superseded_by is not None
    with pytest.raises(longhold.VersionMismatch, match="'lisbon'"):
        repeat("note Alfama")
    store.forget("lisbon")
    with pytest.raises(longhold.VersionMismatch, match="forgotten"):
        repeat()
    assert (seen(store), len(store.history("porto"))) == (["Madrid"], 2)


@pytest.mark.parametrize("ahead", [YEAR, 3_600 * 10**6])
def test_a_clock_ahead_misdates_only_its_own_writes(open_store, clock, tmp_path, ahead):
    store = open_store(partition_capacity=2)
    first = store.remember("note 1", id="a")
    clock.offset = ahead
    store.remember("note b", id="b")
    misdated = store.update("a", text="note 2")
    clock.offset = 0
    assert seen(store) == ["2", "b"]
    last = store.update("a", text="note 3")
    assert last.recorded_at <= datetime.now(UTC)
    take(copy := open_store("copy"), export(store))
    stores.put_away(store)
    with longhold.restore(tmp_path / "restored", f"parquet:{store.path}/cold") as restored:
        for each in (open_store(), copy, restored):
            assert (history(each, "a"), each.conflicts()) == (["note 1", "note 2", "note 3"], [])
            assert seen(each) == seen(each, last.recorded_at) == ["3", "b"]
            assert seen(each, first.recorded_at) == ["1"]
            assert seen(each, misdated.recorded_at) == ["2", "b"]


def test_an_edit_under_a_clock_behind_leaves_the_past_alone(store, clock):
    first = store.remember("note 1", id="a")
    clock.offset = -YEAR
    store.update("a", text="note 2")
    clock.offset = 0
    assert (seen(store, first.recorded_at), seen(store)) == (["1"], ["2"])
    assert history(store, "a") == ["note 1", "note 2"]


@pytest.mark.parametrize("ahead", [timedelta(hours=20), timedelta(days=400)])
def test_an_imported_row_dated_ahead_dates_nothing_else(open_store, ahead):
    store, other = open_store(), open_store("other")
    other.remember("note 1", id="a")
    row = json.loads(export(other)) | {"recorded_at": (datetime.now(UTC) + ahead).isoformat()}
    take(store, rows := json.dumps(row).encode())
    assert seen(store) == ["1"]
    assert store.update("a", text="note 2").recorded_at <= datetime.now(UTC)
    assert (take(store, rows), seen(store), store.conflicts()) == (0, ["2"], [])


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_clock_does_now_is_the_present_and_a_copy_is_equal(open_store, clock, seed):
    chance, store, written = random.Random(seed), open_store(), {}
    for step in range(40):
        clock.offset = chance.choice([0, 0, YEAR, -YEAR, -500_000, 60 * 10**6])
        clock.stopped_at = chance.choice([None, None, 1_700_000_000 * 10**6])
        if chance.random() < 0.15:
            store.forget(id := chance.choice("abc"))
            written.pop(id, None)
        else:
            memory = store.remember(f"note {step}", id=chance.choice("abc"))
            written.setdefault(memory.id, []).append(memory)
    clock.offset, clock.stopped_at = 0, None
    store.remember("the clock is right again")
    take(copy := open_store("copy"), export(store))
    for each in (store, copy):
        assert {id: each.history(id) for id in written} == written and each.conflicts() == []
        assert seen(each) == sorted(versions[-1].text[5:] for versions in written.values())


@pytest.mark.parametrize("way", ["attach", "import"])
@pytest.mark.parametrize("edits", [1, 2])
def test_forks_that_edit_in_the_same_microsecond_conflict(open_store, clock, way, edits):
    (store := open_store()).remember("base", id="a")
    store, other = fork(open_store, store)
    clock.stopped_at = clock() + 10**7
    store.update("a", text="ours")
    for edit in range(edits):
        other.update("a", text=f"theirs {edit}")
    clock.stopped_at, rows = None, export(other)
    stores.put_away(other)
    take(store, rows) if way == "import" else store.attach("fork", f"sqlite:{other.path}/memories.db")
    assert take(store, rows) == 0
    take(copy := open_store("copy"), export(store))
    assert sides(store) == sides(copy) == [[f"theirs {edits - 1}", "ours"]]


def test_a_forget_beats_an_edit_of_the_same_microsecond(open_store, clock):
    (store := open_store()).remember("base", id="a")
    store, other = fork(open_store, store)
    clock.stopped_at = clock() + 10**7
    store.update("a", text="ours")
    other.forget("a")
    stores.put_away(other)
    store.attach("fork", f"sqlite:{other.path}/memories.db")
    assert store.history("a") == []


def test_an_edited_row_of_a_known_version_is_skipped(store):
    store.remember("tea", id="a")
    assert take(store, export(store).replace(b"tea", b"coffee")) == 0


@pytest.mark.parametrize("their_forgets", [0, 1, 3])
@pytest.mark.parametrize("reused", [True, False])
def test_another_stores_memory_is_not_one_that_was_forgotten_here(open_store, their_forgets, reused):
    ours, theirs = open_store("ours"), open_store("theirs")
    for store, forgets in ((ours, 2), (theirs, their_forgets)):
        for _ in range(forgets):
            store.remember("forgotten", id="profile")
            store.forget("profile")
    if reused:
        ours.remember("ours", id="profile")
    theirs.remember("their first", id="profile")
    theirs.update("profile", text="theirs")
    assert [take(ours, export(theirs)) for _ in "12"] == [2, 0]
    assert (texts(ours), sides(ours)) == ({"profile": "theirs"}, [["theirs", "ours"]] * reused)
    ours.forget("profile")
    theirs.update("profile", text="made from what was forgotten")
    assert (take(ours, export(theirs)), texts(ours)) == (0, {})


@pytest.mark.parametrize("skip", [0, 1, 2])
def test_a_forks_edits_of_a_forgotten_memory_stay_forgotten(open_store, monkeypatch, skip):
    monkeypatch.setattr(bulk, "BATCH_EVENTS", 1)
    (store := open_store()).remember("base", id="a")
    store, other = fork(open_store, store)
    store.forget("a")
    store.remember("reused", id="a")
    store.compact()
    for text in "123":
        other.update("a", text=text)
    assert store.import_file(io.BytesIO(export(other)), skip=skip).stored == 0
    assert history(store, "a") == ["reused"]


def test_a_restored_store_knows_each_version_that_was_forgotten(open_store, tmp_path):
    ours, theirs = open_store("ours"), open_store("theirs")
    for store in (ours, theirs):
        store.remember("zq", id="profile")
    take(ours, rows := export(theirs))
    ours.forget("profile")
    ours.compact()
    with longhold.restore(tmp_path / "restored", f"parquet:{ours.path}/cold") as restored:
        assert take(restored, rows) == 0


@pytest.mark.parametrize("order", [1, -1])
def test_attach_refuses_a_store_whose_memory_was_imported_into_another_life(open_store, order):
    ours, theirs = both = open_store("ours"), open_store("theirs")
    both[::order][0].remember("forgotten", id="profile")
    both[::order][0].forget("profile")
    for store in both:
        store.remember("first", id="profile")
    take(ours, export(theirs))
    theirs.update("profile", text="later")
    rows = export(theirs)
    stores.put_away(theirs)
    with pytest.raises(longhold.InvalidInput, match="import an export"):
        ours.attach("theirs", f"sqlite:{theirs.path}/memories.db")
    assert (take(ours, rows), texts(ours)) == (1, {"profile": "later"})


@pytest.mark.parametrize("written", [bytes, in_format_1])
def test_a_memory_that_came_through_a_third_store_is_not_dropped(open_store, written):
    a, b, c = map(open_store, "abc")
    reuse(a, "a")
    c.remember("c", id="profile")
    reuse(b, "b")
    take(c, export(b))
    c.update("profile", text="latest")
    assert take(a, written(export(c))) == 3
    assert sides(a) == [["latest", "a", "c"]]


def test_a_forks_new_life_is_not_dropped_when_a_third_store_counts_it_as_the_first(open_store):
    (store := open_store()).remember("forgotten", id="profile")
    store.forget("profile")
    store, other = fork(open_store, store)
    (third := open_store("third")).remember("third", id="profile")
    other.remember("new", id="profile")
    take(third, export(other))
    assert (take(store, last_row(third)), texts(store)) == (1, {"profile": "new"})


@pytest.mark.parametrize("written", [bytes, in_format_1])
def test_the_latest_row_of_an_unrelated_memory_conflicts(open_store, written):
    ours, theirs = open_store("ours"), open_store("theirs")
    reuse(ours, "ours")
    theirs.remember("their first", id="profile")
    theirs.update("profile", text="theirs")
    assert (take(ours, written(last_row(theirs))), sides(ours)) == (1, [["theirs", "ours"]])


def test_a_row_of_format_1_that_cannot_be_told_from_a_forgotten_memory_is_reported(open_store):
    ours, theirs = open_store("ours"), open_store("theirs")
    reuse(ours, "ours")
    theirs.remember_many({"id": "profile", "text": text} for text in "123")
    done = ours.import_file(io.BytesIO(in_format_1(last_row(theirs))))
    assert (done.stored, list(done.left_out.values())) == (0, [1])
    assert take(ours, in_format_1(export(theirs))) == 3


@pytest.mark.parametrize(("life", "written"), [(0, bytes), (1, bytes), (0, in_format_1), (1, in_format_1)])
def test_no_part_of_a_forks_export_revives_a_forgotten_memory(open_store, life, written):
    ours, theirs = open_store("ours"), open_store("theirs")
    reuse(ours, "base") if life else ours.remember("base", id="profile")
    take(theirs, export(ours))
    for text in "123":
        theirs.update("profile", text=text)
    ours.forget("profile")
    ours.compact()
    rows = written(export(theirs)).splitlines()
    for part in (rows, rows[-1:], rows[2:], rows[::-1]):
        assert take(ours, b"\n".join(part)) == 0


def test_a_forgotten_row_keeps_out_the_versions_that_it_was_made_from(open_store, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH_EVENTS", 1)
    ours, theirs = open_store("ours"), open_store("theirs")
    theirs.remember_many({"id": "a", "text": text} for text in "123")
    take(ours, last_row(theirs))
    ours.forget("a")
    assert take(ours, export(theirs)) == 0


@pytest.mark.parametrize("seed", range(3))
def test_an_exported_row_names_the_version_that_its_parents_lead_to(open_store, seed):
    chance, pair = random.Random(seed), [open_store("ours"), open_store("theirs")]
    for step in range(60):
        chance.shuffle(pair)
        if (dice := chance.random()) < 0.1:
            pair[0].forget(chance.choice("ab"))
        elif dice < 0.3 and (rows := export(pair[1]).splitlines()):
            take(pair[0], b"\n".join(chance.sample(rows, len(rows) // 2 + 1)))
        else:
            pair[0].remember(f"note {step}", id=chance.choice("ab"))
        exported = list(map(json.loads, export(pair[0]).splitlines()))
        by_stamp = {(row["recorded_at"], row["version"]): row for row in exported}
        for row in exported:
            first = row
            while parent := by_stamp.get((first["parent"], first["version"] - 1)):
                first = parent
            assert (row["origin"], row["origin_version"]) == (first["recorded_at"], first["version"])


@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_clock_does_a_memory_never_shows_beside_its_successor(open_store, clock, seed):
    chance, store = random.Random(seed), open_store()
    written = [store.remember("note 0", id="0")]
    for step in range(1, 12):
        clock.offset = chance.choice([0, 0, YEAR, -YEAR, 3_600 * 10**6, -3_600 * 10**6])
        if chance.random() < 0.3:
            written.append(store.update(written[-1].id, importance=step / 12))
        else:
            written.append(store.remember(f"note {step}", id=str(step), supersedes=written[-1].id))
    take(copy := open_store("copy"), export(store))
    for clock.offset in (0, YEAR // 2, 2 * YEAR):
        for each in (store, copy):
            for memory in written:
                for later in (0, 1, 1_800 * 10**6):
                    moment = memory.recorded_at + timedelta(microseconds=later)
                    assert len(seen(each, moment)) == (moment >= written[0].recorded_at)


def test_a_first_write_dated_ahead_is_not_in_the_distant_past(store, clock):
    clock.offset = YEAR
    store.remember("note 1")
    clock.offset = 0
    for _ in range(2):
        assert seen(store, "2001-01-01") == seen(store, datetime.now(UTC) - timedelta(hours=1)) == []
        assert "1" in seen(store)
        store.remember("note 2")


@pytest.mark.parametrize("read", ["history", "inspect", "conflicts", "status", "import", "as_of"])
def test_a_write_overtakes_a_read_that_walks_a_history(open_store, clock, monkeypatch, read):
    store, other = open_store(), open_store("other")
    reuse(store, "ours")
    clock.offset = YEAR
    other.remember("theirs", id="profile")
    clock.offset = 0
    take(store, rows := export(other))
    owner, name = (Timeline, "in_force") if read == "as_of" else (Ledger, "chain")
    walk, overtaken = getattr(owner, name), []

    def walking(*arguments):
        monkeypatch.setattr(owner, name, walk)
        (writer := threading.Thread(target=store.remember, args=["meanwhile"])).start()
        writer.join(20)
        overtaken.append(not writer.is_alive())
        return walk(*arguments)

    monkeypatch.setattr(owner, name, walking)
    calls = {"import": lambda: take(store, rows), "as_of": lambda: seen(store)}
    calls |= {"history": lambda: store.history("profile"), "inspect": lambda: store.inspect("profile")}
    (calls.get(read) or getattr(store, read))()
    assert overtaken == [True]
