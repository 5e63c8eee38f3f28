"""The read path: a client asks the partition actors itself, in parallel, about one moment of the log."""

import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from longhold.actors.connection import Connection
from longhold.actors.runtime import Actor, Gone
from longhold.domain.events import Events
from longhold.domain.layout import Layout, Marks, Seating, home_seat
from longhold.domain.matching import Rows, Statistics
from longhold.domain.memory import Memory, to_memories
from longhold.domain.queries import (
    ANSWER_BYTES,
    Found,
    Recalled,
    Scope,
    TextQuery,
    Unfinished,
    best_of,
    in_packets,
)
from longhold.domain.ragged import Array
from longhold.domain.text_recall import MAX_TERMS, recall_text

T = TypeVar("T")
_FEW_HITS, _FEW_NAMESPACES = 256, 16  # a partition ranks this many in one turn


class _Stale(Exception):
    def __init__(self, marks: Marks, at: int) -> None:
        self.marks, self.at = marks, at


class Reader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._actors: dict[int, tuple[str, Actor]] = {}
        self._dead: dict[int, str] = {}
        self._map: tuple[Layout, Seating] | None = None

    def read(self, scope: Scope, question: Callable[["Snapshot"], T]) -> T:
        return self._connection.persistently(lambda _: self._read(scope, question))

    def ask(self, requests: Sequence[tuple[int, tuple[Any, ...]]]) -> list[Any]:
        """The answers to searches at these seats. All of them, or an error.

        A long search goes on only when it is asked to, so it ends when its caller gives up.
        """
        deadline = time.monotonic() + self._connection.timeout
        answers: list[Any] = [Unfinished(None)] * len(requests)
        while places := [at for at, answer in enumerate(answers) if isinstance(answer, Unfinished)]:
            if time.monotonic() >= deadline:
                raise TimeoutError
            calls = []
            for at in places:
                (seat, request), ticket = requests[at], answers[at].ticket
                address, actor = self._actors.get(seat) or self._find(seat)
                message = ("search", *request) if ticket is None else ("resume", ticket)
                calls.append((at, seat, address, self._at_seat(seat, address, actor.submit, *message)))
            for at, seat, address, call in calls:
                answers[at] = self._at_seat(seat, address, call.result, max(deadline - time.monotonic(), 0))
        return answers

    def _read(self, scope: Scope, question: Callable[["Snapshot"], T]) -> T:
        known = self._map
        in_force = self._connection.ask_once("in_force", scope.now, urgent=True) if scope.as_of else None
        if in_force is not None:  # a fresh map has the partitions catch up with it
            return question(self._fresh(scope._replace(in_force=in_force), ()))
        if not known:
            return question(self._fresh(scope, ()))
        layout, seating = known
        try:
            return question(Snapshot(self, layout, seating, scope, None))
        except _Stale as stale:
            if stale.marks.active != layout.marks.active:
                return question(self._fresh(scope, layout.frozen))
            self._map = layout, seating = layout._replace(marks=stale.marks), seating
            return question(Snapshot(self, layout, seating, scope, stale.at))

    def _fresh(self, scope: Scope, known: Sequence[Any]) -> "Snapshot":
        layout, at = self._connection.ask_once("layout", len(known), urgent=True)
        layout = layout._replace(frozen=[*known, *layout.frozen])
        self._map = layout, seating = layout, Seating(layout.marks.active, layout.seats)
        return Snapshot(self, layout, seating, scope, at)

    def _find(self, seat: int) -> tuple[str, Actor]:
        address = self._connection.ask_once("seat", seat, self._dead.get(seat), urgent=True)
        found = self._actors[seat] = (
            address,
            self._at_seat(seat, address, self._connection.runtime.find, address),
        )
        return found

    def _at_seat(self, seat: int, address: str, action: Callable[..., T], *arguments: Any) -> T:
        try:
            return action(*arguments)
        except Gone:
            # The router may be new too, and with it the settings and every actor.
            self._actors, self._map, self._dead[seat] = {}, None, address
            raise


