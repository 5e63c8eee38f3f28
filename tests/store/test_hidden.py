"""Expired and superseded memories can be found, so that they can be forgotten."""

import asyncio
import io

import pytest

from longhold import aio
from longhold.langgraph import LongholdStore


@pytest.fixture
def filled(open_store):
    store = open_store(partition_capacity=2)
    store.remember("a lapsed offer", id="offer", namespace="gone", expires_at="2001-01-01")
    store.remember("lives in Porto", id="porto", namespace="moved")
    store.remember("lives in Lisbon", id="lisbon", namespace="moved", supersedes="porto")
    store.forget("lisbon", namespace="moved")
    store.remember("erased", id="x", namespace="emptied")
    store.forget("x", namespace="emptied")
    store.remember("likes tea", id="tea")
    store.update("tea", text="likes chai")
    return store


def test_browse_and_count_show_what_forget_all_would_take(filled):
    names = filled.namespaces()
    assert names == ["default", "gone", "moved"] and filled.namespaces(include_hidden=False) == ["default"]
    assert [each.id for each in filled.browse(namespace=names)] == ["tea"]
    listed = list(filled.browse(namespace=names, include_hidden=True))
    assert [each.text for each in listed] == ["a lapsed offer", "lives in Porto", "likes chai"]
    assert filled.count({"text": {"$contains": "Porto"}}, namespace=names, include_hidden=True) == 1
    assert asyncio.run(aio.AsyncStore(filled).count(namespace=names, include_hidden=True)) == 3
    assert filled.forget_all(namespace=names) == 3
    assert filled.namespaces() == [] and filled.export_file(io.BytesIO(), format="jsonl") == 0


def test_the_command_line_shows_them(filled, run):
    assert [line.split("\t")[0] for line in run("namespaces").out.splitlines()] == [
        "default",
        "gone",
        "moved",
    ]
    assert (run("count -n gone").out, run("count -n gone --include-hidden").out) == ("0\n", "1\n")
    assert [row["id"] for row in run("browse -n moved --include-hidden --json").rows] == ["porto"]
    _, offer, porto, tea = run("browse -n gone -n moved -n default --include-hidden").out.splitlines()
    assert "expired" in offer and "superseded" in porto and tea.split()[1:] == ["tea", "likes", "chai"]


def test_mcp_shows_them(filled, served):
    async def script(call):
        assert (await call("status"))["namespaces"] == ["default", "gone", "moved"]
        assert await call("browse", namespace="gone") == {"memories": [], "total": 0}
        reply = await call("browse", namespace="gone", include_hidden=True)
        assert reply["total"] == 1 and reply["memories"][0]["expires_at"] == "2001-01-01T00:00:00Z"
        assert "superseded by" in await call("get", id="porto", namespace="moved")
        porto = await call("get", id="porto", namespace="moved", include_hidden=True)
        assert porto["text"] == "lives in Porto" and "superseded_by" in porto

    served(script)


def test_langgraph_lists_only_namespaces_that_have_an_item(store):
    store.remember("lapsed", namespace="langgraph.old", expires_at="2001-01-01")
    assert store.namespaces() == ["langgraph.old"] and LongholdStore(store).list_namespaces() == []
