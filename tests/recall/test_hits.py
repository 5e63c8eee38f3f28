"""A hit's passage and similarity, in each interface."""

import json
import shutil

import numpy as np
import pytest
from samples import FIXTURES

from longhold.adapters.models import OnnxModel
from longhold.adapters.models.hub import DEFAULT_MODEL

MINUTES = next(
    each["text"] for each in json.loads((FIXTURES / "memories.json").read_bytes()) if each["id"] == "minutes"
)
QUESTION, ANSWER = "Where is Odile's passport?", "blue biscuit tin"


@pytest.fixture(params=["model", "no embedder", "format 1"])
def minutes(request, open_store, tmp_path):
    """A store with a long text, whose answer is in its middle."""
    assert 800 < MINUTES.index(ANSWER) < len(MINUTES) - 800
    if request.param == "format 1":
        shutil.copytree(FIXTURES / "store", tmp_path / "store")
    store = open_store(embedder=None if request.param == "no embedder" else DEFAULT_MODEL)
    if request.param != "format 1":
        store.remember(MINUTES, id="minutes", created_at="2026-03-31T15:00")
        store.remember("The roof leaks")
    return store


def test_every_interface_shows_the_passage_and_the_date(minutes, run, served):
    [hit] = minutes.recall(QUESTION, k=1)
    day = hit.memory.created_at.date().isoformat()
    assert hit.memory.text == MINUTES
    assert ANSWER in hit.passage and hit.passage in MINUTES and len(hit.passage) <= 500
    if minutes.status().embedder:
        question, passage = np.array(OnnxModel(DEFAULT_MODEL).embed([QUESTION, hit.passage]))
        cosine = question @ passage / np.linalg.norm(question) / np.linalg.norm(passage)
        assert hit.similarity == pytest.approx(cosine, abs=0.02)
    else:
        assert hit.similarity is None

    [row] = run("recall -k 1 --json", QUESTION).rows
    assert (row["passage"], row["memory"]["text"]) == (hit.passage, MINUTES)
    assert row["similarity"] == pytest.approx(hit.similarity)
    _, line = run("recall -k 1", QUESTION).out.splitlines()
    assert line.split(maxsplit=3)[1:3] == [day, "minutes"]
    assert line.rstrip().endswith(f"...{' '.join(hit.passage.split())}...")

    async def script(call):
        [shown] = (await call("recall", query=QUESTION, k=1))["memories"]
        assert shown["text"] == hit.passage and shown["created_at"].startswith(day)
        assert "call get" in shown["more"] and (await call("get", id="minutes"))["text"] == MINUTES

    served(script, open=lambda: minutes)


def test_a_short_text_is_its_own_passage(store, run):
    store.remember("likes tea", vector=[3, 4])
    [by_vector], [by_words] = store.recall(vector=[2, 0]), store.recall("tea")
    assert (by_vector.passage, by_vector.similarity) == ("likes tea", pytest.approx(0.6))
    assert (by_words.passage, by_words.similarity) == ("likes tea", None)
    assert "..." not in (out := run("recall tea").out) and "likes tea" in out


def test_with_one_vector_for_a_long_text_the_words_choose_the_passage(store):
    store.remember(MINUTES, vector=[3, 4])
    [with_words], [without] = store.recall(QUESTION, vector=[1, 0]), store.recall(vector=[1, 0])
    assert ANSWER in with_words.passage and len(with_words.passage) <= 500 and without.passage == MINUTES
    assert with_words.similarity == without.similarity == pytest.approx(0.6)
