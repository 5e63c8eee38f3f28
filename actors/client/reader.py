"""The read path: a client asks the partition actors itself, in parallel, about one moment of the log."""

import os
import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Concatenate, overload

import numpy as np

from longhold.actors.client.connection import Connection
from longhold.actors.protocols import PartitionCalls, RouterCalls
from longhold.actors.runtime.calls import Actor, Call
from longhold.actors.runtime.protocol import Gone
from longhold.adapters.forks import after_fork
from longhold.domain.history.events import Events
from longhold.domain.model.memory import Memory, to_memories
from longhold.domain.query.layout import Layout, Marks, SlotAssignment, home_slot
from longhold.domain.query.queries import (
    ANSWER_BYTES,
    Found,
    Recalled,
    Scope,
    TextQuery,
    Unfinished,
    best_of,
    in_packets,
)
from longhold.domain.query.searches import Searches, Steps
from longhold.domain.ragged import Array
from longhold.domain.ranking.matching import Rows, Statistics
from longhold.domain.ranking.shortlist import Match, shortlist, to_matches
from longhold.domain.ranking.text_recall import MAX_TERMS, recall_text

Search = tuple[int, int | None, Scope, str, tuple[Any, ...], int]  # the arguments of `PartitionCalls.search`
_AT_ONCE = 32  # calls in flight, each of which may take a connection. The reads under way share them
_FEW_HITS, _FEW_NAMESPACES = 256, 16  # a partition ranks this many in one turn
_QUERIES_A_ROUND = 32  # their candidates are all in memory at once
_under_way: list[None] = []  # an item for each read of this process
os.register_at_fork(after_in_child=_under_way.clear)


class _Stale(Exception):
    def __init__(self, marks: Marks, at: int) -> None:
        self.marks, self.at = marks, at


