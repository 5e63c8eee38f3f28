"""How much of each question's evidence is in a context of 2,000 tokens, beside the peers' top hits.

make bench ARGS="in_context --beam BEAM.json --locomo LOCOMO.json --cache vectors.db"
"""

import argparse
import os
import tempfile
from itertools import accumulate, groupby
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import conversations
import engines
import fit
import quality
from cached_model import CachedModel
from measuring import print_table

import longhold
from longhold.adapters.models import DEFAULT_MODEL
from longhold.domain.context.block import BYTES_A_TOKEN
from longhold.domain.ranking import relevance, shortlist

TOKENS = 2000
PEERS = {"LanceDB hybrid": quality.by_lancedb, "Chroma": quality.by_chroma}
PEERS_HITS = 150  # more than the budget ever has room for


def send(store, chat, namespace):
    for session, turns in groupby(chat.turns, lambda turn: turn.session):
        messages = [
            {"id": t.id, "role": t.speaker, "content": t.text, "created_at": t.created_at} for t in turns
        ]
        store.remember_messages(messages, session=session, namespace=namespace)


def by_longhold(store, name, chats):
    for chat in chats:
        for question in chat.questions:
            found = store.context(question.text, namespace=f"{name}/{chat.name}", max_tokens=TOKENS)
            yield share(question, [memory.id for memory in found.memories])


def cross_validated(store, sets, names):
    """Each conversation is ranked by weights that were fitted to the others, as in fit.py."""
    cases, shares = list(fit.cases_of(store, sets)), {name: [] for name in names}
    for fold in range(fit.FOLDS):
        weights = relevance.Weights.of(fit.fit([case for case in cases if case.fold != fold]))
        with patch.object(shortlist, "rank", lambda *given, own=weights: relevance.rank(*given, own)):
            for name in names:
                shares[name] += by_longhold(store, name, sets[name][fold :: fit.FOLDS])
    return shares


def by_peer(search, chats, folder, model):
    """Whole hits with no dates or markup: those before the first that does not fit, and all that fit."""
    for chat in chats:
        texts, asked = [turn.text for turn in chat.turns], [question.text for question in chat.questions]
        with patch.object(engines, "K", PEERS_HITS):
            found = search(folder / chat.name, texts, model.embed(texts), asked, model.embed(asked))
        for question, rows in zip(chat.questions, found, strict=True):
            turns = [chat.turns[int(row)] for row in rows]
            sizes, room, fitting = [len(turn.text.encode()) for turn in turns], TOKENS * BYTES_A_TOKEN, []
            first = [turn.id for turn, used in zip(turns, accumulate(sizes), strict=True) if used <= room]
            for turn, size in zip(turns, sizes, strict=True):
                if size <= room:
                    room -= size
                    fitting.append(turn.id)
            yield share(question, first), share(question, fitting)


def share(question, ids):
    return len(question.evidence.intersection(ids)) / len(question.evidence)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    conversations.add_options(parser)
    parser.add_argument("--cache", type=Path, help="a file that keeps the vectors for the next run")
    options = parser.parse_args()
    if not (options.beam and options.locomo):
        parser.error("it needs --beam and --locomo")
    os.environ.setdefault("LANCEDB_LOG", "error")
    sets = conversations.fitted_sets(options)
    public = {name: sets[name] for name in ("LoCoMo", "BEAM")}
    sets["BEAM"] = conversations.beam(options.beam, "{content}", speakers=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model = CachedModel(DEFAULT_MODEL, options.cache or folder / "vectors.db")
        with longhold.open(folder / "store", embedder=model, runtime="in-process", timezone="UTC") as store:
            for chat in sets["BEAM"]:
                send(store, chat, f"BEAM/{chat.name}")
            rows = {"Longhold, cross-validated": list(cross_validated(store, sets, public).values())}
        for peer, search in PEERS.items():
            found = [
                list(by_peer(search, chats, folder / peer / name, model)) for name, chats in public.items()
            ]
            for at, how in enumerate(("top hits", "passing over hits that do not fit")):
                rows[f"{peer}, {how}"] = [[pair[at] for pair in own] for own in found]
    print_table(["", *public], [[who, *(f"{fmean(own):.3f}" for own in row)] for who, row in rows.items()])


if __name__ == "__main__":
    main()
