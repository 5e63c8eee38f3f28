"""The tools of the memory loop, and servers that read more than they write."""

import asyncio
import json

import pytest

from longhold.mcp import server


def test_messages_in_and_context_out(served):
    messages = [
        {"role": "user", "content": "I moved to Ghent, at last"},
        {"role": "assistant", "content": "Oh"},
    ]

    async def script(call):
        first = await call("remember_messages", messages=json.dumps(messages[:1]), session="s")
        assert (await call("remember_messages", messages=messages, session="s"))["stored"] == 1
        block = await call("context", query="Ghent")
        assert "I moved to Ghent, at last" in block["text"] and first["ids"][0] in block["ids"]
        assert await call("context", query="Ghent", exclude_session="s") == {"text": "", "ids": []}
        assert "messages must be a list" in await call("remember_messages", messages="hello", session="s")

    served(script)


def test_a_context_that_json_makes_longer_still_fits(served, store):
    store.remember_many([{"text": f"tea {n} " + '"' * 150, "id": f"{n:0200}"} for n in range(100)])

    async def script(call):
        assert (await call("context", max_tokens=3000))["ids"]  # every reply's size is checked

    served(script)


def test_an_exact_repeat_reinforces_and_keeps_what_is_new(served, store):
    async def script(call):
        made = await call("remember", text="Dana likes tea", tags=["a"], metadata={"a": 1})
        await asyncio.gather(*(call("remember", text="Dana likes tea") for _ in range(3)))
        again = await call(
            "remember", text="Dana likes tea", tier="identity_core", tags=["b"], metadata={"b": 2}
        )
        assert (again["id"], again["repeat"], again["reinforcements"]) == (made["id"], True, 4)
        assert (again["tier"], again["tags"], again["metadata"]) == (
            "identity_core",
            ["a", "b"],
            {"a": 1, "b": 2},
        )
        assert store.count() == 1
        for fields in ({"text": "Dana likes no tea"}, {"text": "Dana likes tea", "speaker": "Bo"}):
            assert "repeat" not in await call("remember", **fields)
        await asyncio.gather(*(call("remember", text="long " * 5000) for _ in range(4)))
        assert store.count() == 4

    served(script)


def test_a_model_is_shown_what_it_may_supersede_and_then_does(served, open_store):
    async def script(call):
        old = await call("remember", text="Dana is a vegetarian")
        assert "similar" not in await call("remember", text="The build uses Bazel")
        new = await call("remember", text="Dana is not a vegetarian", tags=["food"])
        assert new["similar"] == [old]
        assert old in (await call("similar", text="Dana is a vegetarian"))["memories"]
        done = await call("remember", text=new["text"], supersedes=[old["id"]])
        assert (done["id"], done["tags"], "similar" in done) == (new["id"], ["food"], False)
        versions = (await call("history", id=old["id"]))["versions"]
        assert [each.get("superseded_by") for each in versions] == [new["id"], None]
        assert f"superseded by {new['id']!r}" in await call("get", id=old["id"])
        assert (await call("status"))["count"] == 2

    served(script, open=lambda: open_store(embedder=...))


def test_it_writes_to_one_namespace_and_reads_several(served, store):
    for name in ("person", "other"):
        store.remember(f"tabs of {name}", id=name, namespace=name)

    async def script(call):
        await call("remember", text="tabs of project")
        for name, arguments in (("recall", {"query": "tabs"}), ("browse", {})):
            found = {it["text"]: it.get("namespace") for it in (await call(name, **arguments))["memories"]}
            assert found == {"tabs of person": "person", "tabs of project": None}
        assert "tabs of person" in (await call("context"))["text"]
        assert (await call("get", id="person"))["namespace"] == "person"
        assert "can only be read" in await call("forget", id="person", namespace="person")
        assert await call("forget", id="person") == {"forgotten": False}
        assert "no memory" in await call("history", id="other")
        assert (await call("status"))["namespaces"] == ["project", "person"]

    served(script, "project", also_read=["person", "project"])
    assert [store.count(namespace=name) for name in ("project", "person")] == [1, 1]


def test_a_read_only_server_writes_nothing(served, store):
    store.remember("tea", id="tea")

    async def script(call):
        offered = {tool.name for tool in (await call.client.list_tools()).tools}
        assert offered == {"context", "recall", "similar", "get", "history", "browse", "status"}
        assert "read-only" in await call("forget", id="tea")
        assert "Call recall" in call.client.instructions and "Call remember" not in call.client.instructions

    served(script, read_only=True)
    assert store.status().events == 1


@pytest.mark.parametrize(
    ("options", "cause"), [("--also-read me", "name the one to write to"), ("-n a --also-read ''", "empty")]
)
def test_the_options_are_checked(run, monkeypatch, options, cause):
    served = []
    monkeypatch.setattr(server, "serve", lambda _, access, __: served.append(access))
    assert cause in run(f"mcp {options}").err and run("mcp -n a --also-read b --read-only").code == 0
    assert [(each.namespaces, each.also_reads, each.read_only) for each in served] == [(("a",), ("b",), True)]


def test_the_calling_model_consolidates(served, store):
    ids = store.remember_many([{"text": "I moved to Ghent"}, {"text": "word " * 2000}])

    def answer(text, source="E1"):
        return {"facts": [{"text": text, "sources": [source]}]}

    async def script(call):
        first = await call("consolidate")
        assert "I moved to Ghent" in first["prompt"]
        assert "not used" in (await call("consolidate", answers={"guess": answer("Wrong")}))["more"]
        assert "Mend the answer" in await call("consolidate", answers={first["task"]: answer("Wrong", "E9")})
        second = await call("consolidate", answers={first["task"]: answer("Dana lives in Ghent")})
        assert (second["episodes"], second["added"]) == (1, 1)
        answers = {second["task"]: answer("Dana repeats a word")}
        third = await call("consolidate", answers=answers)
        assert "is long" in third["more"]
        assert (await call("consolidate", answers=answers | {third["task"]: {"facts": []}}))["done"]
        assert await call("consolidate") == {"done": True}

    served(script)
    assert [(fact.text, fact.sources) for fact in store.browse({"kind": "semantic"})] == [
        ("Dana lives in Ghent", ids[:1]),
        ("Dana repeats a word", ids[1:]),
    ]
