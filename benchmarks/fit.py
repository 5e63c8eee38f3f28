"""Fits the ranking's weights to all the data sets at once, and cross-validates them by conversation.

make bench ARGS="fit --beam BEAM.json --locomo LOCOMO.json --write"
"""

import argparse
import tempfile
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import NamedTuple

import conversations
import evidence
import numpy as np
from measuring import print_table
from scipy.optimize import minimize
from scipy.special import expit

import longhold
from longhold.adapters.text.analysis import analyse_question
from longhold.domain.ranking import relevance, weights
from longhold.domain.ranking.matching import POOL
from longhold.domain.ranking.signals import SIGNALS
from longhold.domain.ranking.text_recall import gather
from longhold.domain.ranking.turns import CONTEXT
from longhold.recall import scope_of

NAMES = (*CONTEXT, *SIGNALS)
FOLDS = 5
# What a set counts, and the place in the ranking at which its evidence is half as good as at the top.
SETS = {
    "BEAM": (1.0, 8),
    "BEAM without speakers": (0.3, 8),
    "LoCoMo": (2.2, 8),
    "replies": (0.4, 1.5),
    "facts": (1.0, 1.5),
    "changes": (0.4, 1.5),
    "documents": (0.5, 1.5),
}
SHARPNESS = 12  # a row with a tenth more score than another is three parts in four ahead of it
SHRINKAGE = 0.005  # pulls a weight that the data say little about towards 0


class Case(NamedTuple):
    """A question, with the candidates that a real store brought for it."""

    set: str
    fold: int
    question: evidence.Question
    query: object
    candidates: relevance.Candidates
    ids: np.ndarray  # of the candidates


def cases_of(store, sets):
    for name, chats in sets.items():
        sources = list(dict.fromkeys(chat.source or chat.name for chat in chats))
        for chat in chats:
            namespace, fold = f"{name}/{chat.name}", sources.index(chat.source or chat.name) % FOLDS
            if not store.count(namespace=namespace):
                store.remember_many([turn._asdict() for turn in chat.turns], namespace=namespace)
            scope, ids = scope_of(namespace, None), np.array([turn.id for turn in chat.turns])
            first = store.inspect(ids[0], namespace=namespace).address[1] + 1  # its event's number
            vectors = store._embedding.embed([question.text for question in chat.questions])
            for question, vector in zip(chat.questions, vectors, strict=True):
                query = analyse_question(question.text, scope.now, UTC, vector)
                [found] = store._reader.read(scope, partial(gather, queries=[query], size=POOL))
                yield Case(name, fold, question, query, found, ids[found.rows.number - first])


class Objective:
    """A smooth measure of how far down the evidence lies, with its gradient."""

    def __init__(self, cases):
        found = [relevance.evidence(case.query, case.candidates) for case in cases]
        *matches, self.context, self.signals, is_echo = map(np.concatenate, zip(*found, strict=True))
        self.match = sum(matches) + 1e-9
        self.fixed = np.log(relevance.REPEAT) * is_echo
        sizes = {name: sum(case.set == name for case in cases) for name in SETS}
        self.rights, wrongs, self.worth, self.half, start = [], [], [], [], 0
        for case in cases:
            is_right, (share, half) = np.isin(case.ids, list(case.question.evidence)), SETS[case.set]
            for row in np.flatnonzero(is_right):
                self.rights.append(start + row)
                wrongs.append(start + np.flatnonzero(~is_right))
                self.worth.append(share / sizes[case.set] / len(case.question.evidence))
                self.half.append(half)
            start += len(is_right)
        self.pairs = np.arange(len(wrongs)).repeat(list(map(len, wrongs)))
        self.rights, self.wrongs = np.array(self.rights)[self.pairs], np.concatenate(wrongs)
        self.worth, self.half = np.array(self.worth), np.array(self.half)

    def __call__(self, values):
        base = self.match + self.context @ values[: len(CONTEXT)]
        logs = SHARPNESS * (np.log(base) + self.signals @ values[len(CONTEXT) :] + self.fixed)
        ahead = expit(logs[self.wrongs] - logs[self.rights])
        places = np.bincount(self.pairs, ahead)
        by_pair = (self.worth * self.half / (places + self.half) ** 2)[self.pairs] * ahead * (1 - ahead)
        by_row = np.bincount(self.wrongs, by_pair, len(logs)) - np.bincount(self.rights, by_pair, len(logs))
        gradient = SHARPNESS * np.concatenate(((by_row / base) @ self.context, by_row @ self.signals))
        loss = self.worth @ (places / (places + self.half))
        return loss + SHRINKAGE * values @ values / 2, gradient + SHRINKAGE * values


def fit(cases, without=None):
    bounds = [(0, 0) if name == without else (0 if name in CONTEXT else None, None) for name in NAMES]
    found = minimize(Objective(cases), np.zeros(len(NAMES)), jac=True, bounds=bounds)
    return dict(zip(NAMES, found.x.round(2).tolist(), strict=True))


def cross_validated(cases, without=None):
    """Each set's figures, with each conversation ranked by weights that were fitted to the others."""
    answers = {case.set: [] for case in cases}
    for fold in range(FOLDS):
        own = relevance.Weights.of(fit([case for case in cases if case.fold != fold], without))
        for case in (case for case in cases if case.fold == fold):
            order, _ = relevance.rank(case.query, case.candidates, own)
            answers[case.set].append((case.question, case.ids[order[:10]].tolist()))
    return {name: evidence.summarise(own) for name, own in answers.items()}


def write(fitted):
    file = Path(weights.__file__)
    lines = "".join(f'    "{name}": {value},\n' for name, value in fitted.items())
    file.write_text(f"{file.read_text().partition('WEIGHTS = ')[0]}WEIGHTS = {{\n{lines}}}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    conversations.add_options(parser)
    parser.add_argument("--write", action="store_true", help="put the weights in domain/ranking/weights.py")
    parser.add_argument("--ablate", action="store_true", help="also cross-validate without each signal")
    options = parser.parse_args()
    if options.write and not (options.beam and options.locomo):
        parser.error("--write needs --beam and --locomo")
    with tempfile.TemporaryDirectory() as scratch, longhold.open(scratch) as store:
        cases = list(cases_of(store, conversations.fitted_sets(options)))
        store.shutdown()

    for name, groups in cross_validated(cases).items():
        rows = [[group, *(round(each, 3) for each in own.values())] for group, own in groups.items()]
        print_table([name, *groups["all"]], rows)
    fitted = fit(cases)
    print_table(["signal", "weight"], fitted.items())
    if options.write:
        write(fitted)
    if options.ablate:
        runs = {name: cross_validated(cases, name) for name in NAMES}
        cells = {name: [each["all"] for each in run.values()] for name, run in runs.items()}
        rows = [
            [name, *("{recall@10:.3f} / {MRR:.3f}".format_map(c) for c in own)] for name, own in cells.items()
        ]
        print_table(["recall@10 / MRR without", *runs[NAMES[0]]], rows)


if __name__ == "__main__":
    main()
