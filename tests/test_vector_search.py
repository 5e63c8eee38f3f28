"""The compiled scan, against brute force."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from longhold.adapters.partition import cores

ROWS, QUERIES = 6000, 40


def clustered(chance, dimensions, spread=0.6):
    centres = chance.normal(size=(40, dimensions))
    return centres[chance.integers(40, size=ROWS + QUERIES)] + spread * chance.normal(
        size=(ROWS + QUERIES, dimensions)
    )


def cosines(queries, vectors):
    return queries @ vectors.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(vectors, axis=1))


def recall_of(answers, scores):
    truth = np.argsort(-scores)[:, :10]
    return np.mean(
        [
            len({int(hit.memory.id) for hit in hits} & set(best)) / 10
            for hits, best in zip(answers, truth, strict=True)
        ]
    )


def load(store, vectors, **columns):
    rows = ({name: values[row] for name, values in columns.items()} for row in range(len(vectors)))
    store.remember_many(
        {"id": str(row), "text": "x", "vector": vectors[row], **own} for row, own in enumerate(rows)
    )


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


def test_a_scan_that_is_shared_among_cores_gives_the_same_answers(store, monkeypatch):
    vectors, queries = np.split(clustered(np.random.default_rng(4), 32), [ROWS])
    load(store, vectors[:2000], tier=["identity_core"] * 2000)

    def answers():
        asked = ((query, where) for query in queries for where in (None, {"id": {"$in": list("123456789")}}))
        return [[(hit.memory.id, hit.score) for hit in store.recall(vector=q, where=w)] for q, w in asked]

    alone = answers()
    for name, value in {"_LEAST_ROWS": 0, "_ROWS_A_THREAD": 1, "_THREADS": 3}.items():
        monkeypatch.setattr(cores, name, value)
    assert answers() == alone
