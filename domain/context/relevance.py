"""Decides which matches are worth a place in a prompt. A ranking alone cannot: its best always scores 1."""

from collections.abc import Sequence

from longhold.domain.ranking.shortlist import Match


def relevant(matches: Sequence[Match], closeness: Sequence[float | None]) -> list[Match]:
    """None of them, unless one is surely about the query."""
    signs = [
        match.coverage if own is None else own + match.coverage / 2
        for match, own in zip(matches, closeness, strict=True)
    ]
    if max(signs, default=0) < 0.5:
        return []
    return [
        match
        for match, sign in zip(matches, signs, strict=True)
        if match.score and (sign > 0.3 or match.memory.session)
    ]