class Reader:
    """Keeps a map of the partitions and their actors, and mends it when an answer shows it to be stale."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._dead: dict[int, str] = {}
        self._forget_map()
        after_fork(self, Reader._forget_map)

    def _forget_map(self) -> None:
        self._connection.partitions = {}
        self._map: tuple[Layout, SlotAssignment] | None = None

    def read[T](self, scope: Scope, question: Callable[[Snapshot], T]) -> T:
        _under_way.append(None)
        try:
            return self._connection.persistently(lambda _: self._read(scope, question))
        finally:
            del _under_way[-1:]

    def ask(self, requests: Sequence[tuple[int, Search]]) -> list[Any]:
        """The answers to searches at these slots. All of them, or an error.

        A long search goes on only when it is asked to, so it ends when its caller gives up.
        """
        deadline = time.monotonic() + self._connection.timeout
        answers: list[Any] = [Unfinished(None)] * len(requests)
        while places := [at for at, answer in enumerate(answers) if isinstance(answer, Unfinished)]:
            if time.monotonic() >= deadline:
                raise TimeoutError
            calls = []
            for at in places[: 1 + _AT_ONCE // (1 + len(_under_way))]:
                slot, search = requests[at]
                address, actor = self._connection.partitions.get(slot) or self._find(slot)
                calls.append(
                    (at, slot, address, self._at_slot(slot, address, _send, actor, search, answers[at]))
                )
            for at, slot, address, call in calls:
                answers[at] = self._at_slot(slot, address, call.result, max(deadline - time.monotonic(), 0))
        return answers

    def _read[T](self, scope: Scope, question: Callable[[Snapshot], T]) -> T:
        known = self._map
        in_force = self._connection.ask_once(RouterCalls.in_force, scope.now) if scope.as_of else None
        if in_force is not None:  # a fresh map has the partitions catch up with it
            return question(self._fresh(scope._replace(in_force=in_force), ()))
        if not known:
            return question(self._fresh(scope, ()))
        layout, assignment = known
        try:
            return question(Snapshot(self, layout, assignment, scope, None))
        except _Stale as stale:
            if stale.marks.active != layout.marks.active:
                return question(self._fresh(scope, layout.frozen))
            self._map = layout, assignment = layout._replace(marks=stale.marks), assignment
            return question(Snapshot(self, layout, assignment, scope, stale.at))

    def _fresh(self, scope: Scope, known: Sequence[Any]) -> Snapshot:
        layout, at = self._connection.ask_once(RouterCalls.layout, len(known))
        layout = layout._replace(frozen=[*known, *layout.frozen])
        self._map = layout, assignment = layout, SlotAssignment(layout.marks.active, layout.slots)
        return Snapshot(self, layout, assignment, scope, at)

    def _find(self, slot: int) -> tuple[str, Actor[PartitionCalls]]:
        address = self._connection.ask_once(RouterCalls.slot, slot, self._dead.get(slot))
        endpoint = self._at_slot(slot, address, self._connection.find, address)
        found = self._connection.partitions[slot] = address, Actor[PartitionCalls](endpoint)
        return found

    def _at_slot[T](self, slot: int, address: str, action: Callable[..., T], *arguments: Any) -> T:
        try:
            return action(*arguments)
        except Gone:
            # The router may be new too, and with it the settings and every actor.
            self._forget_map()
            self._dead[slot] = address
            raise


def _send(actor: Actor[PartitionCalls], search: Search, so_far: Unfinished) -> Call[Any]:
    if so_far.ticket is None:
        return actor.submit(PartitionCalls.search, *search)
    return actor.submit(PartitionCalls.resume, so_far.ticket)


class Snapshot:
    """The partitions that can match a scope. The first answer of the active one fixes the moment."""

    def __init__(
        self, reader: Reader, layout: Layout, assignment: SlotAssignment, scope: Scope, at: int | None
    ) -> None:
        self._reader, self._layout, self._assignment, self._scope, self._at = (
            reader,
            layout,
            assignment,
            scope,
            at,
        )
        self.frozen = layout.frozen_for(scope)
        if scope.where is not None:
            self._scope = scope._replace(where=in_packets(scope.where)[0])

    @overload
    def ask[**P, T](
        self, frozen: Sequence[int], search: Callable[Concatenate[Searches, P], Steps[T]], /, *given: P.args,
        **_: P.kwargs,
    ) -> list[T]: ...  # fmt: skip
    @overload
    def ask[**P, T](
        self,
        frozen: Sequence[int],
        search: Callable[Concatenate[Searches, P], T],
        /,
        *given: P.args,
        **_: P.kwargs,
    ) -> list[T]: ...
    def ask(self, frozen: Sequence[int], search: Callable[..., Any], /, *given: Any, **_: Any) -> list[Any]:
        """The answers of the active partition and of these frozen ones."""
        marks = self._layout.marks
        request = self._scope, search.__name__, given, ANSWER_BYTES // (len(frozen) + 1)
        requests = [
            (home_slot(marks.active, marks.active, self._layout.slots), (marks.active, self._at, *request))
        ]
        for slot, turns in self._assignment.assign(frozen).items():
            requests += [(slot, (partition, marks.frozen_as_of, *request)) for partition in turns]
        answers = self._reader.ask(requests)
        if self._at is None:
            found, self._at, _ = answers[0]
            if found != marks:
                raise _Stale(found, self._at)
        return [answer for _, _, answer in answers]

    def nearest(self, vectors: Array, k: int, min_similarity: float | None) -> Recalled:
        return self._with_memories(
            best_of(self.ask(self.frozen, Searches.nearest, vectors, k, min_similarity), k)
        )

    def recall(self, queries: list[TextQuery], k: int, min_similarity: float | None) -> Recalled:
        if self._takes_one_turn(queries, k):
            return self._with_memories(self.ask(self.frozen, Searches.recall, queries, k, min_similarity)[0])
        batches = (queries[at : at + _QUERIES_A_ROUND] for at in range(0, len(queries), _QUERIES_A_ROUND))
        each = (self._with_memories(recall_text(self, some, k, min_similarity)) for some in batches)
        counts, memories, names, parts = zip(*each, strict=True)
        return Recalled([*chain(*counts)], [*chain(*memories)], names[0], np.concatenate(parts))

    def shortlist(self, query: TextQuery, k: int) -> list[Match]:
        if self._takes_one_turn([query], k):
            return to_matches(self._with_memories(self.ask(self.frozen, Searches.shortlist, query, k)[0]))
        return to_matches(self._with_memories(shortlist(self, query, k)))

    def strongest(self, k: int) -> list[Match]:
        """The `k` memories that are held most strongly, with that strength as their score."""
        _, events, names, parts = Found.concat(self.ask(self.frozen, Searches.strongest, k))
        if not len(order := np.lexsort(-parts.T)[:k]):
            return []
        return to_matches(self._with_memories(Found([len(order)], events.take(order), names, parts[order])))

    def _takes_one_turn(self, queries: list[TextQuery], k: int) -> bool:
        """Whether one partition can rank them by itself, without holding up other calls."""
        is_small = k <= _FEW_HITS and len(self._scope.namespaces or ()) <= _FEW_NAMESPACES
        return is_small and all(len(query.terms) <= MAX_TERMS for query in queries) and not self.are_several

    @property
    def are_several(self) -> bool:
        return bool(self._with_statistics())

    def statistics(self, queries: list[TextQuery]) -> list[list[Statistics]]:
        return self.ask(self._with_statistics(), Searches.statistics, queries)

    def pools(
        self, asked: list[tuple[TextQuery, Statistics | None]], size: int
    ) -> list[list[tuple[Statistics, Rows]]]:
        return self.ask(self._with_statistics(), Searches.pools, asked, size)

    def turns_around(self, asked: list[tuple[TextQuery, Rows]]) -> list[list[Rows]]:
        return self.ask(self.frozen, Searches.turns_around, asked)

    def fetch(self, numbers: Array) -> Events:
        events = Events.concat(self.ask(self._holding(numbers), Searches.fetch, numbers))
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
            pages = self.ask(self._holding(numbers), Searches.page, numbers)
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
