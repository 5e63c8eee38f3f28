"""Filters that could be misread: operators without their `$`, and dates without a time."""

import json
import operator
import tomllib
from datetime import UTC, date, datetime, timedelta

import pytest
import stores
import tomli_w

import longhold
from longhold.langgraph import LongholdStore


@pytest.mark.parametrize(
    ("where", "advice"),
    [
        ({"metadata.n": {"gte": 1}}, 'write "$gte"'),
        ({"$not": {"metadata.n": {"gte": 1}}}, 'write "$gte"'),
        ({"metadata.n": {"$not": {"IN": [1]}}}, 'write "$in"'),
        ({"metadata.n": {"$gte": 1, "lt": 5}}, 'write "$lt"'),
        ({"$not": {"metadata.n": {">=": 1}}}, 'write "$gte"'),
        ({"$not": {"session": {"ne": "a"}}}, 'write "$ne"'),
        ({"tags": {"contains": "a"}}, 'write "$contains"'),
        ({"created_at": {"lt": "2999-01-01"}}, 'write "$lt"'),
        ({"OR": [{"id": "a"}]}, 'write "$or"'),
        ({"$not": {"metadata.a": {"n": {"gte": 1}}}}, 'write "$gte"'),
        ({"$not": {"metadata.a": {"n": {"$gte": 1}}}}, 'name the field "metadata.a.n"'),
        ({"$not": {"id": ["alice"]}}, 'write {"id": {"$in": [...]}}'),
        ({"$not": {"text": {"regex": "n"}}}, 'write "$contains"'),
        ({"$not": {"session": {"starts_with": "a"}}}, 'write "$contains"'),
        ({"$not": {"session": {"sounds": "a"}}}, "a condition on it takes $eq"),
        ({"$not": {"id": 5}}, "in quotes"),
        ({"id": {"$nin": ["a", None]}}, "in quotes"),
        ({"speaker": {"$ne": 5}}, "in quotes"),
        ({"$not": {"text": {"$contains": ["a"]}}}, "one string"),
        ({"$not": {"namespace": {"$gt": 1}}}, "in quotes"),
        ({"$not": {"tags": {"$contains": ["alice"]}}}, "takes one tag"),
        ({"$not": {"tags": [1]}}, "list of strings"),
        ({"$not": {"metadata.n": {"ge": 1}}}, 'write "$gte"'),
        ({"$not": {"metadata.n": {"between": [1, 5]}}}, 'write "$gte" and "$lte"'),
        ({"$not": {"metadata.n": {"LIKE": "a"}}}, 'write "$contains"'),
        ({"$not": {"metadata.n.$gte": 1}}, 'write {"metadata.n": {"$gte": ...}}'),
    ],
)
def test_a_misplaced_operator_is_refused_and_forgets_nothing(store, where, advice):
    store.remember("kept", metadata={"n": 2})
    with pytest.raises(longhold.InvalidInput) as refusal:
        store.forget_all(namespace="default", where=where)
    assert advice in str(refusal.value) and store.count() == 1


def test_eq_compares_with_such_a_dict(store):
    graphs = LongholdStore(store)
    graphs.put(("a",), "key", {"n": {"gte": 1}})
    assert store.count({"metadata.value.n": {"$eq": {"gte": 1}}}, namespace="langgraph.a") == 1
    assert len(graphs.search(("a",), filter={"n": {"$eq": {"gte": 1}}})) == 1
    with pytest.raises(longhold.InvalidInput, match=r"without its \$"):
        graphs.search(("a",), filter={"n": {"gte": 1}})


def test_a_store_that_saved_such_a_routing_rule_opens_and_routes_as_before(open_store):
    def rules(operand):
        return [{"where": {"$or": [{"metadata.n": operand}]}, "strategy": "selective", "to": ["db"]}]

    with pytest.raises(longhold.InvalidInput, match=r"without its \$"):
        open_store(routing=rules({"gte": 1}))
    stores.put_away(store := open_store(routing=rules({"placeholder": 1})))
    file = store.path / "longhold.toml"
    file.write_text(file.read_text().replace("placeholder", "gte"))
    store = open_store()
    store.remember("routed", id="a", metadata={"n": {"gte": 1}})
    store.sync()
    assert store.inspect("a").versions == {"db": 1, "cold": None}


