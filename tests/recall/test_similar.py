"""`similar` names what a text repeats or may replace, and changes nothing."""

import pytest

import longhold
from longhold import InvalidInput
from longhold.adapters.text.subjects import are_of_others, read_statement

LONG = " ".join(f"Step {n} of the recipe is to stir the pot." for n in range(40))
FACTS = ["I live in Chicago", "I'm vegetarian", "Mira plays the cello", "Ben works at Bosch", LONG]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with longhold.open(tmp_path_factory.mktemp("store"), runtime="in-process") as store:
        store.remember_many([{"text": text} for text in FACTS])
        yield store


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We moved to Austin", ["I live in Chicago"]),
        ("I'm not vegetarian", ["I'm vegetarian"]),
        ("Mira plays the cello", ["Mira plays the cello"]),
        pytest.param(LONG, [LONG], id="a long repeat"),
        ("Mira is afraid of wasps", []),
        ("Chloe works at Bosch", []),
        ("My sister lives in Chicago", []),
    ],
)
def test_it_names_repeats_and_older_states(shared, text, expected):
    assert [hit.memory.text for hit in shared.similar(text)] == expected
    assert [memory.version for memory in shared.browse()] == [1] * len(FACTS)


def test_an_older_state_is_found_behind_many_that_share_a_name(shared):
    others = [{"text": f"Austin's team won game {n} of the season"} for n in range(60)]
    shared.remember_many([{"text": "I live in Chicago"}, *others], namespace="many")
    found = shared.similar("We moved to Austin", namespace="many", k=20)
    assert "I live in Chicago" in [hit.memory.text for hit in found]


def test_news_of_a_change_needs_less_likeness(shared):
    old = ["User uses a Kindle", "User is 34", "User plays chess", "User has a cat", "User lives in Oslo"]
    old += [f"User's locker {n} is empty" for n in range(7)]
    shared.remember_many([{"text": text} for text in old], namespace="news")
    assert [hit.memory.text for hit in shared.similar("User reads on a Kobo now", namespace="news")] == old[
        :1
    ]


def test_a_true_repeat_is_first_and_the_scope_holds(store):
    store.remember_many([{"text": "tea or coffee", "tags": ["a"]}, {"text": "coffee or tea"}])
    assert [hit.memory.text for hit in store.similar("tea or coffee", k=1)] == ["tea or coffee"]
    assert [hit.memory.text for hit in store.similar("coffee or tea", where={"tags": ["a"]})] == [
        "tea or coffee"
    ]
    assert store.similar("tea or coffee", namespace="another") == []
    with pytest.raises(InvalidInput, match="blank"):
        store.similar(" ")


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        ("Ben moved to Riga", "Anna lives in Oslo", True),
        ("My brother lives in Riga", "I live in Oslo", True),
        ("Mum moved to Riga", "The user's mother lives in Oslo", False),
        ("Dana moved to Riga", "I live in Oslo", False),
        ("Karl is the new lead", "Anna leads the team", False),
        ("Keiko lives in Osaka", "Jonas lives in Malmo", True),
        ("Likes cats", "Prefers dogs", False),
    ],
)
def test_statements_about_two_people_are_told_apart(new, old, expected):
    assert are_of_others(read_statement(new), read_statement(old)) == expected
