"""Messages in and context out, through the command line and asyncio."""

import asyncio
import json

import pytest

from longhold import aio

MESSAGES = [
    {"role": "user", "content": "I live in Kraków", "created_at": "2024-03-05T10:00"},
    {"role": "assistant", "content": "Noted.", "created_at": "2024-03-05T10:01"},
]
AS_LIST = json.dumps(MESSAGES, ensure_ascii=False, indent=1)
AS_LINES = "".join(json.dumps(each) + "\r\n\r\n" for each in MESSAGES)


@pytest.fixture
def run(run):
    assert run("init --embedder none").code == 0
    return run


@pytest.mark.parametrize(
    "saved",
    [
        AS_LIST.encode(),
        AS_LIST.encode("utf-8-sig"),
        AS_LINES.encode(),
        b'{"messages": %s}' % AS_LIST.encode(),
    ],
    ids=["list", "BOM", "lines", "request"],
)
def test_a_transcript_is_stored_once_from_a_file_or_standard_input(run, tmp_path, saved):
    (tmp_path / "chat.json").write_bytes(saved)
    assert len(run("remember-messages chat.json --session a --tag chat").out.split()) == 2
    assert run("remember-messages --session a", stdin=saved) == (0, "", "")
    assert [(row["text"], row["tags"]) for row in run("browse --json").rows] == [
        ("I live in Kraków", ["chat"]), ("Noted.", ["chat"]),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"[{", "neither JSON"),
        (AS_LIST.encode("utf-16"), "UTF-8"),
        (b"5", "list of messages"),
        (b"{}", "role"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(run, tmp_path, saved, cause):
    (tmp_path / "chat.json").write_bytes(saved)
    refused = run("remember-messages chat.json --session a")
    assert refused.code
    assert cause in refused.err


def test_context_prints_the_block_or_nothing(run):
    run("remember-messages --session a", stdin=AS_LIST.encode())
    block = run("context Kraków --timezone UTC").out
    assert block.startswith("<memories>\n2024-03-05 Tue\n- user: I live in Kraków\n")
    assert run("context --timezone UTC --messages -", stdin=b'["Krakow"]').out == block
    assert "Kraków" in run("context").out
    [found] = run("context Kraków --timezone UTC --json").rows
    assert (found["text"] + "\n", found["memories"][0]["speaker"]) == (block, "user")
    for line in ("tin", "Kraków --exclude-session a", "Kraków --max-tokens 5", "Kraków -n another"):
        assert run(f"context {line}") == (0, "", "")


def test_similar_lists_hits_or_says_that_there_are_none(run):
    run("remember 'I live in Leeds' --id home")
    assert [row["memory"]["id"] for row in run("similar 'I live in Ghent' --json").rows] == ["home"]
    assert "I live in Leeds" in run("similar 'I live in Ghent'").out
    assert run("similar 'I keep bees'") == (0, "", "No memory is similar.\n")


@pytest.mark.parametrize("command", ["context", "similar"])
def test_a_tag_narrows_what_is_found(run, command):
    run("remember 'I live in Leeds' --tag home")
    run("remember 'I live in York'")
    found = run(f"{command} 'I live in Leeds or York' --tag home").out
    assert ("Leeds" in found, "York" in found) == (True, False)


def test_the_loop_in_asyncio(store):
    async def loop(store):
        [id, _] = await store.remember_messages(MESSAGES, session="a")
        assert "I live in Kraków" in (await store.context("Kraków")).text
        assert [hit.memory.id for hit in await store.similar("I live in Ghent")] == [id]

    asyncio.run(loop(aio.AsyncStore(store)))
