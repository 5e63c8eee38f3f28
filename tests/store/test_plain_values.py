"""A subclass of str, int or float is its plain value, and a UUID is its text."""

import asyncio
from datetime import UTC, date, datetime
from enum import Enum
from uuid import UUID

import pytest

import longhold
from longhold.langgraph import LongholdStore

ID = UUID("12345678-1234-5678-1234-567812345678")


def member(value):
    """It prints as `Local.ONE`, and no actor could import its class."""
    return Enum("Local", {"ONE": value}, type=type(value)).ONE


@pytest.mark.parametrize(("name", "text"), [(member("alice"), "alice"), (ID, str(ID))], ids=["enum", "uuid"])
def test_a_name_is_its_text_in_every_call(store, name, text):
    made = store.remember("likes tea", id=name, namespace=name, session=name, speaker=name)
    assert (made.id, made.namespace, made.session, made.speaker) == (text,) * 4
    assert store.get(text, namespace=text) == store.get(name, namespace=name) == made
    assert store.remember_many([{"text": "likes green tea", "id": name}], namespace=name) == [text]
    assert store.update(name, namespace=name, session=name).version == 3
    assert store.reinforce(name, namespace=name).reinforcements == 1
    assert store.inspect(name, namespace=name).memory == store.history(name, namespace=name)[-1]
    assert store.count({"id": name, "session": {"$in": [name], "$contains": name}}, namespace=[name]) == 1
    assert [hit.memory.id for hit in store.recall(member("tea"), namespace=name)] == [text]
    with pytest.raises(longhold.InvalidInput, match="supersede itself"):
        store.remember("likes coffee", id=text, namespace=name, supersedes=name)
    store.remember("likes coffee", id="new", namespace=name, supersedes=name)
    assert [each.id for each in store.browse(namespace=text)] == ["new"]
    assert store.forget(text, namespace=text) and store.forget_all(namespace=name) == 1


def test_fields_and_filters_take_members(store):
    metadata = {member("n"): member(3), "list": [member(0.5), member("x")]}
    fields = {"tier": member("archive"), "importance": member(0.25), "tags": [member("a")]}
    store.remember_many([{member("text"): member("tea"), "id": "a", "metadata": metadata, **fields}])
    store.remember("other", id="b")
    patch = {member("metadata"): {member("more"): member("y")}, member("text"): member("chai")}
    memory = store.update("a", if_version=member(1), **patch)
    assert (memory.text, memory.tier, memory.importance, memory.tags) == ("chai", "archive", 0.25, ["a"])
    assert memory.metadata == {"n": 3, "list": [0.5, "x"], "more": "y"}
    for where in (
        {member("metadata.n"): {member("$gte"): member(3)}},
        {member("$and"): [{"tags": {"$contains": member("a")}}, {"text": {"$exists": True}}]},
        {"importance": {"$lt": member(0.5)}, "tier": member("archive")},
    ):
        assert [each.id for each in store.browse(where, limit=member(5))] == ["a"]


def test_settings_take_members(open_store):
    store = open_store(backends={member("db"): member("sqlite:a.db")}, routing=member("write-through"))
    store.attach(member("more"), member("sqlite:b.db"))
    store.detach(member("db"))
    assert list(store.status().backends) == ["more"]


def test_langgraph_takes_members_uuids_and_times(store):
    graphs, noon = LongholdStore(store), datetime(2026, 3, 31, 12, tzinfo=UTC)
    graphs.put((member("users"),), member("alice"), {"by": [ID], "at": noon, ID: {"on": date(2026, 3, 31)}})
    value = {"by": [str(ID)], "at": "2026-03-31T12:00:00+00:00", str(ID): {"on": "2026-03-31"}}
    assert graphs.get(("users",), "alice").value == value
    assert asyncio.run(graphs.aget(("users",), key=member("alice"))).value == value
    for filter in ({"by": [ID]}, {member("at"): {"$gte": noon}}, {ID: {"on": {"$in": [noon.date()]}}}):
        assert [item.key for item in graphs.search(("users",), filter=filter)] == ["alice"]
    graphs.delete(("users",), member("alice"))
    assert graphs.get(("users",), "alice") is None