@pytest.mark.parametrize(
    ("where", "routed"),
    [
        ({"$not": {"id": ["a"]}}, "ab"),
        ({"text": {"regex": "n"}}, ""),
        ({"id": {"$in": [5, "a"], "$ne": 5}}, "a"),
        ({"id": {"$ne": 5}}, "ab"),
        ({"id": {"$not": {"$gt": 5, "$eq": "a"}}}, "ab"),
        ({"session": {"$in": [None, 5]}}, "b"),
        ({"tags": {"$contains": ["x"]}}, ""),
        ({"metadata.n.$gte": 1}, "a"),
        ({"metadata.m": {"like": 1}}, "b"),
    ],
)
def test_saved_rules_that_are_now_refused_keep_their_meaning(open_store, where, routed):
    stores.put_away(store := open_store(routing=[{"strategy": "selective", "to": ["db"]}]))
    settings = tomllib.loads((file := store.path / "longhold.toml").read_text())
    settings["routing"][0]["where"] = json.dumps(where)
    file.write_text(tomli_w.dumps(settings | {"format": 1}))
    store = open_store()
    store.remember("n", id="a", session="s", tags=["x"], metadata={"n": {"$gte": 1}})
    store.remember("n", id="b", metadata={"m": {"like": 1}})
    store.sync()
    assert "".join(id for id in "ab" if store.inspect(id).versions["cold"] is None) == routed


@pytest.mark.parametrize(("offset", "hours"), [("+02:00", 2), ("-0500", -5), (" +02", 2), ("Z", 0)])
def test_a_date_with_an_offset_is_that_whole_day_there(store, offset, hours):
    start = datetime(2026, 3, 31, tzinfo=UTC) - timedelta(hours=hours)
    tick, whole, day = timedelta(microseconds=1), timedelta(days=1), f"2026-03-31{offset}"
    moments = [start - tick, start, start + whole - tick, start + whole]
    store.remember_many([{"text": "a", "created_at": moment} for moment in moments])
    assert [each.created_at for each in store.browse({"created_at": day})] == moments[1:3]
    assert store.count({"created_at": {"$lte": day}}) == 3
    assert store.remember("a", created_at=day).created_at == start


@pytest.mark.parametrize("field", ["created_at", "expires_at"])
def test_a_bare_date_is_its_whole_day_in_utc_for_every_operator(open_store, field):
    store, day = open_store(timezone="Asia/Tokyo", partition_capacity=2), date(2926, 3, 31)
    start, tick, whole = datetime(2926, 3, 31, tzinfo=UTC), timedelta(microseconds=1), timedelta(days=1)
    moments = [start - tick, start, start + whole / 2, start + whole - tick, start + whole]
    store.remember_many([{"text": "a", field: moment} for moment in moments])

    def found(condition):
        return [getattr(each, field) for each in store.browse({field: condition})]

    for operand in (day, "2926-03-31", " 29260331 "):
        for name in ("eq", "ne", "gt", "gte", "lt", "lte"):
            holds = getattr(operator, name.replace("te", "e"))
            assert found({f"${name}": operand}) == [each for each in moments if holds(each.date(), day)]
        assert found(operand) == found({"$in": [operand]}) == moments[1:4]
        assert found({"$nin": [operand]}) == found({"$not": operand}) == moments[::4]
    assert found({"$lte": "2926-03-31T00:00"}) == found({"$lte": start}) == moments[:2]


def test_as_of_a_bare_date_takes_in_that_day_so_far(store):
    made = store.remember("tea", expires_at=datetime.now(UTC) + timedelta(minutes=30))
    day = made.recorded_at.date()
    assert [hit.memory for hit in store.recall("tea", as_of=day.isoformat())] == [made]
    assert store.recall("tea", as_of=day - timedelta(days=1)) == []
