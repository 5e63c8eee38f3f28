"""Conversations with labelled questions, and how much of each question's evidence a ranking finds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

CUTS = (1, 5, 10)


class Turn(NamedTuple):
    """Its fields are those of a memory, so `turn._asdict()` is a record to remember."""

    id: str
    text: str
    session: str | None
    created_at: datetime
    speaker: str | None = None


class Question(NamedTuple):
    text: str
    category: str
    evidence: frozenset[str]  # ids of turns


class Conversation(NamedTuple):
    name: str
    turns: list[Turn]
    questions: list[Question]
    source: str = ""  # what it is a variant of, if any: variants are held out together


def measure(question: Question, ranked: Sequence[str]) -> dict[str, float]:
    """Recall at each cut, and the reciprocal rank of the first evidence within the last cut."""
    evidence = question.evidence
    figures = {f"recall@{k}": len(evidence.intersection(ranked[:k])) / len(evidence) for k in CUTS}
    ranks = (rank for rank, turn in enumerate(ranked[: CUTS[-1]], 1) if turn in evidence)
    return figures | {"MRR": 1 / next(ranks, float("inf"))}


def summarise(answers: Iterable[tuple[Question, Sequence[str]]]) -> dict[str, dict[str, float]]:
    """The means over all questions, and by category. An answer is the ids of turns, best first."""
    groups = defaultdict(list)
    for question, ranked in answers:
        for group in ("all", question.category):
            groups[group].append(measure(question, ranked))
    return {
        group: {"questions": len(rows)} | {name: fmean(row[name] for row in rows) for name in rows[0]}
        for group, rows in sorted(groups.items())
    }
