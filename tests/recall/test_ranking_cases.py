"""Kinds of question that a simple ranking gets wrong. Each is written in both orders."""

from datetime import UTC, datetime, timedelta
from itertools import count, permutations

import pytest

from longhold.adapters.models import DEFAULT_MODEL

OTHERS = [
    f"The {thing} {state}"
    for thing in ("printer", "gutter", "piano", "invoice", "ladder", "freezer", "carpet", "lamp")
    for state in ("is broken", "was cleaned", "arrives soon", "costs too much", "is blue")
]


@pytest.fixture
def rankings(open_store):
    """For each order of writing the records, the texts that a question recalls."""
    store, namespaces = open_store(embedder=DEFAULT_MODEL), map(str, count())

    def rankings(question, *records):
        found = []
        for order, namespace in zip((records, records[::-1]), namespaces, strict=False):
            store.remember_many(order, namespace=namespace)
            found.append([hit.memory.text for hit in store.recall(question, namespace=namespace)])
        return found

    return rankings


def aged(text, days=0, **fields):
    return {"text": text, "created_at": datetime.now(UTC) - timedelta(days=days), **fields}


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("Where does Mira live?", "Mira moved to Ghent", "Mira loves live music"),
        ("Where does Tomas live?", "Tomas moved to Bergen", "Tomas loves live music"),
        ("What music does Mira like?", "Mira loves live music", "Mira moved to Ghent"),
        ("Where does Ana work?", "Ana is employed by a bank in Porto", "Ana's kettle does not work"),
    ],
)
def test_a_shared_word_in_another_sense_does_not_beat_the_answer(rankings, question, right, wrong):
    assert rankings(question, aged(right), aged(wrong)) == [[right, wrong]] * 2
    assert [found[0] for found in rankings(question, *map(aged, (right, *OTHERS, wrong)))] == [right] * 2


@pytest.mark.parametrize(
    "earlier",
    [
        "Where do I live?",
        "where do i live",
        "Remind me, where do I live?",
        "Sorry, I forgot. Where do I live? 🙂",
        "Do you know where I live",
        "Which city do I live in?",
    ],
)
def test_the_answer_comes_before_an_earlier_asking(rankings, earlier):
    answer, asking = "user: We finally moved to Austin last weekend", f"user: {earlier}"
    for told, asked in permutations((3, 200)):
        records = aged(answer, told, session="one"), aged(asking, asked, session="two")
        assert rankings("Where do I live?", *records) == [[answer, asking]] * 2


@pytest.mark.parametrize(
    ("question", "asking"),
    [
        ("Where is my flight to?", "user: Can you book my flight to Lisbon?"),
        ("Am I on warfarin?", "user: Is ibuprofen safe with my warfarin?"),
        ("What dog do I have?", "user: What should I feed my beagle?"),
    ],
)
def test_a_question_that_tells_the_answer_is_no_earlier_asking(rankings, question, asking):
    records = aged(asking, session="one"), *(aged(f"user: {text}", session="two") for text in OTHERS)
    assert [found[0] for found in rankings(question, *records)] == [asking] * 2


def test_a_short_reply_answers_a_question_about_the_user(rankings):
    reply = "assistant: Your flight leaves at 9:40"
    records = aged(reply, session="one"), aged("user: My sister hates flying", session="two")
    assert [found[0] for found in rankings("What time is my flight?", *records)] == [reply] * 2


def test_a_question_is_still_found_when_it_is_asked_for(rankings):
    asking, other = "user: How do I descale a kettle?", "user: I bought a new kettle"
    records = aged(asking, session="one"), aged(other, session="two")
    assert rankings("What did I ask about descaling?", *records) == [[asking, other]] * 2


