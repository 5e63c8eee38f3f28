"""LangGraph's store interface, against LangGraph itself."""

import asyncio
import random
from datetime import timedelta
from typing import TypedDict

import pytest
import stores
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, PutOp
from langgraph.store.memory import InMemoryStore

import longhold
from longhold.adapters.models import DEFAULT_MODEL
from longhold.domain.model import times
from longhold.langgraph import LongholdStore

LABELS = ["a", "b", "ab", "é *", "c/d"]


class Turn(TypedDict, total=False):
    said: str
    recalled: list[str]


def listen(turn: Turn, *, store: BaseStore):
    found = store.search(("users", "dana"), query=turn["said"], limit=1)
    store.put(("users", "dana"), turn["said"], {"fact": turn["said"]})
    return {"recalled": [item.value["fact"] for item in found]}


def graph_on(store):
    builder = StateGraph(Turn).add_node(listen).add_edge(START, "listen")
    return builder.compile(store=LongholdStore(store, fields=["fact"]))


def test_a_graph_remembers_across_two_runs(open_store):
    first = open_store(embedder=DEFAULT_MODEL)
    assert graph_on(first).invoke({"said": "I live in Oslo"})["recalled"] == []
    graph_on(first).invoke({"said": "I am allergic to peanuts"})
    stores.put_away(first)
    graph = graph_on(open_store(embedder=DEFAULT_MODEL))
    assert graph.invoke({"said": "What must I not eat?"})["recalled"] == ["I am allergic to peanuts"]
    assert asyncio.run(graph.ainvoke({"said": "Which city is home?"}))["recalled"] == ["I live in Oslo"]


def random_value(chance):
    value = {"n": chance.choice([-2, 2, 2.0, 3.5, 7]), "word": chance.choice(["x", "y", "2", ""])}
    extras = {
        "maybe": chance.choice([None, "x", True, False]),
        "inner": chance.choice([{"a": 2}, {"a": 3, "b": "x"}, {"b": None}, None]),
        "list": chance.choice([[], [2], [2, "x"]]),
    }
    return value | {key: each for key, each in extras.items() if chance.random() < 0.6}


def random_filter(chance):
    conditions = list(random_value(chance).items())
    conditions += [("n", {chance.choice(["$gt", "$gte", "$lt", "$lte"]): chance.choice([2, 3.5])})] * 2
    conditions += [(key, {chance.choice(["$eq", "$ne"]): each}) for key, each in random_value(chance).items()]
    return dict(chance.sample(conditions, chance.randint(0, 2)))


def seen(item):
    return item and (item.namespace, item.key, item.value)


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_agree_with_the_in_memory_store(store, seed):
    chance, ours, theirs = random.Random(seed), LongholdStore(store), InMemoryStore()
    store.remember("no graph sees this", namespace="a")
    found = 0

    def path(least=1):
        return tuple(chance.choices(LABELS[: 2 + seed], k=chance.randint(least, 3)))

    def both(method, *arguments, **options):
        return [getattr(each, method)(*arguments, **options) for each in (ours, theirs)]

    for _ in range(250):
        namespace, key = path(), chance.choice("klm")
        match chance.choice(["put", "put", "delete", "get", "search", "search", "list", "batch"]):
            case "put":
                both("put", namespace, key, random_value(chance), index=chance.choice([None, False]))
            case "delete":
                both("delete", namespace, key)
            case "get":
                a, b = both("get", namespace, key)
                assert seen(a) == seen(b)
            case "batch":
                values = (chance.choice([None, random_value(chance)]) for _ in range(2))
                a, b = both(
                    "batch", [*(PutOp(namespace, key, each) for each in values), GetOp(namespace, key)]
                )
                assert list(map(seen, a)) == list(map(seen, b))
            case "search":
                prefix, filter = path(0)[:2], random_filter(chance)
                a, b = both("search", prefix, filter=filter, limit=1000)
                # Theirs goes namespace by namespace. Within one, the order is the same.
                assert [seen(i) for i in sorted(a, key=lambda i: i.namespace)] == [
                    seen(i) for i in sorted(b, key=lambda i: i.namespace)
                ], filter
                assert ours.search(prefix, filter=filter, offset=1, limit=2) == a[1:3]
                found += len(a)
            case "list":
                # Theirs also lists namespaces that are empty, or were only read.
                tidy = InMemoryStore()
                tidy.batch([PutOp(*seen(item)) for item in theirs.search((), limit=1000)])
                prefix, suffix = (tuple(chance.choice([it, "*"]) for it in path(0)[:2]) for _ in range(2))
                asked = {"prefix": prefix, "suffix": suffix, "max_depth": chance.choice([None, 1, 2])}
                asked |= {"offset": chance.randint(0, 1), "limit": chance.choice([2, 100])}
                assert ours.list_namespaces(**asked) == tidy.list_namespaces(**asked)
    assert found > 50


