"""Arguments as models send them."""

import ast
from pathlib import Path

import pytest

import longhold.mcp

pytestmark = pytest.mark.usefixtures("store")


@pytest.mark.parametrize("nothing", ["", "null", " ", "None", "none", None])
def test_every_optional_argument_can_be_left_out_in_words(served, store, nothing):
    before = store.remember("likes tea", id="a", tags=["x"], speaker="Dana", expires_at="2999-01-01")
    needed = {"id": "a", "text": "owns a bicycle", "query": "tea"}

    async def script(call):
        schemas = {tool.name: tool.input_schema for tool in (await call.client.list_tools()).tools}

        async def padded(name, **given):
            required = {each: needed[each] for each in schemas[name].get("required", ())}
            reply = await call(name, **dict.fromkeys(schemas[name]["properties"], nothing) | required | given)
            assert isinstance(reply, dict), reply
            return reply

        assert (await padded("remember")).keys() == {"id", "text", "created_at", "version"}
        assert [each["id"] for each in (await padded("recall"))["memories"]] == ["a"]
        for name in ("get", "browse", "status"):
            assert await padded(name) == await call(name, **({"id": "a"} if name == "get" else {}))
        await padded("update", importance=0.9)
        after = store.get("a")
        before.importance, before.version, before.recorded_at = 0.9, 2, after.recorded_at
        assert after == before
        assert (await padded("reinforce"))["reinforcements"] == 1
        assert await padded("forget") == {"forgotten": True}

    served(script)
    assert store.namespaces() == ["default"]


def test_text_is_read_as_the_importer_reads_it(served):
    async def script(call):
        made = await call(
            "remember", text="null", tags="build, ci", tier="Active Context", kind="Semantic",
            importance="0.75", metadata='{"n": 1}', expires_at="never", session="7",
        )  # fmt: skip
        fields = [
            made[name] for name in ("text", "tags", "tier", "kind", "importance", "metadata", "session")
        ]
        assert fields == ["null", ["build", "ci"], "active_context", "semantic", 0.75, {"n": 1}, "7"]
        changed = await call("update", id=made["id"], tier="Long Term", tags='["a, b"]', clear='["session"]')
        assert changed["tags"] == ["a, b"] and not changed.keys() & {"tier", "session"}
        assert (await call("browse", where='{"metadata.n": 2}', limit="3", newest_first="false"))[
            "total"
        ] == 0

    served(script)


def test_placeholders_in_a_list_are_left_out(served, store):
    store.remember("likes tea", id="a", tags=["x"], speaker="Dana", session="s")

    async def script(call):
        for nothing in ([""], ["null"], [None, " "], '[""]', ",", "null, none"):
            changed = await call("update", id="a", tags=nothing, clear=nothing, importance=0.9)
            assert changed["tags"] == ["x"]
        assert (await call("update", id="a", tags=["y", "null"]))["tags"] == ["y"]
        assert "tags" not in await call("update", id="a", tags="[]")
        await call("update", id="a", tags="z")
        assert "tags" not in await call("update", id="a", clear="tags")
        assert not (await call("update", id="a", clear="session, speaker")).keys() & {"session", "speaker"}

    served(script)


def test_errors_are_plain_sentences(served):
    async def script(call):
        for name, arguments, error in (
            ("remember", {}, "remember needs text, a string"),
            ("remember", {"text": ""}, "text must not be blank"),
            ("remember", {"text": "a", "importance": 5}, "importance must be a number from 0 to 1, not 5"),
            ("remember", {"text": "a", "importance": True},
             "importance must be a number from 0 to 1, not true"),
            ("recall", {"query": "a", "k": True}, "k must be a whole number from 1 to 50, not true"),
            ("remember", {"text": "a", "kind": "Fact"},
             'kind must be one of episodic, semantic, procedural, not "Fact"'),
            ("remember", {"text": "a", "tags": [1]}, "tags must be a list, with each item a string, not [1]"),
            ("recall", {"query": "a", "k": 99}, "k must be a whole number from 1 to 50, not 99"),
            ("browse", {"where": "tier = 1"}, 'where must be a JSON object, not "tier = 1"'),
            ("browse", {"offset": -1}, "offset must be a whole number of at least 0, not -1"),
            ("browse", {"newest_first": "up"}, 'newest_first must be true or false, not "up"'),
            ("update", {"id": "a", "text": "null"}, "give a field to change"),
            ("update", {"id": "a", "tags": "x", "clear": ["tags"]}, "tags cannot be both set and cleared"),
        ):  # fmt: skip
            assert await call(name, **arguments) == error
        assert (await call("search")).startswith("there is no tool 'search': the tools are context, ")

    served(script)


def test_the_server_uses_no_private_name_that_it_does_not_define():
    for file in Path(longhold.mcp.__file__).parent.glob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
        own |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)} | {"_exit", "__name__"}
        assert {node.attr for node in attributes if node.attr.startswith("_")} <= own | {"__init__"}
        assert not [node.module for node in nodes if isinstance(node, ast.ImportFrom) and "._" in node.module]
