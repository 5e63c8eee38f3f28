"""Questions in words, with the real model and without one."""

import random
import uuid

import numpy as np
import pytest

import longhold
from longhold.adapters.models import DEFAULT_MODEL

WORDS = """
    garden river engine violin harbour winter ledger candle tiger bridge orange museum rocket pillow
""".split()  # noqa: SIM905


@pytest.fixture
def embedded(open_store):
    return open_store("embedded", embedder=DEFAULT_MODEL)


def texts(hits):
    return [hit.memory.text for hit in hits]


def remember(store, *lines, **fields):
    store.remember_many([{"text": line, **fields} for line in lines])


def test_meaning_and_keywords_each_bring_their_own_candidates(embedded):
    remember(embedded, *(f"The build failed with error code ERR_{n}" for n in range(4000, 4200)))
    remember(embedded, "Dana is allergic to peanuts")
    assert texts(embedded.recall("what must she not eat?", k=1)) == ["Dana is allergic to peanuts"]
    [hit] = embedded.recall("ERR_4021", k=1)
    assert hit.memory.text.endswith("ERR_4021")
    assert hit.parts["keywords"] > 0 < hit.parts["meaning"]
    assert sum(hit.parts.values()) == pytest.approx(hit.score)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("明天下午在图书馆开会", "图书馆"),
        ("Meet at the Café Müller", "cafe MULLER"),
        ("She was running late", "runs"),
        ("call parse_config first", "parseConfig"),
        ("the price: high", 'price: - " ( * \\ OR'),
    ],
)
def test_keywords_need_no_embedder(store, text, query):
    namespace = str(uuid.uuid4())
    remember(store, text, "something else", "今天天气很好", namespace=namespace)
    assert texts(store.recall(query, namespace=namespace)) == [text]


def test_a_fact_at_the_end_of_a_long_text_is_found_in_other_words(embedded):
    chance = random.Random(0)
    padding = " ".join(" ".join(chance.choices(WORDS, k=10)).capitalize() + "." for _ in range(500))
    embedded.remember(padding + " My physician told me to stop drinking coffee.", id="long")
    remember(embedded, "I like tea in the morning.", "The hospital is on Elm Street.", padding[:3000])
    hits = embedded.recall("What did the doctor advise about caffeine?")
    assert [hit.memory.id == "long" for hit in hits] == [True, False, False, False]


def test_new_text_is_embedded_anew(embedded):
    embedded.remember("I keep a dog", id="a")
    embedded.remember("The tax return is due")
    embedded.update("a", text="We sail across the ocean")
    assert embedded.recall("boat trip", k=1)[0].memory.id == "a"


def test_an_answer_gains_from_its_question_in_the_same_session(store):
    remember(store, "Which instrument does your sister play?", "The cello, since she was six.", session="one")
    remember(store, "The tuba, since he was nine.", session="two")
    hits = store.recall("sister's instrument")
    assert texts(hits)[1:] == ["The cello, since she was six."]
    assert hits[1].parts["context"] > 0


def test_a_date_in_the_question_favours_memories_from_then(store):
    for month in (3, 6, 9):
        store.remember("Went hiking", id=str(month), created_at=f"2025-0{month}-10")
    assert store.recall("hiking in June 2025")[0].memory.id == "6"


def test_strength_decides_between_near_equals_and_buries_no_better_match(store):
    store.remember("blue kettle", id="faded", tier="active_context", importance=1, created_at="2020-01-01")
    store.remember("blue kettle", id="core", tier="identity_core", importance=0.2, created_at="2019-01-01")
    store.remember("blue door", id="strong", tier="identity_core", importance=1)
    assert [hit.memory.id for hit in store.recall("blue kettle")] == ["core", "faded", "strong"]
    assert store.status().events == 3
    store.reinforce("faded")
    assert store.recall("blue kettle")[0].memory.id == "faded"


