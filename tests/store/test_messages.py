"""`remember_messages` takes the messages of chat libraries, and stores each once."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace as Object

import pytest

from longhold import InvalidInput


def chat(*texts):
    """`a:` starts a turn of the assistant."""
    return [("assistant", text[2:]) if text.startswith("a:") else ("user", text) for text in texts]


def said(store, **scope):
    return [(memory.speaker, memory.text) for memory in store.browse(**scope)]


CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
MIXED = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "name": "Dana", "content": [{"type": "text", "text": "Look"}, {"type": "image_url"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "content": "rain"},
    Object(role="assistant", content=[Object(type="thinking"), Object(type="tool_use", name="f", input={})]),
    {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "sun"}]}]},
    {"type": "function_call_output", "output": "snow"},
    {"role": "user", "content": " \n"},
    {"type": "ai", "data": {"content": ["One", {"type": "text", "text": "Two"}]}},
]


def test_only_words_of_the_speakers_are_kept_unless_more_is_asked_for(store):
    store.remember_messages(MIXED, session="s")
    assert said(store) == [("Dana", "Look"), ("assistant", "One\nTwo")]
    store.remember_messages(MIXED, session="s", namespace="all", include=["system", "tools", "media"])
    assert said(store, namespace="all") == [
        ("system", "Be brief."), ("Dana", "Look\n[image]"), ("assistant", 'weather({"city": "Oslo"})'),
        ("tool", "rain"), ("assistant", "f()"), ("tool", "sun"), ("tool", "snow"), ("assistant", "One\nTwo"),
    ]  # fmt: skip


def test_the_libraries_own_objects_are_read(store):
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
    from openai.types.chat import ChatCompletionMessage

    messages = [
        SystemMessage("Be brief."),
        HumanMessage("Hello", id="h1"),
        ToolMessage("x", tool_call_id="c"),
    ]
    messages += [AIMessage("Hi"), ChatCompletionMessage(role="assistant", content="Bye")]
    assert store.remember_messages(messages, session="s")[0] == "h1"
    assert said(store) == [("user", "Hello"), ("assistant", "Hi"), ("assistant", "Bye")]


def test_times_and_order_are_kept_and_fields_go_to_all(store):
    messages = [
        {"role": "user", "content": "one", "created_at": "2024-03-05T10:00"},
        {"role": "user", "content": "two"},
        {"role": "user", "content": "three", "created_at": 1709640000},
        {"role": "user", "content": "four"},
    ]
    ids = store.remember_messages(messages, session="s", tags=["chat"], importance=0.9)
    memories = list(store.browse())
    assert [memory.id for memory in memories] == ids
    assert [memory.text for memory in memories] == ["one", "two", "three", "four"]
    assert memories[2].created_at == datetime(2024, 3, 5, 12, tzinfo=UTC)
    assert {(m.session, *m.tags, m.importance) for m in memories} == {("s", "chat", 0.9)}


@pytest.mark.parametrize(
    ("calls", "new"),
    [
        ("yes a:ok yes | yes a:ok yes | yes a:ok yes a:ok yes", [3, 0, 2]),
        ("yes | yes yes | yes yes yes | yes", [1, 1, 1, 0]),
        ("hi a:tea? yes a:milk? | yes a:milk? yes a:fine | a:milk? yes a:fine", [4, 2, 0]),  # a window
        ("a:tea? yes | a:milk? yes | a:milk? yes | a:tea? yes", [2, 2, 0, 0]),  # only the latest turns
        ("hi a:tea? | yes a:milk? | yes a:sugar? | yes a:sugar?", [2, 2, 2, 0]),
        ("a:tea? | yes | a:milk? | yes | yes", [1, 1, 1, 1, 0]),
        ("hi a:one | hi a:two | hi a:two bye | hi a:one", [2, 1, 1, 0]),  # a reply is made anew
        ("hi a:b c a:d | ho a:b c a:d | ho a:b c a:d", [4, 1, 0]),  # a turn is edited
        ("c a:d | hi a:b c a:d | hi a:b c a:d", [2, 2, 0]),  # the start comes late
    ],
)
def test_only_new_messages_are_stored(store, calls, new):
    sent = [chat(*call.split()) for call in calls.split("|")]
    assert [len(store.remember_messages(each, session="s")) for each in sent] == new
    assert len(store.remember_messages(sent[0], session="another")) == len(sent[0])


def test_any_growing_transcript_or_window_of_it_is_stored_exactly(store):
    chance = random.Random(3)
    for trial in range(12):
        width, name = chance.choice((4, 7, 99)), str(trial)
        turns = chat(*(chance.choice(("yes", "no")) if at % 2 else f"a:question {at}" for at in range(24)))
        for end in (*sorted(chance.sample(range(1, 24), 8) + list(range(2, 24, 2))), 24):
            store.remember_messages(turns[max(end - width, 0) : end], session="s", namespace=name)
        assert said(store, namespace=name) == turns


@pytest.mark.parametrize("words", [("yes",), ("yes", "a:no"), ("yes", "a:no", "a question of number {}")])
def test_a_long_transcript_grows_exactly_through_two_handles(open_store, words):
    chance, handles = random.Random(5), (open_store(), open_store())
    turns = chat(*(chance.choice(words).format(at) for at in range(90)))
    for end in range(40, 91, 2):
        for _ in range(chance.choice((1, 2))):
            chance.choice(handles).remember_messages(turns[:end], session="s")
    assert said(handles[0]) == turns


def test_a_forgotten_message_stays_forgotten_after_compaction_and_a_restart(open_store):
    store, turns = open_store(), chat("hi", "a:Your PIN?", "4711", "a:Thanks")
    store.forget(store.remember_messages(turns, session="s")[2])
    store.compact()
    store.shutdown()
    store = open_store()
    assert [store.remember_messages(part, session="s") for part in (turns, turns[2:], turns[2:3])] == [[]] * 3
    store.forget_all(namespace="default")
    store.remember_messages([*turns, ("user", "bye")], session="s")
    assert said(store) == [("user", "bye")]


def test_senders_at_once_store_each_message_once(store):
    turns = chat(*(f"turn {at % 7}" for at in range(30)))
    with ThreadPoolExecutor(6) as pool:
        ids = pool.map(lambda _: store.remember_messages(turns, session="s"), range(6))
    assert sum(map(len, ids)) == 30
    assert said(store) == turns


def test_an_id_that_another_conversation_has_is_refused(store):
    assert store.remember_messages([{"id": 1, "role": "user", "content": "one"}], session="a") == ["1"]
    assert store.remember_messages([{"id": 1, "role": "user", "content": "one"}], session="a") == []
    with pytest.raises(InvalidInput, match="taken in session 'a'"):
        store.remember_messages([{"id": 1, "role": "user", "content": "two"}], session="b")


@pytest.mark.parametrize(
    ("bad", "options", "cause"),
    [
        ({"content": "x"}, {}, "message 1: it needs a role"),
        ({"role": "user", "text": "x"}, {}, "under 'content'"),
        ({"role": "user", "content": 5}, {}, "string or a list of parts"),
        ({"role": "user", "content": "x", "created_at": "soon"}, {}, "created_at"),
        ({"role": "user", "content": "\ud800"}, {}, "not valid Unicode"),
        ({"role": "user", "content": "x", "id": ["one"]}, {}, "a message's id"),
        (("user", "x"), {"id": "one"}, "belongs to one memory"),
        (("user", "x"), {"include": ["images"]}, "include must"),
        (("user", "x"), {"colour": "red"}, "unknown field"),
    ],
)
def test_a_bad_message_stops_all(store, bad, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        store.remember_messages([("user", "fine"), bad], session="s", **options)
    assert store.count() == 0
