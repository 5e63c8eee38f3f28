"""The compiled scan, against brute force."""

import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from vectors import QUERIES, ROWS, clustered, cosines, load, recall_of

from longhold.adapters.partition.vectors import nearest, planes

DATA = {
    "16 dimensions": lambda chance: clustered(chance, 16),
    "100 dimensions": lambda chance: chance.normal(size=(ROWS + QUERIES, 100)),
    "1,536 dimensions": lambda chance: clustered(chance, 1536),
    "not centred": lambda chance: clustered(chance, 128) + 5,
    "near duplicates": lambda chance: clustered(chance, 128, spread=0.05),
    "sparse": lambda chance: (
        (chance.random((ROWS + QUERIES, 256)) < 0.03) * chance.random(256) + np.eye(256)[0] / 99
    ),
}


@pytest.mark.parametrize("kind", DATA)
def test_the_top_ten_are_those_of_brute_force(open_store, kind):
    store = open_store(partition_capacity=3500, strength_weight=0)
    vectors, queries = np.split(DATA[kind](np.random.default_rng(0)), [ROWS])
    load(store, vectors)
    assert recall_of(store.recall_many(vectors=queries), cosines(queries, vectors)) >= 0.98


def test_among_near_duplicates_in_many_dimensions_a_vector_finds_itself(open_store):
    chance, store = np.random.default_rng(7), open_store(strength_weight=0)
    vectors = chance.normal(size=(20, 4096)).repeat(110, axis=0) + 0.05 * chance.normal(size=(2200, 4096))
    load(store, vectors)
    answers = store.recall_many(vectors=vectors[::5], k=1, min_similarity=0.9999)
    assert [[hit.memory.id for hit in hits] for hits in answers] == [[str(row)] for row in range(0, 2200, 5)]


def test_queries_far_from_tight_clusters(open_store):
    """All of a cluster's estimates err alike, and its scores are near equals: the worst case."""
    chance, store = np.random.default_rng(8), open_store(strength_weight=0)
    vectors, queries = clustered(chance, 384, spread=0.05)[:ROWS], chance.normal(size=(1000, 384))
    load(store, vectors)
    assert recall_of(store.recall_many(vectors=queries), cosines(queries, vectors)) >= 0.985


def test_filters_and_forgets_apply_before_the_cut(open_store):
    store = open_store(strength_weight=0)
    vectors, queries = np.split(clustered(np.random.default_rng(1), 64), [ROWS])
    scores = cosines(queries, vectors)
    near = np.isin(np.arange(ROWS), np.argsort(-scores)[:, :50])
    load(store, vectors, metadata=[{"near": bool(near[row]), "odd": row % 2} for row in range(ROWS)])
    store.forget_all(namespace="default", where={"metadata.odd": 1})
    scores[:, near], scores[:, 1::2] = -9, -9
    assert recall_of(store.recall_many(vectors=queries, where={"metadata.near": False}), scores) >= 0.98
    farthest = str(2 * cosines(queries, vectors)[0, ::2].argmin())
    assert [hit.memory.id for hit in store.recall(vector=queries[0], where={"id": farthest})] == [farthest]


@pytest.mark.parametrize("weight", [0.05, 0.5])
def test_strength_applies_before_the_cut(open_store, weight):
    chance, now = np.random.default_rng(2), datetime.now(UTC)
    store = open_store(partition_capacity=3500, strength_weight=weight)
    vectors, queries = np.split(clustered(chance, 128), [ROWS])
    importance, hours = chance.random(ROWS) ** 3, np.exp(chance.uniform(0, 10, ROWS))
    tiers = chance.choice(["identity_core", "active_context", "long_term", "archive"], ROWS)
    load(
        store,
        vectors,
        importance=importance,
        tier=tiers,
        created_at=[now - timedelta(hours=h) for h in hours],
    )
    half_life = np.select(
        [tiers == "identity_core", tiers == "active_context", tiers == "long_term"], [np.inf, 6, 4320], 43800
    )
    strength = importance * np.where(tiers == "archive", 0.25, 1) * 0.5 ** (hours / half_life)
    scores, answers = cosines(queries, vectors), store.recall_many(vectors=queries)
    assert recall_of(answers, scores + weight * strength) >= 0.98 > recall_of(answers, scores)


