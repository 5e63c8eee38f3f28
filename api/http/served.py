"""What the server needs of a store, beyond the calls that every program has."""

from copy import copy
from typing import Any, Self, cast

from longhold.actors.client.connection import Connection
from longhold.actors.protocols import RouterCalls
from longhold.browsing import Place, places_of
from longhold.domain.history.commands import Remember
from longhold.domain.history.events import Events
from longhold.domain.model.labels import key_of
from longhold.domain.model.memory import Memory, to_memories
from longhold.domain.model.strength import Fading
from longhold.http.keyed import HeldWrites, KeyedConnection
from longhold.store import Namespaces, Store, Where


class ServedStore(Store):
    """It takes over an open store's connection."""

    def __init__(self, store: Store) -> None:
        vars(self).update(vars(store))

    @property
    def fading(self) -> Fading:
        return self._connection.admission.settings.make_fading()

    def keyed(self, key: bytes) -> Self:
        """For one write, which takes effect once however often it is made with this key."""
        return self._through(KeyedConnection(self._connection, key))

    def remember_messages_once(self, key: bytes, **given: Any) -> list[str]:
        """A retry sends only what the store lacks, so its batches differ. The last alone carries the key."""
        self._through(held := HeldWrites(self._connection)).remember_messages(**given)
        *earlier, last = held.commands or [Remember(Events.empty())]  # which fetches the first try's events
        stored = [*map(self._connection.write, earlier), KeyedConnection(self._connection, key).write(last)]
        return [memory.id for events in stored for memory in to_memories(events)]

    def read_page(
        self, *, namespace: Namespaces, limit: int, after: Place | None, where: Where = None,
        newest_first: bool = False, include_hidden: bool = False,
    ) -> tuple[list[Memory], Place | None]:  # fmt: skip
        """A page of `browse`, and where it ends if more follow. It is shorter if its memories are long."""
        places = places_of(self._reader, namespace, where, include_hidden, newest_first, limit + 1, after)
        events = next(self._pages(places[:limit, 1]), None)
        if events is None:  # there are none, or all were forgotten just now
            return [], cast(Any, tuple(places[limit - 1].tolist())) if len(places) > limit else None
        end = places[:, 1].tolist().index(events.numbers[-1])
        return to_memories(events), cast(Any, tuple(places[end].tolist())) if end + 1 < len(places) else None

    def predecessors(self, id: str, *, namespace: str) -> list[Memory]:
        """The memories that this one superseded."""
        return to_memories(self._connection.ask(RouterCalls.predecessors, key_of(namespace, id)))

    def _through(self, stand_in: KeyedConnection | HeldWrites) -> Self:
        store = copy(self)
        store._connection = cast(Connection, stand_in)
        return store
