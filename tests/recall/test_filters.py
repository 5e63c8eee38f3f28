"""The filter language, against a plain reading of its rules, in the partitions and in routing."""

import operator
import random

import pytest

import longhold
from longhold.domain.model.drafts import new_draft, to_events
from longhold.domain.replication.routing import Routing

MISSING = object()
VALUES = [
    0,
    1,
    10,
    10.0,
    -2.5,
    2**53,
    2**53 + 1,
    "10",
    "",
    "a",
    "ab",
    "é",
    True,
    False,
    None,
    [1, "a"],
    [],
    {"b": 1},
]
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def kind(value):
    return float if type(value) is int else type(value)


def equal(found, wanted):
    return kind(found) is kind(wanted) and found == wanted


def holds(found, name, operand):
    if name in ORDERINGS:
        return kind(found) is kind(operand) and ORDERINGS[name](found, operand)
    if name == "$contains":
        if isinstance(found, list):
            return any(equal(each, operand) for each in found)
        return isinstance(found, str) and isinstance(operand, str) and operand in found
    if name == "$exists":
        return (found is not MISSING) == operand
    return any(equal(found, each) for each in (operand if "in" in name else [operand])) == (
        name in ("$eq", "$in")
    )


def matches(record, where):
    [(name, operand)] = where.items()
    if name in ("$and", "$or"):
        return (all if name == "$and" else any)(matches(record, part) for part in operand)
    if name == "$not":
        return not matches(record, operand)
    found = record
    for key in name.split("."):
        found = found.get(key, MISSING) if isinstance(found, dict) else MISSING
    return all(holds(found, *condition) for condition in operand.items())


def random_filter(chance, depth=0):
    if depth < 3 and chance.random() < 0.4:
        name = chance.choice(["$and", "$or", "$not"])
        parts = [random_filter(chance, depth + 1) for _ in range(2)]
        return {name: parts[0] if name == "$not" else parts}
    comparable = [value for value in VALUES if kind(value) in (float, str)]
    on_metadata = [
        {chance.choice(["$eq", "$ne", "$contains"]): chance.choice(VALUES)},
        {chance.choice(["$in", "$nin"]): chance.sample(VALUES, 3)},
        {chance.choice(list(ORDERINGS)): chance.choice(comparable)},
        {"$exists": chance.random() < 0.5},
    ]
    return chance.choice(
        [
            *(
                {chance.choice(["metadata.a", "metadata.a.b", "metadata.c"]): each}
                for each in on_metadata * 2
            ),
            {"importance": {chance.choice(list(ORDERINGS)): chance.choice([0.1, 0.5])}},
            {"tier": {"$in": ["archive"]}},
            {"tags": {"$contains": "x"}},
            {"text": {"$contains": "7"}},
            {"session": chance.choice([{"$exists": False}, {"$ne": "s"}])},
        ]
    )


def random_record(chance, number):
    return {
        "id": str(number),
        "text": f"note {number}",
        "vector": [1, number],
        "importance": chance.choice([0.1, 0.5, 0.9]),
        "tier": chance.choice(["archive", "long_term"]),
        "tags": chance.sample(["x", "y", "xy"], chance.randrange(3)),
        "metadata": {key: chance.choice(VALUES) for key in "ac" if chance.random() < 0.8},
        **({"session": chance.choice("st")} if chance.random() < 0.5 else {}),
    }


def test_one_definition_serves_recall_browse_count_forget_and_routing(open_store):
    chance, store = random.Random(0), open_store(partition_capacity=70)
    records = [random_record(chance, number) for number in range(150)]
    store.remember_many(records)
    events = to_events([new_draft(record, "default", 0) for record in records])
    sizes = set()
    for _ in range(300):
        where = random_filter(chance)
        expected = [record["id"] for record in records if matches(record, where)]
        sizes.add(len(expected))
        assert [each.id for each in store.browse(where)] == expected, where
        assert store.count(where) == len(expected)
        assert {hit.memory.id for hit in store.recall(vector=[1, 0], where=where, k=150)} == set(expected)
        homes, _ = Routing([{"where": where, "strategy": "selective", "to": ["b"]}], "ab").route(events)
        assert [record["id"] for record, home in zip(records, homes, strict=True) if home == 2] == expected
    assert len(sizes) > 50
    assert store.forget_all(namespace="default", where={"tier": "archive"}) == 150 - store.count() > 0


def nested(depth):
    return {"$not": nested(depth - 1)} if depth else {"tier": "archive"}


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"colour": "red"}, "unknown field"),
        ({"tier": {"$like": "a"}}, "unknown operator"),
        ({"tier": "gold"}, "must be one of"),
        ({"created_at": {"$gt": "soon"}}, "ISO 8601"),
        ({"metadata.a": {"$in": "abc"}}, "takes a list"),
        ("tier = 1", "must be a dict"),
        (nested(33), "limit of 32"),
    ],
)
def test_a_bad_filter_is_refused_and_forgets_nothing(store, where, cause):
    store.remember("kept")
    with pytest.raises(longhold.InvalidInput, match=cause):
        store.forget_all(namespace="default", where=where)
    assert store.count() == 1
