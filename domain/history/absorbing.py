"""Reads another history, as a backend holds it, into the store's."""

from collections.abc import Callable, Iterator
from typing import Any

from longhold.domain.history.commands import Merge
from longhold.domain.history.events import Events

_ABSORB_EVENTS = 1024


def absorb(query: Callable[[int, int], Events], last: int, write: Callable[[Merge], Any]) -> None:
    """Merges another history into the store's. Doing it twice changes nothing."""
    for events in batches_of(query, last):
        write(Merge(events))


def batches_of(query: Callable[[int, int], Events], last: int) -> Iterator[Events]:
    for first in range(1, last + 1, _ABSORB_EVENTS):
        if len(events := query(first, min(first + _ABSORB_EVENTS - 1, last))):
            yield events