def test_scores_are_cosines_plus_strength_and_can_be_cut_off(store):
    store.remember_many(
        [{"text": str(vector), "vector": vector} for vector in ([5, 0], [1, 1], [-1, 0])] + [{"text": "none"}]
    )
    hits = store.recall(vector=[2, 0])
    assert [hit.parts["meaning"] for hit in hits] == pytest.approx([1, 0.5**0.5, -1])
    assert [hit.score for hit in hits] == pytest.approx([1.025, 0.025 + 0.5**0.5, -0.975], abs=1e-4)
    assert len(store.recall(vector=[2, 0], min_similarity=0.8)) == 1


def test_a_batch_that_is_shared_among_cores_gives_the_answers_of_single_queries(store, monkeypatch):
    vectors, queries = np.split(clustered(np.random.default_rng(4), 32), [ROWS])
    load(store, vectors, tier=["identity_core"] * ROWS)
    monkeypatch.setattr(nearest, "_THREADS", 3)
    for where in (None, {"id": {"$in": list("123456789")}}):
        alone = [store.recall(vector=query, where=where) for query in queries]
        assert store.recall_many(vectors=queries, where=where) == alone


def test_rows_that_come_after_a_broad_query_are_found(open_store):
    store = open_store(strength_weight=0.5)
    vectors, queries = np.split(clustered(np.random.default_rng(5), 128), [ROWS])
    load(store, vectors, importance=[0.0] * ROWS)
    for query in queries:
        assert store.recall(vector=query)[0].score < 1.4
        store.remember("no vector", importance=1)
        late = store.remember("late", vector=query, importance=1)
        assert store.recall(vector=query)[0].memory == late
        store.forget(late.id)


def test_a_long_memory_is_found_once_by_any_of_its_passages(open_store):
    vectors, queries = np.split(clustered(np.random.default_rng(6), 64), [ROWS])
    by_first_number = SimpleNamespace(
        name="numbers",
        embed=lambda texts: [vectors[int(re.search(r"\d+|$", text)[0] or 0)] for text in texts],
    )
    store = open_store(embedder=by_first_number)
    # A sentence fills a window, so each has a vector.
    sentences = np.array([f"{at} {'x' * 490}. " for at in range(ROWS)]).reshape(-1, 4)
    store.remember_many({"id": str(row), "text": "".join(own)} for row, own in enumerate(sentences))
    scores = cosines(queries, vectors).reshape(QUERIES, -1, 4).max(axis=2)
    answers = store.recall_many(vectors=queries)
    assert recall_of(answers, scores) >= 0.98
    assert {len({hit.memory.id for hit in hits}) for hits in answers} == {10}


@pytest.mark.parametrize("seed", range(4))
def test_planes_count_the_bits_of_the_codes_however_they_grew(seed):
    chance = np.random.default_rng(seed)
    size, words = 64 * planes.TILE + int(chance.integers(1, 2000)), int(chance.integers(2, 7))
    lines = chance.integers(2**64, size=(size, words + 1), dtype=np.uint64)
    lines[:, -1] = np.arange(size) << 32
    laid = planes.Planes(64 * words)
    for end in (*np.sort(chance.integers(size, size=5)), size):
        laid.catch_up(lines[:end], np.zeros(size, np.float32))
    chosen, flipped = chance.permutation(64 * words)[: planes.READ], chance.integers(2, size=planes.READ)
    digits = np.empty((2, planes.DIGITS * planes.TILE), np.uint64)
    for tile in range(2):
        planes.count_agreeing(
            laid.bits[tile], chosen.view(np.uint64), (-flipped).view(np.uint64), digits[tile]
        )
    bits, digits = (np.unpackbits(each.view(np.uint8), axis=1, bitorder="little") for each in (lines, digits))
    counts = 2 ** np.arange(planes.DIGITS) @ digits.reshape(2, planes.DIGITS, -1)
    assert np.array_equal(counts.ravel()[:size], (bits[:, chosen] ^ flipped).sum(axis=1))
