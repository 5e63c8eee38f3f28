"""Turns commands into the events of one append to the log. The ledger is only read."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from longhold.domain.errors import NotFound, VersionMismatch
from longhold.domain.history import timeline
from longhold.domain.history.commands import Command, Forget, Merge, Reinforce, Remember, Update
from longhold.domain.history.events import HEAD, Events
from longhold.domain.history.ledger import Ledger, Stamp, Standing
from longhold.domain.history.merging import KnownVersions, contents_of
from longhold.domain.history.successors import successors_of, unlinked
from longhold.domain.model import checks
from longhold.domain.model.drafts import Draft, dimensions_of, to_draft, to_events
from longhold.domain.model.labels import key_of
from longhold.domain.ragged import Array

_PLACE = ("number", "previous", "retires", "recorded_at", "parent", "version", "life")


class Transaction:
    """Decides several commands in turn. Each sees what those before it did, though nothing is logged yet."""

    def __init__(
        self, ledger: Ledger, read: Callable[[Array], Events], now: int, dimensions: int | None
    ) -> None:
        self._ledger = ledger
        self._read = read
        self._now = now
        self._moment: int = ledger.events["recorded_at"].item(-1)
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
        if isinstance(command, Remember) and (successor := self._if_repeated(command)):
            return successor
        events = self._drafts(command)
        dimensions = self.dimensions
        for found in dimensions_of(events):
            dimensions = checks.check_dimensions(found, dimensions)
        self.dimensions = dimensions
        events = self._merged(command) if isinstance(command, Merge) else self._placed(events.editable())
        events.head["command"] = id
        self._decided[id] = events.sealed()
        return events

    def _drafts(self, command: Command) -> Events:
        match command:
            case Remember(drafts, only_new=True):
                return drafts.where(
                    np.array([not self._standing(k).number for k in drafts.head["key"].tolist()])
                )
            case Remember(drafts, None) | Merge(drafts):
                return drafts
            case Remember(drafts, str(old)):
                new = to_draft(drafts)
                retired = self._current(new["namespace"], old, hidden_too=True)
                if retired["superseded_by"] is not None:  # by this id: see `_if_repeated`
                    return drafts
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

    def _if_repeated(self, command: Remember) -> Events | None:
        """The successor as it is now, if this write has superseded the memory before. No other may do so."""
        if (old := command.supersedes) is None:
            return None
        new = to_draft(command.drafts)
        namespace = new["namespace"]
        if (by := self._current(namespace, old, hidden_too=True)["superseded_by"]) is None:
            return None
        refusal = f"memory {old!r} in namespace {namespace!r} was already superseded by"
        standing = self._standing(key := key_of(namespace, by))
        if not standing.exists:
            raise VersionMismatch(f"{refusal} one that has since been forgotten")
        if by == new["id"]:
            current = self._events_at(np.array([standing.number]))
            for number, _, _ in self._versions(key):
                version = self._events_at(np.array([number]))
                if version.head["life"][0] == standing.life and _is_alike(version, command.drafts):
                    return current
            if not current.head["superseded"][0]:
                return None
        raise VersionMismatch(f"{refusal} {by!r}: supersede its latest successor instead")

    def _events_at(self, numbers: Array) -> Events:
        """The numbers must ascend."""
        ledger = self._ledger
        logged = ledger.links.redacted(self._read(numbers[numbers <= ledger.size]))
        if len(pending := numbers[numbers > ledger.size]):
            return Events.concat([logged, self.events.take(pending - ledger.size - 1)])
        return logged

    def _versions(self, key: bytes) -> Iterator[tuple[int, Stamp, int]]:
        """As `Ledger.versions`, with those that are not logged yet."""
        if key in self._changed:
            pending = self.events.head
            for head in pending[pending["key"] == np.void(key)][::-1]:
                yield (
                    int(head["number"]),
                    (int(head["recorded_at"]), int(head["version"])),
                    int(head["parent"]),
                )
        yield from self._ledger.versions(key)

    def _standing(self, key: bytes) -> Standing:
        return self._changed.get(key) or self._ledger.standing(key)

    def _current(self, namespace: str, id: str, hidden_too: bool = False) -> Draft:
        standing = self._standing(key_of(namespace, id))
        if not standing.exists:
            raise NotFound(f"there is no memory {id!r} in namespace {namespace!r}")
        draft = to_draft(self._events_at(np.array([standing.number])))
        if not hidden_too and (draft["superseded_by"] is not None or draft["expires_at"] <= self._now):
            raise NotFound(f"memory {id!r} in namespace {namespace!r} has expired or been superseded")
        return draft

    def _placed(self, events: Events) -> Events:
        """Makes each event the next version of its memory. They are all recorded at one moment."""
        places = []
        moment = self._moment = timeline.next_moment(self._now, self._moment)
        for key, forgotten in zip(
            events.head["key"].tolist(), events.head["forgotten"].tolist(), strict=True
        ):
            old = self._standing(key)
            self._last += 1
            life, version = old.life + old.forgotten, old.version + 1
            self._changed[key] = Standing(self._last, self._last, life, forgotten, moment, version)
            places.append((self._last, old.latest, old.number, moment, old.recorded_at, version, life))
        return _with_places(events, places)

    def _merged(self, command: Merge) -> Events:
        """Keeps the versions that are news. One that loses to the current version only joins the history."""
        events, rows, places = command.events, [], []
        known = KnownVersions(events, self._versions, self._events_at)
        names = ("key", "parent", "life", "forgotten", "recorded_at", "version")
        columns = zip(*(events.head[name].tolist() for name in names), contents_of(events), strict=True)
        for row, (key, parent, life, forgotten, recorded_at, version, content) in enumerate(columns):
            old, number = self._standing(key), self._last + 1
            new = Standing(number, number, life, forgotten, recorded_at, version)
            is_edited = command.edited is not None and command.edited[row]
            # A tombstone is kept even of an ended life: by it, an import knows that version as forgotten.
            is_ended = life < old.life + old.forgotten and not forgotten
            if is_ended or known.has(key, new, None if is_edited else content, old):
                continue
            wins = known.wins(key, new, parent, old)
            known.add(key, new, parent, content)
            self._changed[key] = new if wins else old._replace(latest=number)
            self._last = number
            rows.append(row)
            places.append(
                (number, old.latest, old.number if wins else number, recorded_at, parent, version, life)
            )
        events = _with_places(events.take(np.array(rows, np.int64)).editable(), places)
        # A forgotten id must not reach the disk again, not even as the name of a successor.
        dead = [number for number, key in successors_of(events) if key and self._standing(key).forgotten]
        return unlinked(events, np.array(dead, np.int64))


def _is_alike(version: Events, draft: Events) -> bool:
    """Whether the draft says the same, but for `created_at`, which each try takes from the clock."""
    redated = draft.editable()
    redated.head["created_at"] = version.head["created_at"]
    same_vectors = bytes(version.vectors.value(0)) == bytes(draft.vectors.value(0))
    return same_vectors and next(contents_of(version)) == next(contents_of(redated))


def _with_places(events: Events, places: Sequence[tuple[int, ...]]) -> Events:
    for field, values in zip(_PLACE, zip(*places, strict=True), strict=False):
        events.head[field] = values
    return events
