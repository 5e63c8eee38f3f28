"""Turns commands into the events of one append to the log. The ledger is only read."""

from collections.abc import Callable, Sequence

import numpy as np

from longhold.domain.errors import VersionMismatch
from longhold.domain.history import timeline
from longhold.domain.history.commands import Command, Consolidate, Forget, Merge, Reinforce, Remember, Update
from longhold.domain.history.consolidating import consolidating
from longhold.domain.history.derivations import sources_of
from longhold.domain.history.events import Events
from longhold.domain.history.forgetting import (
    derived_from,
    forgetting,
    is_from_forgotten,
    sources_left,
    tombstones,
)
from longhold.domain.history.ledger import Ledger, Standing
from longhold.domain.history.marks import unseen_mark
from longhold.domain.history.merging import KnownVersions, contents_of
from longhold.domain.history.pending import Pending
from longhold.domain.history.remembering import remembering
from longhold.domain.history.successors import successors_of, unlinked
from longhold.domain.model import checks
from longhold.domain.model.drafts import dimensions_of, reinforced, to_events
from longhold.domain.model.labels import key_of
from longhold.domain.ragged import Array

_PLACE = ("number", "previous", "retires", "recorded_at", "parent", "version", "life")


class Transaction:
    """Decides several commands in turn. Each sees what those before it did, though nothing is logged yet."""

    def __init__(
        self, ledger: Ledger, read: Callable[[Array], Events], now: int, dimensions: int | None
    ) -> None:
        self._ledger, self._read = ledger, read
        self._history = Pending(ledger, read, now)
        self._moment: int = ledger.events["recorded_at"].item(-1)
        self._last = ledger.size
        self.dimensions = dimensions

    @property
    def events(self) -> Events:
        return self._history.events

    def decide(self, id: int, command: Command, retried: bool = False) -> Events:
        """The events of the command, old ones if it took effect before. One that raises leaves no trace."""
        history = self._history
        if id in history.decided:
            return history.decided[id]
        if len(done := self._ledger.caused_by(id, retried)):
            return self._read(done)
        events = self._drafts(command)
        if isinstance(command, Remember) and command.supersedes and not (len(events) or command.only_new):
            # It repeats a write that has superseded before, and gets the successor as that is now.
            return history.event_at(history.standing(command.drafts.head["key"].item(0)).number)
        dimensions = self.dimensions
        for found in dimensions_of(events):
            dimensions = checks.check_dimensions(found, dimensions)
        self.dimensions = dimensions
        events = self._merged(command) if isinstance(command, Merge) else self._placed(events.editable())
        events.head["command"] = id
        history.decided[id] = events.sealed()
        history.derivations.follow(events)
        return events

    def _drafts(self, command: Command) -> Events:
        history = self._history
        match command:
            case Remember():
                return remembering(history, command)
            case Merge(events):
                return events
            case Update(namespace, id, fields, if_version):
                draft = history.current(namespace, id)
                version = history.standing(key_of(namespace, id)).version
                if if_version not in (None, version):
                    raise VersionMismatch(f"memory {id!r} is at version {version}, not {if_version}")
                metadata = checks.check_metadata({**draft["metadata"], **fields.get("metadata", {})})
                return to_events([{**draft, **fields, "metadata": metadata}])
            case Reinforce(namespace, id):
                return to_events([reinforced(history.current(namespace, id), history.now)])
            case Forget():
                return forgetting(history, command)
            case Consolidate():
                return consolidating(history, command)
        raise TypeError(command)

    def _placed(self, events: Events) -> Events:
        """Makes each event the next version of its memory. They are all recorded at one moment."""
        history, places = self._history, []
        moment = self._moment = timeline.next_moment(history.now, self._moment)
        for key, forgotten in zip(
            events.head["key"].tolist(), events.head["forgotten"].tolist(), strict=True
        ):
            old = history.standing(key)
            self._last += 1
            life, version = old.life + old.forgotten, old.version + 1
            history.changed[key] = Standing(self._last, self._last, life, forgotten, moment, version)
            places.append((self._last, old.latest, old.number, moment, old.recorded_at, version, life))
        return _with_places(events, places)

    def _merged(self, command: Merge) -> Events:
        """Keeps the versions that are news. One that loses to the current version only joins the history."""
        history, events, rows, places = self._history, command.events, [], []
        known = KnownVersions(events, history.versions, history.events_at)
        sources = dict(sources_of(events))
        ended: dict[bytes, int] = {}  # the event that forgot each
        refused: dict[int, bytes] = {}  # by number: made from a forgotten memory, so they come as tombstones
        names = ("key", "parent", "life", "forgotten", "recorded_at", "version")
        columns = zip(*(events.head[name].tolist() for name in names), contents_of(events), strict=True)
        for row, (key, parent, life, forgotten, recorded_at, version, content) in enumerate(columns):
            old, number = history.standing(key), self._last + 1
            new = Standing(number, number, life, forgotten, recorded_at, version)
            is_edited = command.edited is not None and command.edited[row]
            # A tombstone is kept even of an ended life: by it, an import knows that version as forgotten.
            is_ended = life < old.life + old.forgotten and not forgotten
            if is_ended or known.has(key, new, None if is_edited else content, old):
                continue
            if row in sources and is_from_forgotten(history, sources[row], recorded_at):
                if old.exists and life == old.life:  # the versions here are not made from it, and stay
                    continue
                new, refused[number] = new._replace(forgotten=True), key
            wins = known.wins(key, new, parent, old)
            if wins and (new.forgotten or (old.exists and life > old.life)):
                ended[key] = number
            known.add(key, new, parent, content)
            history.changed[key] = new if wins else old._replace(latest=number)
            self._last = number
            rows.append(row)
            places.append(
                (number, old.latest, old.number if wins else number, recorded_at, parent, version, life)
            )
        events = _with_places(events.take(np.array(rows, np.int64)).editable(), places)
        history.derivations.follow(events)
        derived = derived_from(history, ended)
        if orphans := [*derived, *refused.values()]:
            marks = map(unseen_mark, sources_left(history, orphans, derived))
            following = self._placed(tombstones([*derived, *marks]))
            events = Events.concat([events.erasing(np.array([*refused], np.int64)), following]).editable()
        # A forgotten id must not reach the disk again, not even as the name of a successor.
        dead = [number for number, key in successors_of(events) if key and history.standing(key).forgotten]
        return unlinked(events, np.array(dead, np.int64))


def _with_places(events: Events, places: Sequence[tuple[int, ...]]) -> Events:
    for field, values in zip(_PLACE, zip(*places, strict=True), strict=False):
        events.head[field] = values
    return events
