"""Decides which matches are worth a place in a prompt. A ranking alone cannot: its best always scores 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from longhold.domain.ranking.shortlist import Match

# On the `Scale`, where unrelated texts have 0, and a question and its answer 1.
SURE = 0.62  # a memory that is about the query
POSSIBLE = 0.3  # one that may be, if another is sure
_FEW = 5  # matches. Each further one also needs a share of the best one's relevance
_SHARE_OF_BEST = 0.35
_BY_CHANCE = (40, 300), (0, 0.1)  # among so many memories, one comes this much nearer by chance
_ALL_WORDS = 0.25  # what having all of the query's words adds
_ALL_WORDS_ALONE = 2.5  # and what it counts with no vector
_RARE_NAME = 0.25
_TIMELY = 0.2
_GENERAL = 0.25  # what a query of general knowledge takes off, and a personal one adds
_LEAST_SCORE = 0.02  # of a turn, where the best has 1


class Judged(NamedTuple):
    """A match, with its relevance on the `Scale`."""

    match: Match
    relevance: float = 1


def relevant(matches: Sequence[Match], closeness: Sequence[float | None], generality: float) -> list[Judged]:
    """None of them, unless one is surely about the query. A turn may be relevant by its neighbours."""
    judged = [
        Judged(match, _relevance(match, own) - _GENERAL * generality)
        for match, own in zip(matches, closeness, strict=True)
    ]
    best = max((each.relevance for each in judged), default=0)
    if not judged or best < SURE + np.interp(matches[0].among, *_BY_CHANCE):
        return []
    least = max(POSSIBLE, _SHARE_OF_BEST * best)
    return [
        each
        for place, each in enumerate(judged)
        if each.match.score
        and (each.relevance >= (POSSIBLE if place < _FEW else least) or _is_turn(each.match))
    ]


def _relevance(match: Match, closeness: float | None) -> float:
    own = _ALL_WORDS_ALONE * match.coverage if closeness is None else closeness + _ALL_WORDS * match.coverage
    return own + _RARE_NAME * match.rarest + _TIMELY * match.is_timely


def _is_turn(match: Match) -> bool:
    return match.memory.session is not None and match.score >= _LEAST_SCORE