def test_neither_rolls_nor_other_namespaces_change_a_score(open_store):
    chance, vectors = random.Random(1), np.random.default_rng(1).normal(size=(650, 8))
    records = [
        {"id": str(n), "text": " ".join(chance.choices(WORDS, k=chance.randint(2, 9))),
         "session": str(n // 15), "created_at": f"2025-{1 + n // 60:02}-01", "tier": "identity_core",
         "vector": vectors[n]}
        for n in range(600)
    ]  # fmt: skip
    whole, rolled = open_store("whole"), open_store("rolled", partition_capacity=130, max_open_partitions=20)
    whole.remember_many(records)
    rolled.remember_many(
        each for record in records for each in (record, {"text": "river " * 5, "namespace": "other"})
    )
    queries = [" ".join(chance.sample(WORDS, 3)) + " in May 2025" * (n % 2) for n in range(50)]
    for options in (
        {"vectors": vectors[600:]},
        {"vectors": vectors[600:], "where": {"created_at": {"$gt": "2025-07-01"}}},
    ):
        for ours, theirs in zip(
            *(each.recall_many(queries, **options) for each in (whole, rolled)), strict=True
        ):
            assert [hit.memory.id for hit in ours] == [hit.memory.id for hit in theirs]
            assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in theirs])


def test_queries_over_several_partitions_share_their_rounds(open_store, monkeypatch):
    store = open_store(partition_capacity=4)
    store.remember_many(
        {"text": f"{WORDS[n]} and {WORDS[n + 1]}", "session": "s" if n < 4 else None} for n in range(10)
    )
    queries = ["nowhere", *WORDS[:10], WORDS[0], "nowhere"]
    alone = [[hit.memory for hit in store.recall(query)] for query in queries]
    rounds, ask = [], store._reader.ask
    monkeypatch.setattr(store._reader, "ask", lambda requests: rounds.append(requests) or ask(requests))
    assert [[hit.memory for hit in hits] for hits in store.recall_many(queries)] == alone
    assert all(alone[1:-1]) and not alone[0] and len(rounds) == 4


def test_a_word_that_is_rare_in_one_partition_only_does_not_fill_the_pool(open_store):
    lines = [f"alpha x{n}" for n in range(110)] + [f"beta y{n}" for n in range(90)]
    lines += [f"beta z{n} and so on and on" for n in range(200)]
    for store in (open_store("whole"), open_store("rolled", partition_capacity=200)):
        remember(store, *lines)
        assert texts(store.recall("alpha beta", k=3)) == ["alpha x109", "alpha x108", "alpha x107"]


def test_a_pasted_text_is_searched_by_its_rarest_words(store):
    remember(store, "the violin is in the garden", "the harbour froze")
    pasted = " ".join(f"{first}{second}{third}" for first in WORDS for second in WORDS for third in WORDS)
    assert texts(store.recall(f"{pasted} harbour", k=10_000)) == ["the harbour froze"]


def test_a_reranker_orders_the_top_candidates(store):
    remember(store, "cat", "cat and dog", "cat and a very large dog")
    [hit] = store.recall("cat", k=1, rerank=lambda query, candidates: map(len, candidates))
    assert (hit.memory.text, hit.score, sum(hit.parts.values())) == (
        "cat and a very large dog",
        24,
        pytest.approx(24),
    )
    with pytest.raises(longhold.LongholdError, match="reranker"):
        store.recall("cat", rerank=lambda query, candidates: [1])


def test_among_few_facts_one_shared_word_does_not_beat_the_meaning(embedded):
    remember(embedded, "User is allergic to peanuts", "The food truck festival was cancelled")
    assert "peanuts" in embedded.recall("food allergies")[0].memory.text


@pytest.mark.parametrize("query", ["what medication do I need today", "my medication for today"])
def test_saying_today_does_not_bury_an_old_fact_under_unrelated_notes(embedded, query):
    remember(embedded, "User takes 10mg lisinopril every morning", created_at="2025-01-01")
    remember(embedded, "Watered the plants", "Called the bank", "Printer is out of toner", "Booked a haircut")
    assert "lisinopril" in embedded.recall(query)[0].memory.text


def test_a_text_that_names_the_period_counts_as_from_it(store):
    store.remember("The board approved the 2026 budget", id="named", created_at="2025-11-01")
    store.remember("The budget for 2027 is a draft", created_at="2026-11-01")
    assert store.recall("what is the budget in 2026")[0].memory.id == "named"


def test_versions_with_the_same_digits_differ(store):
    remember(store, "Pinned urllib to 2.1", "Pinned urllib to 1.2")
    assert [store.recall(f"urllib {v}")[0].memory.text[-3:] for v in ("2.1", "1.2")] == ["2.1", "1.2"]
