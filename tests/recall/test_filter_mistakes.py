"""Filters that could be misread: operators without their `$`, and dates without a time."""

import operator
from datetime import UTC, date, datetime, timedelta

import pytest
import stores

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
