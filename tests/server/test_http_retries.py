"""Writes that are sent again with their `Idempotency-Key`, after the store has moved on."""

import pytest

import longhold
from longhold import bulk
from longhold.http.served import ServedStore


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def test_a_retry_is_answered_when_what_it_superseded_is_erased(server, call):
    old = call("remember", text="old")["id"]
    new = call("remember", key="new", text="new", supersedes=old)
    call("forget", id=old)
    with longhold.open(server.folder) as store:
        store.compact()
    assert call("remember", key="new", text="new", supersedes=old) == new


def test_a_retried_turn_is_not_taken_for_one_that_was_said_again(call):
    def send(key, text):
        return call("remember_messages", key=key, session="s", messages=said(text))

    send("1", "hello")
    assert send("as before", "hello") == {"ids": []}
    first = send("2", "yes")
    assert send("2", "yes") == first
    send("3", "and more")
    assert send("2", "yes") == first
    assert send("4", "yes") != first
    assert [each["text"] for each in call("browse")["memories"]] == ["hello", "yes", "and more", "yes"]


def test_a_retry_stores_the_rest_of_a_transcript_that_was_cut_off(store, monkeypatch):
    texts, served = [f"turn {n}" for n in range(5)], ServedStore(store)
    monkeypatch.setattr(bulk, "BATCH_EVENTS", 2)
    ask_once = store._connection.ask_once

    def until_two_are_stored(method, *given):
        if method.__name__ == "write" and store.count() == 2:
            raise longhold.Unavailable("cut off")
        return ask_once(method, *given)

    with monkeypatch.context() as failing, pytest.raises(longhold.Unavailable):
        failing.setattr(store._connection, "ask_once", until_two_are_stored)
        served.remember_messages_once(b"key", messages=said(*texts), session="s")
    assert len(served.remember_messages_once(b"key", messages=said(*texts), session="s")) == 3
    assert [memory.text for memory in store.browse()] == texts
