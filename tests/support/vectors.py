"""Vectors to search, and the truth about them by brute force."""

import numpy as np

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
