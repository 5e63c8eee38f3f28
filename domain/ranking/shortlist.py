"""A ranking with what a caller needs to judge it: how each hit matches, and the question that it answers."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from longhold.domain.history.events import Events
from longhold.domain.model.memory import Memory
from longhold.domain.query.queries import Found, Recalled, TextQuery
from longhold.domain.ragged import Array
from longhold.domain.ranking import features
from longhold.domain.ranking.echoes import echoes
from longhold.domain.ranking.matching import POOL, Rows
from longhold.domain.ranking.relevance import first_copies, rank
from longhold.domain.ranking.signals import lateness
from longhold.domain.ranking.text_recall import Partitions, gather, within_limit

SHORT_REPLY = 12  # terms. A longer reply mostly makes sense without its question


class Match(NamedTuple):
    """A memory that a search found. A question that only comes with its reply scores 0."""

    memory: Memory
    number: float  # of its event
    score: float = 0
    coverage: float = 0  # its share of the query's terms, by their rarity
    rarest: float = 0  # the rarity of the rarest of the query's names and identifiers in it, from 0 to 1
    is_timely: float = 0  # whether it is from a period that the query names
    question: float = 0  # the number of the turn that it needs, or 0
    among: float = 0  # how many memories were searched


COLUMNS = Match._fields[1:]


def shortlist(partitions: Partitions, query: TextQuery, k: int) -> Found:
    """The best `k` distinct texts, then the questions that they need. The parts are `COLUMNS`."""
    query = within_limit(partitions, query)
    [candidates] = gather(partitions, [query], max(k, POOL), max(k // 2, 1))
    statistics, rows, follows = candidates
    if not len(rows.number):
        return Found([0], Events.empty(), COLUMNS, np.zeros((0, len(COLUMNS))))
    is_reply = _short_replies(rows, follows)
    # "No" is a copy only of a "No" to the same question.
    rows = rows._replace(fingerprint=rows.fingerprint ^ _before(rows.fingerprint) * is_reply)
    order, parts = rank(query, candidates._replace(rows=rows))
    ranked, questions = np.zeros(len(order)), _before(rows.number) * is_reply
    ranked[order] = parts[:, :-1].sum(axis=1)  # but for strength, which is no sign of relevance
    # The ranking passes over an earlier asking of the query, but its short reply is the answer.
    if is_reply.any() and (is_answer := is_reply & _before(echoes(query, rows))).any():
        ranked[is_answer] = 1
        order = order[np.argsort(~is_answer[order], kind="stable")]
    best, scores = order[first_copies(rows.fingerprint[order])][:k], np.zeros(len(order))
    scores[best] = ranked[best]
    asking = best[questions[best] > 0] - 1
    kept = np.concatenate((best, asking[~np.isin(asking, best)]))
    rarity, has = statistics.rarity, rows.frequencies[kept] > 0
    names = rarity * ~query.plain_words / np.log((statistics.rows + 1) / 1.5 + 0.01)
    columns = (
        rows.number[kept],
        scores[kept],
        has @ rarity / (rarity.sum() or 1),
        np.minimum((has * names).max(axis=1, initial=0), 1),
        lateness(query.periods, rows.created_at[kept]) == 0 if query.periods else np.zeros(len(kept)),
        questions[kept],
        np.full(len(kept), statistics.rows),
    )
    events = partitions.fetch(rows.number[kept])
    left = ~events.head["forgotten"]  # one may have been forgotten and erased since the first round
    return Found([int(left.sum())], events.where(left), COLUMNS, np.array(columns, float).T[left])


def _short_replies(rows: Rows, follows: Array | None) -> Array:
    """Which rows answer the one before them, and need it to make sense."""
    is_reply = np.zeros(len(rows.number), bool)
    if follows is not None:
        is_reply[1:] = follows & (rows.features[:-1] & features.ASKS != 0)
    is_reply &= (rows.length <= SHORT_REPLY) & (rows.features & features.ONLY_ASKS == 0)
    return is_reply


def _before(column: Array) -> Array:
    """For each row, the value of the row before it. The first has its own."""
    return np.concatenate((column[:1], column[:-1]))


def with_questions(matches: list[Match]) -> list[Match]:
    """For matches that no search in words found: each short reply names its question, if that is here too."""
    turns = [match for match in matches if match.memory.session is not None]
    turns.sort(key=lambda it: (it.memory.namespace, it.memory.session, it.memory.created_at, it.number))
    questions = {
        reply.number: asked.number for asked, reply in pairwise(turns) if _answers(reply.memory, asked.memory)
    }
    return [match._replace(question=questions.get(match.number, 0)) for match in matches]


def _answers(reply: Memory, asked: Memory) -> bool:
    return (
        (reply.namespace, reply.session) == (asked.namespace, asked.session)
        and any(mark in asked.text for mark in features.QUESTION_MARKS)
        and len(reply.text.split(maxsplit=SHORT_REPLY)) <= SHORT_REPLY
        and reply.text[-1:] not in features.QUESTION_MARKS
    )


def to_matches(found: Recalled) -> list[Match]:
    """The parts are the first of `COLUMNS`."""
    return [Match(memory, *own) for memory, own in zip(found.memories, found.parts.tolist(), strict=True)]
