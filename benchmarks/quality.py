"""How much of each question's evidence is found, beside plain searches and peers on the same model.

make bench ARGS="quality --beam BEAM.json --locomo LOCOMO.json"
Without those files, it runs on the sets in data/.
"""

import argparse
import os
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import conversations
import evidence
import numpy as np
from engines import Chroma, K, LanceDB
from measuring import folder_megabytes, print_table, timed

import longhold
from longhold.adapters.models import DEFAULT_MODEL, OnnxModel
from longhold.adapters.text.keywords import keywords, query_keywords


def by_longhold(chats, folder, **settings):
    """Through the public API. Also the seconds that loading took."""

    def load():
        for chat in chats:
            store.remember_many([turn._asdict() for turn in chat.turns], namespace=chat.name)
        store.sync()

    with longhold.open(folder, **settings) as store:
        store.recall("the model is loaded before the clock starts")
        seconds = timed(load)
    with longhold.open(folder, timezone="UTC") as store:
        asked = [(chat.name, question.text) for chat in chats for question in chat.questions]
        ranked = [[hit.memory.id for hit in store.recall(text, namespace=name, k=K)] for name, text in asked]
        store.shutdown()
    return ranked, seconds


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


def by_others(chats, folder, model):
    """Each has one vector for a turn."""
    rankings = {name: [] for name in OTHERS}
    for at, chat in enumerate(chats):
        texts, questions = [turn.text for turn in chat.turns], [question.text for question in chat.questions]
        inputs = texts, model.embed(texts), questions, model.embed(questions)
        for name, search in OTHERS.items():
            found = search(folder / f"{name}-{at}", *inputs)
            rankings[name] += [[chat.turns[int(row)].id for row in rows] for rows in found]
    return rankings


def compare(name, chats, folder, options):
    ours, seconds = by_longhold(chats, folder / "whole", embedder=options.model)
    rankings = {"Longhold": ours} | by_others(chats, folder, OnnxModel(options.model))
    questions = [question for chat in chats for question in chat.questions]
    summaries = {who: evidence.summarise(zip(questions, own, strict=True)) for who, own in rankings.items()}
    for category, figures in summaries["Longhold"].items():
        _, *measures = figures
        rows = [[who, *(f"{own[category][each]:.3f}" for each in measures)] for who, own in summaries.items()]
        print_table([f"{name}: {category} ({figures['questions']} questions)", *measures], rows)

    text = sum(len(turn.text.encode()) for chat in chats for turn in chat.turns) / 1e6
    disk = folder_megabytes(folder / "whole")
    print(f"{text:.2f} MB of text loaded in {seconds:.1f} s, and takes {disk:.0f} MB on disk.\n")
    if options.rolls:
        rolled, _ = by_longhold(chats, folder / "rolled", embedder=options.model, partition_capacity=200)
        overlap = np.mean([len({*a} & {*b}) / len(a) for a, b in zip(ours, rolled, strict=True)])
        print(f"The top ten with partition_capacity=200 and with one partition overlap by {overlap:.3f}.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    conversations.add_options(parser)
    parser.add_argument("--sets", nargs="+", help="the names of those to run")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rolls", action="store_true", help="also compare with a store of many partitions")
    options = parser.parse_args()
    os.environ.setdefault("LANCEDB_LOG", "error")
    sets = conversations.fitted_sets(options) | conversations.held_out_sets()
    for name in options.sets or sets:
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, sets[name], Path(scratch), options)


if __name__ == "__main__":
    main()
