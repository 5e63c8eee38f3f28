"""Turns commands into the events of one append to the log. The ledger is only read."""

from collections.abc import Callable, Sequence

import numpy as np

from longhold.domain import checks
from longhold.domain.commands import Command, Forget, Merge, Reinforce, Remember, Update
from longhold.domain.drafts import Draft, dimensions_of, to_draft, to_events
from longhold.domain.errors import NotFound, VersionMismatch
from longhold.domain.events import HEAD, Events
from longhold.domain.labels import key_of
from longhold.domain.ledger import Ledger, Standing
from longhold.domain.ragged import Array

_PLACE = ("number", "previous", "retires", "recorded_at", "parent", "version", "life")


class Transaction:
    def __init__(
        self, ledger: Ledger, read: Callable[[Array], Events], now: int, dimensions: int | None
    ) -> None:
        self._ledger = ledger
        self._read = read
        self._now = now
        self._clock = max(now, ledger.clock)
        self._last = ledger.size
        self._changed: dict[bytes, Standing] = {}
        self._decided: dict[int, Events] = {}
        self.dimensions = dimensions

    @property
    def events(self) -> Events:
        return Events.concat(list(self._decided.values()))

    def decide(self, id: int, command: Command, retried: bool = False) -> Events:
        """The events of the command, old ones if it took effect before. One that raises leaves no trace."""
        if id in self._decided:
            return self._decided[id]
        if len(done := self._ledger.caused_by(id, retried)):
            return self._read(done)
        events = self._drafts(command)
        dimensions = self.dimensions
        for found in dimensions_of(events):
            dimensions = checks.check_dimensions(found, dimensions)
        self.dimensions = dimensions
        events = self._merged(events) if isinstance(command, Merge) else self._placed(events.editable())
        events.head["command"] = id
        self._decided[id] = events.sealed()
        return events

    def _drafts(self, command: Command) -> Events:
        match command:
            case Remember(drafts, None) | Merge(drafts):
                return drafts
            case Remember(drafts, str(old)):
                new = to_draft(drafts)
                retired = self._current(new["namespace"], old, hidden_too=True)
                return to_events([new, {**retired, "superseded_by": new["id"]}])
            case Update(namespace, id, fields, if_version):
                draft = self._current(namespace, id)
                version = self._standing(key_of(namespace, id)).version
                if if_version not in (None, version):
                    raise VersionMismatch(f"memory {id!r} is at version {version}, not {if_version}")
                metadata = checks.check_metadata({**draft["metadata"], **fields.get("metadata", {})})
                return to_events([{**draft, **fields, "metadata": metadata}])
            case Reinforce(namespace, id):
                draft = self._current(namespace, id)
                draft.update(reinforcements=draft["reinforcements"] + 1, reinforced_at=self._now)
                return to_events([draft])
            case Forget(keys, only_if):
                if only_if is not None:
                    keys = [k for k, at in zip(keys, only_if, strict=True) if self._standing(k).number == at]
                existing = [key for key in dict.fromkeys(keys) if self._standing(key).exists]
                head = np.zeros(len(existing), HEAD)
                head["key"] = existing
                return Events.tombstones(head)
        raise TypeError(command)

    def _standing(self, key: bytes) -> Standing:
        return self._changed.get(key) or self._ledger.standing(key)

    def _current(self, namespace: str, id: str, hidden_too: bool = False) -> Draft:
        standing = self._standing(key_of(namespace, id))
        if not standing.exists:
            raise NotFound(f"there is no memory {id!r} in namespace {namespace!r}")
        if (row := standing.number - self._ledger.size - 1) >= 0:
            draft = to_draft(self.events.slice(row, row + 1))
        else:
            draft = to_draft(self._read(np.array([standing.number])))
        if not hidden_too and (draft["superseded_by"] is not None or draft["expires_at"] <= self._now):
            raise NotFound(f"memory {id!r} in namespace {namespace!r} has expired or been superseded")
        return draft

    def _placed(self, events: Events) -> Events:
        """Makes each event the next version of its memory."""
        places = []
        for key, forgotten in zip(
            events.head["key"].tolist(), events.head["forgotten"].tolist(), strict=True
        ):
            old = self._standing(key)
            self._last += 1
            self._clock += 1
            life, version = old.life + old.forgotten, old.version + 1
            self._changed[key] = Standing(self._last, self._last, life, forgotten, self._clock, version)
            places.append((self._last, old.latest, old.number, self._clock, old.recorded_at, version, life))
        return _with_places(events, places)

    def _merged(self, events: Events) -> Events:
        """Keeps the versions that are news. One that loses to the current version only joins the history."""
        rows, places = [], []
        known: dict[bytes, set[int]] = {}
        columns = (
            events.head[name].tolist() for name in ("key", "life", "forgotten", "recorded_at", "version")
        )
        for row, (key, life, forgotten, recorded_at, version) in enumerate(zip(*columns, strict=True)):
            old, number = self._standing(key), self._last + 1
            if key not in known:
                known[key] = self._times_recorded(key)
            if recorded_at in known[key] or life < old.life + old.forgotten:
                continue
            known[key].add(recorded_at)
            new = Standing(number, number, life, forgotten, recorded_at, version)
            wins = not old.number or new.rank > old.rank
            self._changed[key] = new if wins else old._replace(latest=number)
            self._last, self._clock = number, max(self._clock, recorded_at)
            retires, parent = old.number if wins else number, events.head["parent"][row]
            rows.append(row)
            places.append((number, old.latest, retires, recorded_at, parent, version, life))
        return _with_places(events.take(np.array(rows, np.int64)).editable(), places)

    def _times_recorded(self, key: bytes) -> set[int]:
        logged = self._ledger.events["recorded_at"]
        times = {logged.item(number) for number in self._ledger.chain(self._ledger.standing(key).latest)}
        if key in self._changed:
            pending = self.events.head
            times.update(pending["recorded_at"][pending["key"] == np.void(key)].tolist())
        return times


def _with_places(events: Events, places: Sequence[tuple[int, ...]]) -> Events:
    for field, values in zip(_PLACE, zip(*places, strict=True), strict=False):
        events.head[field] = values
    return events