@pytest.mark.parametrize(("old", "new"), [*permutations(("Orion", "Kestrel"))])
def test_a_question_about_now_prefers_the_newer_of_two(rankings, old, new):
    before, after, other = f"Mira works at {old}", f"Mira started a new job at {new}", "Mira has a cold"
    question, records = "Where does Mira work now?", (aged(before, 400), aged(after, 2))
    assert rankings(question, *records) == [[after, before]] * 2
    assert [found[0] for found in rankings(question, *records, aged(other, 1))] == [after] * 2


@pytest.mark.parametrize(
    ("question", "fact", "other"),
    [
        ("What is Mira allergic to now?", "Mira is allergic to walnuts", "Mira started a new job at Kestrel"),
        ("Where does Mira live now?", "Mira lives in Ghent", "Mira started a new diet"),
        ("What do I drive now?", "I drive a Volvo", "I bought a new umbrella"),
        ("Where does Mira work now?", "Mira works at Orion", "Jonas now works at Kestrel"),
    ],
)
def test_news_of_another_matter_does_not_replace_an_old_fact(rankings, question, fact, other):
    assert rankings(question, aged(fact, 400), aged(other, 2)) == [[fact, other]] * 2


@pytest.mark.parametrize(("old", "new"), [*permutations(("user: I live in Turin", "user: I live in Malmo"))])
def test_of_two_in_the_same_words_the_newer_is_the_state_now(rankings, old, new):
    assert rankings("Where do I live now?", aged(old, 400), aged(new, 2)) == [[new, old]] * 2


@pytest.mark.parametrize(
    ("question", "right_at", "wrong_at"),
    [
        ("Where did I live before 2024?", "2022-05-10", "2024-06-10"),
        ("Where have I lived since March 2024?", "2024-09-10", "2023-03-10"),
        ("Where did I live after 2022?", "2024-06-10", "2022-05-10"),
        ("Where did I live until 2023?", "2022-05-10", "2024-06-10"),
        ("Where did I live between 2021 and 2023?", "2022-05-10", "2024-06-10"),
    ],
)
def test_a_date_bounds_the_answer(rankings, question, right_at, wrong_at):
    for right, wrong in permutations(("I live in Lyon", "I live in Oslo")):
        records = {"text": right, "created_at": right_at}, {"text": wrong, "created_at": wrong_at}
        assert rankings(question, *records) == [[right, wrong]] * 2


@pytest.mark.parametrize("times", [30, 500])
def test_copies_come_after_the_other_good_matches(rankings, times):
    for often, once in permutations(("coffee", "oolong")):
        forms = f"Mira drinks {often}", f"mira  drinks {often}.", f"MIRA DRINKS {often.upper()}!"
        rare = f"Mira has {once} after lunch"
        records = *(aged(forms[at % 3]) for at in range(times)), aged(rare)
        for found in rankings("What does Mira drink?", *records):
            assert len(found) == 10 and rare in found[:2] and {*found[:2]} & {*forms}


def test_who_said_it_decides_between_a_remark_and_a_reply(rankings):
    remark, reply = "For the hike I will take my old boots.", "For the hike, take light trail shoes."
    as_fields = aged(remark, speaker="user", session="s"), aged(reply, speaker="assistant", session="s")
    in_texts = aged(f"user: {remark}", session="s"), aged(f"assistant: {reply}", session="s")
    for records in (as_fields, in_texts):
        texts = [record["text"] for record in records]
        assert rankings("What did I say about the hike?", *records) == [texts] * 2
        assert rankings("What did you suggest for the hike?", *records) == [texts[::-1]] * 2


def test_a_long_text_does_not_win_by_its_length(rankings):
    fact = "The spare key is under the blue flowerpot"
    matters = "spare tyre", "key lime pie", "house paint", "blue cheese", "lost luggage", "door hinges"
    essay = " ".join(
        f"Note {at} covers {matter}, and where to find it." for at, matter in enumerate(matters * 20)
    )
    assert rankings("Where do I find the spare house key?", aged(fact), aged(essay)) == [[fact, essay]] * 2