def test_a_query_searches_the_indexed_fields_and_the_rest_follows(open_store):
    items = LongholdStore(open_store(embedder=DEFAULT_MODEL), fields=["text"])
    items.put(("u", "1"), "food", {"text": "likes pizza", "note": "sailing boats", "n": 1})
    items.put(("u", "2"), "hobby", {"text": "likes pizza", "note": "sailing boats", "n": 2}, index=["note"])
    items.put(("u", "2"), "hidden", {"text": "sailing", "n": 3}, index=False)
    found = items.search(("u",), query="yachts")
    assert [item.key for item in found] == ["hobby", "food", "hidden"]
    assert found[0].score > found[1].score and found[2].score is None
    assert [item.key for item in items.search(("u",), query="yachts", offset=1, limit=1)] == ["food"]
    assert [item.key for item in items.search(("u",), query="yachts", filter={"n": 1})] == ["food"]


def test_an_item_expires_unless_reads_refresh_it(store, monkeypatch):
    items = LongholdStore(store, ttl={"default_ttl": 60})
    for key in ("read", "peeked"):
        items.put(("u",), key, {"n": 1})
    items.put(("u",), "kept", {"n": 1}, ttl=None)
    for key in ("read", "peeked"):  # as if they were written 50 minutes ago
        expiry = store.get(key, namespace="langgraph.u").expires_at - timedelta(minutes=50)
        store.update(key, namespace="langgraph.u", expires_at=expiry)
    before = items.get(("u",), "read", refresh_ttl=False)
    assert items.get(("u",), "read") == items.get(("u",), "read") == before
    assert len(store.history("read", namespace="langgraph.u")) == 3
    assert items.get(("u",), "peeked", refresh_ttl=False)

    now = times.now
    monkeypatch.setattr(times, "now", lambda: now() + 30 * 60 * 10**6)
    assert [item.key for item in items.search(("u",), refresh_ttl=False)] == ["read", "kept"]
    assert items.get(("u",), "peeked") is None


def test_a_batch_with_a_bad_value_changes_nothing(store):
    items = LongholdStore(store)
    items.put(("u",), "old", {"n": 1})
    bad = PutOp(("u",), "bad", {"n": {1, 2}})
    with pytest.raises(longhold.InvalidInput, match="set"):
        items.batch([PutOp(("u",), "old", None), PutOp(("u",), "new", {"n": 2}), bad])
    assert [item.key for item in items.search(())] == ["old"]


@pytest.mark.parametrize("fields", ["$", "note"])
@pytest.mark.parametrize(
    ("note", "query"),
    [
        ("apples\nbananas", "bananas"),
        ("apples\r\n\tbananas", "bananas"),
        ("apples\fbananas\x1bcherries", "bananas"),
        ('she said "bananas"', "bananas"),
        ("C:\\new\\bananas", "new"),
        ("[draft] C:\\new", "new"),
        ("pommes\néclairs", "éclairs"),
        ("苹果\n香蕉", "香蕉"),
        ({"lists": [["apples\0bananas"]]}, "bananas"),
        ({"apples\bbananas": 1}, "bananas"),
        ('["\\ud800", "apples\\nbananas"]', "bananas"),
    ],
)
def test_a_word_beside_an_escape_is_found(store, fields, note, query):
    items = LongholdStore(store, fields=fields)
    items.put(("u",), "wanted", {"note": note})
    items.put(("u",), "other", {"note": "pears"})
    assert [(item.key, item.value) for item in items.search(("u",), query=query)] == [
        ("wanted", {"note": note})
    ]


def test_the_text_of_an_item_has_no_escapes(store):
    LongholdStore(store).put(("u",), "k", {"note": 'apples\n"bananas"', "path": "C:\\new"})
    assert store.get("k", namespace="langgraph.u").text == '{"note": "apples\n"bananas"", "path": "C:\\new"}'


def test_an_item_whose_text_has_escapes_is_read_and_found(store):
    """Release 0.1.0 stored items so."""
    value = {"note": "apples\nbananas"}
    metadata = {"value": value, "indexed": True, "ttl": None, "updated_at": "2026-01-01T00:00:00+00:00"}
    store.remember('{"note": "apples\\nbananas"}', id="old", namespace="langgraph.u", metadata=metadata)
    items = LongholdStore(store)
    assert items.get(("u",), "old").value == value
    assert [item.value for item in items.search(("u",), query="bananas")] == [value]


class Hashed:
    name = "hashed"

    def embed(self, texts):
        return [[random.Random(f"{text}{at}").gauss(0, 1) for at in range(8)] for text in texts]


@pytest.mark.parametrize("embedder", [Hashed(), None], ids=["model", "no embedder"])
def test_the_pages_of_a_query_fit_together(open_store, embedder):
    chance, graphs = random.Random(0), LongholdStore(open_store(embedder=embedder))
    words = ["tea", "jam", "rye", "oat", "fig", "nut", "egg", "ham"]
    values = [{"fact": " ".join(["tea", *chance.choices(words, k=chance.randrange(9))])} for _ in range(200)]
    graphs.batch(PutOp(("a",), str(n), it, index=None if n % 20 else False) for n, it in enumerate(values))
    whole = graphs.search(("a",), query="tea with jam", limit=500)
    scores = [item.score for item in whole[:190]]
    assert len({item.key for item in whole}) == 200 and scores == sorted(scores, reverse=True)
    for size in (10, 33):
        pages = (
            graphs.search(("a",), query="tea with jam", limit=size, offset=at) for at in range(0, 200, size)
        )
        assert [item.key for page in pages for item in page] == [item.key for item in whole]
