"""Reads a LoCoMo file, and measures how much of each question's evidence a ranking finds.

LoCoMo is by Maharana and others, "Evaluating Very Long-Term Conversational Memory of LLM Agents" (ACL 2024),
under CC BY-NC 4.0. It is not part of this project: get it from github.com/snap-research/locomo.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # 5 has no answer
CUTS = (1, 5, 10)


class Turn(NamedTuple):
    """Its fields are those of a memory, so `turn._asdict()` is a record to remember."""

    id: str
    text: str
    session: str | None
    created_at: datetime


class Question(NamedTuple):
    text: str
    category: str
    evidence: frozenset[str]  # ids of turns


class Conversation(NamedTuple):
    name: str
    turns: list[Turn]
    questions: list[Question]


def load(path: str | Path) -> list[Conversation]:
    """The conversations, with those questions that have an answer and evidence that exists."""
    return [_conversation(sample) for sample in json.loads(Path(path).read_bytes())]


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


def _conversation(sample: Any) -> Conversation:
    sessions = sample["conversation"]
    turns = [
        Turn(turn["dia_id"], _text(turn), name, _time(sessions[f"{name}_date_time"]) + timedelta(seconds=i))
        for name, session in sessions.items()
        if isinstance(session, list)
        for i, turn in enumerate(session)
    ]
    ids = frozenset(turn.id for turn in turns)
    questions = [
        Question(qa["question"], CATEGORIES[qa["category"]], evidence)
        for qa in sample["qa"]
        if qa["category"] in CATEGORIES and (evidence := ids & _evidence(qa))
    ]
    return Conversation(sample["sample_id"], turns, questions)


def _evidence(qa: Any) -> set[str]:
    """A few entries hold several ids."""
    return set(re.split(r"[;,\s]+", " ".join(qa["evidence"])))


def _text(turn: Any) -> str:
    photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    return f"{turn['speaker']}: {turn['text']}{photo}"


def _time(text: str) -> datetime:
    return datetime.strptime(text, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
