"""Takes the episodes that are not yet consolidated to a language model, a batch at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from inspect import iscoroutinefunction
from itertools import zip_longest
from typing import Any

from longhold import bulk, cancelling
from longhold.actors.client.connection import Connection
from longhold.actors.client.reader import Reader
from longhold.actors.protocols import RouterCalls
from longhold.browsing import places_of
from longhold.domain.consolidation.changes import Changes
from longhold.domain.consolidation.prompt import FACT_CHARACTERS, FACTS_SHOWN, Batch, fitting
from longhold.domain.consolidation.reply import Entry, read_reply
from longhold.domain.consolidation.report import Consolidation, Failure
from longhold.domain.errors import InvalidInput, VersionMismatch
from longhold.domain.history.commands import Consolidate
from longhold.domain.model import checks, times
from longhold.domain.model.drafts import Draft, to_draft, to_events
from longhold.domain.model.labels import key_of
from longhold.domain.model.memory import to_memories
from longhold.domain.ragged import Array
from longhold.domain.reports import Progress
from longhold.embedding import Embedding
from longhold.recall import Recall, scope_of

LanguageModel = Callable[[str], str]  # from a prompt to its reply
_FACTS = {"kind": "semantic"}
_MAX_BATCH = 500
_TRIES = 3  # for a batch whose memories keep changing
_KEYS_AT_ONCE = 1024
_QUOTED = 1000  # characters of a bad reply, or of an episode as a query


@dataclass
class Consolidator:
    """One call of `consolidate`. Each batch is one write, so a run may end at any moment."""

    connection: Connection
    reader: Reader
    embedding: Embedding
    namespace: str
    zone: tzinfo
    llm: LanguageModel
    instructions: str
    dry_run: bool
    report: Consolidation = field(default_factory=Consolidation)

    def run(self, where: object, batch_size: int, limit: int | None) -> Consolidation:
        if not callable(self.llm) or iscoroutinefunction(self.llm):
            raise InvalidInput(
                "llm must be a function from a prompt to text; longhold.aio takes an async one"
            )
        self.instructions = checks.check_string(self.instructions, "instructions", checks.MAX_METADATA_BYTES)
        size = checks.check_integer(batch_size, "batch_size", 1, _MAX_BATCH)
        limit = None if limit is None else checks.check_integer(limit, "limit", 0)
        waiting = self._waiting(where)[:limit]
        try:
            for at in range(0, len(waiting), size):
                self.connection.show(Progress("consolidating", at, len(waiting)))
                self._work_through(waiting[at : at + size])
        finally:
            self.connection.show(None)
        return self.report

    def _waiting(self, where: object) -> list[bytes]:
        """The keys of the episodes to do, oldest first."""
        where_episodic = {"kind": "episodic", "$and": [{} if where is None else where]}
        keys, numbers = bulk.keys_in(self.reader, scope_of(self.namespace, where_episodic))
        by_number = dict(zip(numbers.tolist(), keys.tolist(), strict=True))
        in_order = self._in_order(where_episodic).tolist()
        return self._unseen([by_number[number] for number in in_order if number in by_number])

    def _work_through(self, keys: list[bytes]) -> None:
        tries: Counter[tuple[bytes, ...]] = Counter()
        while episodes := self._current(self._unseen(keys)):
            episodes = episodes[: fitting(episodes)]
            own = tuple(each["key"] for each in episodes)
            try:
                self._consolidate(episodes)
            except _Overtaken as error:
                tries[own] += 1
                if tries[own] < _TRIES:
                    continue
                self._fail(episodes, str(error), "")
            keys = [key for key in keys if key not in own]

    def _consolidate(self, episodes: list[Draft]) -> None:
        facts = self._facts_for(episodes)
        batch = Batch(episodes, facts, self.zone)
        entries: list[Entry] = []
        for prompt in batch.prompts(self.instructions):
            cancelling.check()
            reply = self.llm(prompt)
            try:
                entries += read_reply(reply, batch)
            except InvalidInput as error:
                return self._fail(episodes, str(error), str(reply))
        drafts = Changes(batch, entries, times.now()).drafts
        self._write(drafts, episodes, facts)

    def _write(self, drafts: list[Draft], episodes: list[Draft], facts: list[Draft]) -> None:
        known, events = {each["id"] for each in facts}, to_events(drafts)
        if not self.dry_run:
            self.embedding.fill(drafts)
            shown = {each["key"]: each["number"] for each in episodes + facts}
            command = Consolidate(to_events(drafts), [each["key"] for each in episodes], shown)
            try:
                with cancelling.batch():
                    events = self.connection.write(command)
            except VersionMismatch as error:
                raise _Overtaken(error) from None
        report = self.report
        report.episodes += len(episodes)
        for fact in to_memories(events.where(~events.head["forgotten"])):
            old = report.reinforced if fact.superseded_by is None else report.superseded
            (old if fact.id in known else report.added).append(fact)

    def _facts_for(self, episodes: list[Draft]) -> list[Draft]:
        """Those that best match each episode in turn, and then the latest."""
        latest = self._in_order(_FACTS, newest_first=True, limit=FACTS_SHOWN)
        found = to_memories(self.connection.ask(RouterCalls.page, latest)[0]) if len(latest) else []
        if len(latest) == FACTS_SHOWN:  # else they are all that there is
            queries = [text[:_QUOTED] for each in episodes if (text := each["text"].strip())]
            scope = scope_of(self.namespace, _FACTS)
            recall = Recall(self.reader, self.embedding, scope, FACTS_SHOWN, None, None, self.zone)
            hits = recall.hits(queries, None)
            found = [hit.memory for row in zip_longest(*hits) for hit in row if hit] + found
        keys = (key_of(each.namespace, each.id) for each in found if len(each.text) <= FACT_CHARACTERS)
        return self._current(list(dict.fromkeys(keys))[:FACTS_SHOWN])

    def _in_order(self, where: dict[str, Any], newest_first: bool = False, limit: int | None = None) -> Array:
        return places_of(self.reader, self.namespace, where, False, newest_first, limit)[:, 1]

    def _unseen(self, keys: list[bytes]) -> list[bytes]:
        parts = (keys[at : at + _KEYS_AT_ONCE] for at in range(0, len(keys), _KEYS_AT_ONCE))
        return [key for part in parts for key in self.connection.ask(RouterCalls.unseen, part)]

    def _current(self, keys: list[bytes]) -> list[Draft]:
        """Those that still show, each with its key and the number of its event."""
        events = ((key, self.connection.ask(RouterCalls.get, key)) for key in keys)
        return [to_draft(it) | {"key": key, "number": int(it.numbers[0])} for key, it in events if it]

    def _fail(self, episodes: list[Draft], reason: str, reply: str) -> None:
        quoted = reply[:_QUOTED].encode(errors="replace").decode()
        self.report.failures.append(Failure([each["id"] for each in episodes], reason, quoted))


class _Overtaken(Exception):
    """The store refused a batch. Unlike a `VersionMismatch`, it cannot have come from the user's `llm`."""
