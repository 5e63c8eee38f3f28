"""How much of each question's evidence is found, beside plain searches and peers on the same model.

make bench ARGS="quality.py path/to/locomo10.json"
Without a file, it runs on the short facts of facts.py.
"""

import argparse
import os
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import facts
import locomo
import numpy as np
from engines import Chroma, K, LanceDB
from measuring import print_table

import longhold
from longhold.adapters.keywords import keywords, query_keywords
from longhold.adapters.models import OnnxModel


def by_longhold(conversations, folder, **settings):
    """Through the public API, with default settings."""
    with longhold.open(folder, **settings) as store:
        for each in conversations:
            store.remember_many([turn._asdict() for turn in each.turns], namespace=each.name)
    with longhold.open(folder) as store:
        asked = [(each.name, question.text) for each in conversations for question in each.questions]
        ranked = [[hit.memory.id for hit in store.recall(text, namespace=name, k=K)] for name, text in asked]
        store.shutdown()
    return ranked


def by_vectors(folder, texts, vectors, questions, queries):
    return np.argsort(-queries @ vectors.T)[:, :K]


def by_bm25(folder, texts, vectors, questions, queries, k1=1.2, b=0.75):
    """The textbook formula and constants, on Longhold's stemmed terms."""
    counts = [Counter(keywords(text)) for text in texts]
    lengths = np.array([each.total() for each in counts])
    for question in questions:
        frequencies = np.array([[each[term] for term in query_keywords(question)] for each in counts])
        having = (frequencies > 0).sum(axis=0)
        weights = np.log(1 + (len(texts) - having + 0.5) / (having + 0.5))
        damping = k1 * (1 - b + b * lengths / lengths.mean())
        yield np.argsort(-(frequencies / (frequencies + damping[:, None])) @ weights)[:K]


def by_chroma(folder, texts, vectors, questions, queries):
    with closing(Chroma(folder)) as engine:
        engine.open(vectors.shape[1])
        engine.load(texts, vectors)
        return engine.search_many(queries)


def by_lancedb(folder, texts, vectors, questions, queries):
    engine = LanceDB(folder)
    engine.open(vectors.shape[1])
    engine.load(texts, vectors)
    engine.set_effort("exact")
    return [[row["id"] for row in engine.hybrid(*pair)] for pair in zip(questions, queries, strict=True)]


OTHERS = {
    "plain vectors": by_vectors,
    "plain BM25": by_bm25,
    "Chroma": by_chroma,
    "LanceDB hybrid": by_lancedb,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, nargs="?")
    path = parser.parse_args().locomo
    conversations = locomo.load(path) if path else facts.load()
    os.environ.setdefault("LANCEDB_LOG", "error")
    model = OnnxModel()
    with tempfile.TemporaryDirectory() as scratch:
        rankings = {"Longhold": by_longhold(conversations, Path(scratch, "one"))} | {
            name: [] for name in OTHERS
        }
        rolled = by_longhold(conversations, Path(scratch, "many"), partition_capacity=200)
        for at, each in enumerate(conversations):
            texts, questions = (
                [turn.text for turn in each.turns],
                [question.text for question in each.questions],
            )
            inputs = texts, model.embed(texts), questions, model.embed(questions)
            for name, search in OTHERS.items():
                found = search(Path(scratch, f"{name}-{at}"), *inputs)
                rankings[name] += [[each.turns[int(row)].id for row in rows] for rows in found]

    questions = [question for each in conversations for question in each.questions]
    summaries = {name: locomo.summarise(zip(questions, own, strict=True)) for name, own in rankings.items()}
    for category, (count, *names) in (
        (c, [f["questions"], *list(f)[1:]]) for c, f in summaries["Longhold"].items()
    ):
        rows = [
            [name, *(f"{own[category][figure]:.3f}" for figure in names)] for name, own in summaries.items()
        ]
        print_table([f"{category} ({count} questions)", *names], rows)
    overlap = np.mean([len({*a} & {*b}) / len(a) for a, b in zip(rankings["Longhold"], rolled, strict=True)])
    print(f"The top ten with partition_capacity=200 and with one partition overlap by {overlap:.3f}.")


if __name__ == "__main__":
    main()
