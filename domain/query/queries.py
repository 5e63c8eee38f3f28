"""What callers ask the partitions, and what they answer."""

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from longhold.domain.history.events import Events
from longhold.domain.model.memory import Memory
from longhold.domain.query.filters import Combined, Filter
from longhold.domain.ragged import Array

ANSWER_BYTES = 12 << 20  # of events, from all the partitions that are asked at once
_PACKET_CONDITIONS = 512


class Scope(NamedTuple):
    """Which memories a call is about."""

    namespaces: tuple[str, ...] | None  # None for all, and then without a filter
    where: Filter | None
    now: int
    as_of: bool = False  # whether to see the store as it was at `now`
    hidden_too: bool = False  # expired and superseded ones
    in_force: Array | None = None  # with `as_of`, if a clock was wrong: packed bits by event number


class Packet(NamedTuple):
    """A part of a large filter. A partition unpacks it only when it gets there, as all at once takes long."""

    pickled: bytes

    def unpack(self) -> Filter:
        filter: Filter = pickle.loads(self.pickled)
        return filter


def in_packets(filter: Filter) -> tuple[Filter, int]:
    """The same filter with packets among its parts, and the number of conditions that are left outside."""
    if not isinstance(filter, Combined):
        return filter, 1
    packets: list[Any] = []
    loose, count = [], 0
    for part, own in map(in_packets, filter.parts):
        loose.append(part)
        if (count := count + own) >= _PACKET_CONDITIONS:
            joined = Combined("$and" if filter.operator == "$and" else "$or", loose)
            packets.append(Packet(pickle.dumps(joined)))
            loose, count = [], 0
    return Combined(filter.operator, packets + loose), len(packets) + count + 1


class TextQuery(NamedTuple):
    terms: list[bytes]
    intents: int  # see `features`
    periods: Sequence[tuple[int, int]]
    plain_words: Array  # for each term, whether it is an ordinary word, and no name or identifier
    date_terms: set[bytes]  # the terms that spell a period out: a year, and any month
    vector: Array | None  # of unit length


class Found(NamedTuple):
    """The hits of several queries, one query after another, each best first."""

    counts: list[int]
    events: Events
    names: tuple[str, ...]
    parts: Array  # a line for each hit, a column for each name

    @classmethod
    def concat(cls, several: Sequence[Found]) -> Found:
        if len(several) == 1:
            return several[0]
        counts, events, names, parts = zip(*several, strict=True)
        return cls(
            [n for each in counts for n in each], Events.concat(events), names[0], np.concatenate(parts)
        )


class Recalled(NamedTuple):
    """As `Found`, with memories in place of the events."""

    counts: list[int]
    memories: list[Memory]
    names: tuple[str, ...]
    parts: Array


class Unfinished(NamedTuple):
    """A partition's answer to a read that has had its turn. Without a ticket, the read must begin again."""

    ticket: int | None


def best_of(answers: Sequence[Found], k: int) -> Found:
    """Merges several partitions' answers to the same queries. Of equal scores the later event wins."""
    answers = [each for each in answers if len(each.parts)] or answers[:1]
    if len(answers) == 1:
        return answers[0]
    queries = np.arange(len(answers[0].counts))
    asked = np.concatenate([queries.repeat(each.counts) for each in answers])
    _, events, names, parts = Found.concat(answers)
    order = np.lexsort((-events.numbers, -parts.sum(axis=1), asked))
    asked = asked[order]
    kept = np.arange(len(order)) - asked.searchsorted(asked) < k
    counts = np.bincount(asked[kept], minlength=len(queries)).tolist()
    return Found(counts, events.take(order[kept]), names, parts[order[kept]])
