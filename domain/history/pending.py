"""History as a command sees it: what is logged, and what earlier commands of its transaction will log."""

from collections.abc import Callable, Iterator

import numpy as np

from longhold.domain.errors import NotFound
from longhold.domain.history.derivations import Derivation, Derivations
from longhold.domain.history.events import Events
from longhold.domain.history.ledger import Ledger, Stamp, Standing
from longhold.domain.model.drafts import Draft, to_draft
from longhold.domain.model.labels import key_of
from longhold.domain.ragged import Array


class Pending:
    """Reads the ledger through the events that are decided, but not yet logged."""

    def __init__(self, ledger: Ledger, read: Callable[[Array], Events], now: int) -> None:
        self.now = now
        self.changed: dict[bytes, Standing] = {}
        self.derivations = Derivations()
        self.decided: dict[int, Events] = {}  # by command
        self._ledger, self._read = ledger, read

    @property
    def events(self) -> Events:
        return Events.concat(list(self.decided.values()))

    def standing(self, key: bytes) -> Standing:
        return self.changed.get(key) or self._ledger.standing(key)

    def events_at(self, numbers: Array) -> Events:
        """The numbers must ascend."""
        ledger = self._ledger
        logged = ledger.links.redacted(self._read(numbers[numbers <= ledger.size]))
        if len(pending := numbers[numbers > ledger.size]):
            return Events.concat([logged, self.events.take(pending - ledger.size - 1)])
        return logged

    def event_at(self, number: int) -> Events:
        return self.events_at(np.array([number]))

    def versions(self, key: bytes) -> Iterator[tuple[int, Stamp, int]]:
        """As `Ledger.versions`, with those that are not logged yet."""
        if key in self.changed:
            pending = self.events.head
            for head in pending[pending["key"] == np.void(key)][::-1]:
                yield (
                    int(head["number"]),
                    (int(head["recorded_at"]), int(head["version"])),
                    int(head["parent"]),
                )
        yield from self._ledger.versions(key)

    def present_life(self, key: bytes) -> Iterator[Events]:
        """Each version since the id was last forgotten, latest first."""
        if (standing := self.standing(key)).exists:
            for number, _, _ in self.versions(key):
                if (version := self.event_at(number)).head["life"][0] == standing.life:
                    yield version

    def current(self, namespace: str, id: str, hidden_too: bool = False) -> Draft:
        standing = self.standing(key_of(namespace, id))
        if not standing.exists:
            raise NotFound(f"there is no memory {id!r} in namespace {namespace!r}")
        draft = to_draft(self.event_at(standing.number))
        if not hidden_too and (draft["superseded_by"] is not None or draft["expires_at"] <= self.now):
            raise NotFound(f"memory {id!r} in namespace {namespace!r} has expired or been superseded")
        return draft

    def made_from(self, source: bytes) -> Iterator[Derivation]:
        """The memories, not forgotten, of which any version names this source."""
        for derivations in (self._ledger.derivations, self.derivations):
            for made in derivations.made_from.get(source, {}).values():
                if (standing := self.standing(made.key)).exists and standing.life == made.life:
                    yield made

    def sources(self, key: bytes) -> list[bytes]:
        """Those of all versions in the memory's latest life."""
        own = key, self.standing(key).life
        return sorted(
            {*self._ledger.derivations.sources.get(own, ()), *self.derivations.sources.get(own, ())}
        )
