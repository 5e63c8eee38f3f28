"""What the turns around a memory, in its session, say for it."""

import numpy as np

from longhold.domain.ragged import Array
from longhold.domain.ranking.features import ASKS
from longhold.domain.ranking.matching import Rows

REACH = 2  # turns on each side of a seed
CONTEXT = ("nearby_words", "question_before", "answer_after")


def in_turn(rows: Rows, pooled: int, seeded: Array) -> tuple[Array, Array]:
    """The places of the first `pooled` rows and of those within reach of a seed, in the order of their turns.

    Also, for each but the first, whether it is known to be the very next turn after the one before it.
    """
    places = np.lexsort((rows.number, rows.created_at, rows.session))  # stable: the pool's copy is first
    numbers = rows.number[places]
    places = places[np.concatenate(([True], numbers[1:] != numbers[:-1]))]
    sessions = rows.session[places]

    is_seed = np.zeros(len(rows.number), bool)
    is_seed[seeded] = True
    centres = np.flatnonzero(is_seed[places])[:, None]
    windows = np.clip(centres + np.arange(-REACH, REACH + 1), 0, len(places) - 1)
    windows = np.where(sessions[windows] == sessions[centres], windows, centres)
    follows = np.zeros(len(places), bool)
    follows[windows[windows > windows.min(axis=1, keepdims=True)]] = True
    counts = places < pooled
    counts[windows] = True
    return places[counts], follows[counts][1:]


def context(rows: Rows, follows: Array, terms: Array, match: Array) -> Array:
    """A column for each name in `CONTEXT`. The rows are in turn."""
    stretch = np.concatenate(([0], np.cumsum(~follows)))
    nearby = terms.copy()
    for step in range(1, REACH + 1):
        together = (stretch[step:] == stretch[:-step])[:, None]
        np.maximum(nearby[step:], terms[:-step] * together, out=nearby[step:])
        np.maximum(nearby[:-step], terms[step:] * together, out=nearby[:-step])
    asks = follows & (rows.features[:-1] & ASKS != 0)
    found = np.zeros((len(match), len(CONTEXT)))
    found[:, 0], found[1:, 1], found[:-1, 2] = (
        (nearby - terms).sum(axis=1),
        match[:-1] * asks,
        match[1:] * asks,
    )
    return found


def best_of_session(rows: Rows, match: Array) -> Array:
    """For each row, the best match in its session. The rows are in turn."""
    opens = np.concatenate(([True], rows.session[1:] != rows.session[:-1]))
    best: Array = np.maximum.reduceat(match, np.flatnonzero(opens))[np.cumsum(opens) - 1]
    return best
