"""Reads another history, as a backend holds it, into the store's."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from longhold.domain.history.commands import Merge
from longhold.domain.history.events import Events
from longhold.domain.history.ledger import Ledger

_ABSORB_EVENTS = 1024


def absorb(query: Callable[[int, int], Events], last: int, write: Callable[[Merge], Any]) -> None:
    """Merges another history into the store's. Doing it twice changes nothing."""
    for events in batches_of(query, last):
        write(Merge(events))


def batches_of(query: Callable[[int, int], Events], last: int) -> Iterator[Events]:
    for first in range(1, last + 1, _ABSORB_EVENTS):
        if len(events := query(first, min(first + _ABSORB_EVENTS - 1, last))):
            yield events


def count_clashes(ledger: Ledger, other: Iterable[Events]) -> int:
    """How many memories a merge would lose, because the two sides count an id's lives apart.

    They do if no version is in both histories, or if an import has put one in another life.
    """
    differing: dict[bytes, bool] = {}
    moved, is_related = set(), False
    for events in other:
        names = ("key", "recorded_at", "version", "life", "forgotten")
        for key, time, version, life, forgotten in zip(
            *(events.head[n].tolist() for n in names), strict=True
        ):
            if (ours := ledger.standing(key)).number:
                lives = [
                    ledger.events["life"][n]
                    for n, stamp, _ in ledger.versions(key)
                    if stamp == (time, version)
                ]
                is_related |= life in lives
                if lives and life not in lives:
                    moved.add(key)
                differing[key] = (life, forgotten) != (ours.life, ours.forgotten)
    return len(moved) if is_related else len(moved.union(filter(differing.get, differing)))
