"""The backends in which each event belongs. A memory's history goes where its current version goes."""

import numpy as np

from longhold.domain.columns import with_room
from longhold.domain.history.events import Events
from longhold.domain.history.ledger import Ledger
from longhold.domain.ragged import Array
from longhold.domain.replication.routing import MASK, Route, Routing


class Placement:
    """For each event, the backends that routing gives it: its homes."""

    def __init__(self, ledger: Ledger, routing: Routing) -> None:
        self.routing = routing
        self._ledger = ledger
        self._masks = np.zeros(1, MASK)

    def of(self, numbers: Array | slice) -> Array:
        """A tombstone belongs everywhere."""
        forgotten = self._ledger.events["forgotten"]
        if not self.routing.selective:
            return np.full(len(forgotten[numbers]), self.routing.everywhere, MASK)
        return np.where(forgotten[numbers], self.routing.everywhere, self._masks[: len(forgotten)][numbers])

    def route(self, events: Events) -> set[Route]:
        """Takes events in order, once the ledger has them. Returns the routes that they took."""
        homes, routes = self.routing.route(events)
        if self.routing.selective:
            self._masks = masks = with_room(self._masks, self._ledger.size + 1)
            masks[events.numbers] = homes
            edits = events.head[(events.head["previous"] > 0) & ~events.head["forgotten"]]
            for number, previous, retires in edits[["number", "previous", "retires"]].tolist():
                if retires == number:  # it lost a conflict
                    masks[number] = masks[previous]
                elif masks[previous] != masks[number]:
                    earlier, lives = (
                        np.fromiter(self._ledger.chain(previous), int),
                        self._ledger.events["life"],
                    )
                    masks[earlier[lives[earlier] == lives[number]]] = masks[number]
        return routes