class Snapshot:
    """The partitions that can match a scope. The first answer of the active one fixes the moment."""

    def __init__(
        self, reader: Reader, layout: Layout, seating: Seating, scope: Scope, at: int | None
    ) -> None:
        self._reader, self._layout, self._seating, self._scope, self._at = reader, layout, seating, scope, at
        self.frozen = layout.frozen_for(scope)
        if scope.where is not None:
            self._scope = scope._replace(where=in_packets(scope.where)[0])

    def ask(self, method: str, *arguments: Any, frozen: Sequence[int] | None = None) -> list[Any]:
        marks, frozen = self._layout.marks, self.frozen if frozen is None else frozen
        request = self._scope, method, arguments, ANSWER_BYTES // (len(frozen) + 1)
        requests = [
            (home_seat(marks.active, marks.active, self._layout.seats), (marks.active, self._at, *request))
        ]
        for seat, turns in self._seating.assign(frozen).items():
            requests += [(seat, (partition, marks.frozen_as_of, *request)) for partition in turns]
        answers = self._reader.ask(requests)
        if self._at is None:
            found, self._at, _ = answers[0]
            if found != marks:
                raise _Stale(found, self._at)
        return [answer for _, _, answer in answers]

    def nearest(self, vectors: Array, k: int, min_similarity: float | None) -> Recalled:
        return self._with_memories(best_of(self.ask("nearest", vectors, k, min_similarity), k))

    def recall(self, queries: list[TextQuery], k: int, min_similarity: float | None) -> Recalled:
        is_small = k <= _FEW_HITS and len(self._scope.namespaces or ()) <= _FEW_NAMESPACES
        is_small &= all(len(query.terms) <= MAX_TERMS for query in queries)
        if is_small and not self.are_several:
            return self._with_memories(self.ask("recall", queries, k, min_similarity)[0])
        each = (self._with_memories(recall_text(self, query, k, min_similarity)) for query in queries)
        counts, memories, names, parts = zip(*each, strict=True)
        return Recalled([*chain(*counts)], [*chain(*memories)], names[0], np.concatenate(parts))

    @property
    def are_several(self) -> bool:
        return bool(self._with_statistics())

    def statistics(self, query: TextQuery) -> list[Statistics]:
        answers = self.ask("statistics", query, frozen=self._with_statistics())
        return [counts for answer in answers for counts in answer]

    def pools(self, query: TextQuery, size: int, whole: Statistics | None) -> list[tuple[Statistics, Rows]]:
        return [
            pool
            for answer in self.ask("pools", query, size, whole, frozen=self._with_statistics())
            for pool in answer
        ]

    def turns_around(self, query: TextQuery, seeds: Rows) -> list[Rows]:
        return [turns for answer in self.ask("turns_around", query, seeds) for turns in answer]

    def fetch(self, numbers: Array) -> Events:
        events = Events.concat(self.ask("fetch", numbers, frozen=self._holding(numbers)))
        order = np.argsort(events.numbers)
        return events.take(order[events.numbers.searchsorted(numbers, sorter=order)])

    def _with_memories(self, found: Found) -> Recalled:
        """Events that did not fit in the answers come a page at a time, so few are in memory at once."""
        counts, events, names, parts = found
        if events.head["recorded_at"].all():
            return Recalled(counts, to_memories(events), names, parts)
        memories: dict[int, Memory] = {}
        missing = np.arange(len(events))
        while len(numbers := events.numbers[missing]):
            pages = self.ask("page", numbers, frozen=self._holding(numbers))
            for places, page in pages:
                shown = ~page.head["forgotten"]  # one may have been forgotten and erased meanwhile
                memories.update(
                    zip(missing[places[shown]].tolist(), to_memories(page.where(shown)), strict=True)
                )
            missing = np.delete(missing, np.concatenate([places for places, _ in pages]))
        kept = sorted(memories)
        counts = np.bincount(np.arange(len(counts)).repeat(counts)[kept], minlength=len(counts)).tolist()
        return Recalled(counts, [memories[place] for place in kept], names, parts[kept])

    def _holding(self, numbers: Array) -> list[int]:
        """The frozen partitions that these events are in."""
        return sorted(set(((numbers - 1) // self._layout.capacity).tolist()) - {self._layout.marks.active})

    def _with_statistics(self) -> list[int]:
        """Keyword statistics are of the whole namespace, whatever the filter rules out."""
        return self._layout.frozen_for(self._scope._replace(where=None))
