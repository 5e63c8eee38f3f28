"""The MCP server's tools, driven by the SDK's client in this process."""

import json
import threading

import pytest

import longhold
from longhold.domain.model.labels import KINDS, TIERS


def test_the_tools_are_described(served):
    async def script(call):
        tools = {tool.name: tool for tool in (await call.client.list_tools()).tools}
        assert set(tools) == {
            "remember",
            "recall",
            "get",
            "update",
            "reinforce",
            "forget",
            "browse",
            "status",
            *("remember_messages", "context", "similar", "history", "consolidate"),
        }
        assert all(tool.description for tool in tools.values())
        assert tools["recall"].annotations.read_only_hint and tools["forget"].annotations.destructive_hint
        fields = tools["remember"].input_schema["properties"]
        assert [tuple(fields[name]["anyOf"][0]["enum"]) for name in ("tier", "kind")] == [TIERS, KINDS]

    served(script)


def test_a_speaker_is_set_shown_and_cleared(served):
    async def script(call):
        id = (await call("remember", text="likes tea", speaker="Dana"))["id"]
        [hit] = (await call("recall", query="tea", where={"speaker": "Dana"}))["memories"]
        assert hit["speaker"] == "Dana"
        assert (await call("update", id=id, speaker="Bo"))["speaker"] == "Bo"
        assert (await call("update", id=id, clear=["speaker"])).keys() == {
            "id",
            "text",
            "created_at",
            "version",
        }

    served(script)


def test_a_memory_from_birth_to_forgetting(served, store):
    async def script(call):
        made = await call(
            "remember", text="likes tea", tags=["drink"], expires_at="2999-01-01", metadata={"n": 1}
        )
        id = made["id"]
        assert await call("get", id=id) == made
        [hit] = (await call("recall", query="tea", where={"metadata.n": 1}))["memories"]
        assert hit.pop("score") > 0 and hit == made
        changed = await call("update", id=id, text="[1]", expires_at="never")
        assert (changed["text"], changed["tags"], "expires_at" in changed) == ("[1]", ["drink"], False)
        assert "version 2, not 1" in await call("update", id=id, importance=1, if_version=1)
        assert (await call("reinforce", id=id))["reinforcements"] == store.get(id).reinforcements == 1
        new = await call("remember", text="likes coffee", supersedes=id)
        assert await call("browse") == {"memories": [new], "total": 1}
        assert (await call("status"))["namespaces"] == ["default"]
        assert [await call("forget", id=new["id"]) for _ in "12"] == [
            {"forgotten": True},
            {"forgotten": False},
        ]
        assert "no memory" in await call("get", id=new["id"])
        assert "unknown field" in await call("recall", query="tea", where={"colour": 1})
        assert "no argument 'filter'" in await call("browse", filter={"tier": "archive"})

    served(script)


def test_a_confined_server_reaches_no_other_namespace(served, store):
    store.remember("secret tea", id="s", namespace="other")

    async def script(call):
        await call("remember", text="own tea")
        assert [hit["text"] for hit in (await call("recall", query="tea"))["memories"]] == ["own tea"]
        assert (await call("browse", where={"namespace": "other"}))["total"] == 0
        assert await call("forget", id="s") == {"forgotten": False}
        assert "other" not in str(await call("status"))
        for tool in (await call.client.list_tools()).tools:
            needed = dict.fromkeys(tool.input_schema.get("required", ()), "s")
            needed |= {"messages": []} if "messages" in needed else {}
            assert "keeps to the namespace 'dana'" in await call(tool.name, **needed, namespace="other")

    served(script, "dana")
    assert store.count(namespace="dana") == 1 and store.get("s", namespace="other").version == 1


@pytest.mark.parametrize("filler", ["word ", "\x01", "明"])
def test_long_memories_come_bounded_and_the_rest_can_be_had(served, store, filler):
    text, metadata = "tea " + filler * 12_000, {"k": filler * 9_000}
    store.remember_many([{"id": str(n), "text": text, "metadata": metadata} for n in range(30)])

    async def whole(call, part, field):
        pages = [{"next_offset": 0}]
        while "next_offset" in pages[-1]:
            pages.append(await call("get", id="0", part=part, offset=pages[-1]["next_offset"]))
        return "".join(page[field] for page in pages[1:])

    async def script(call):
        reply = await call("recall", query="tea", k=30)
        assert "$nin" in reply["more"] and "call get" in reply["memories"][0]["more"]
        assert await whole(call, "text", "text") == text
        assert json.loads(await whole(call, "metadata", "metadata_json")) == metadata
        ids, reply = [], {"next_offset": 0}
        while "next_offset" in reply:
            reply = await call("browse", limit=50, offset=reply["next_offset"], newest_first=False)
            ids += [memory["id"] for memory in reply["memories"]]
        assert ids == list(map(str, range(30)))

    served(script)


def test_the_handshake_does_not_wait_for_the_store(served, open_store):
    greeted = threading.Event()

    def open_late():
        assert greeted.wait(60)
        return open_store()

    async def script(call):
        assert (await call.client.list_tools()).tools
        greeted.set()
        assert (await call("status"))["count"] == 0

    served(script, open=open_late)


def test_the_server_outlives_a_failed_start_and_a_shutdown(served, open_store):
    mended = threading.Event()

    def open():
        if not mended.is_set():
            raise longhold.Unavailable("the disk is not mounted")
        return open_store()

    async def script(call):
        assert "not mounted" in await call("status")
        mended.set()
        await call("remember", text="kept")
        open_store().shutdown()
        assert "shut down" in await call("status")
        assert (await call("status"))["count"] == 1

    served(script, open=open)
