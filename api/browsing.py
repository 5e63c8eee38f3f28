"""Memories in the order of `created_at`, from the start or from where a page ended."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from longhold.actors.client.reader import Reader
from longhold.domain.model.times import to_datetime
from longhold.domain.query.searches import Searches
from longhold.domain.ragged import Array
from longhold.recall import scope_of

Place = tuple[int, int]  # a memory's `created_at`, and its event's number, which orders those of one time


def places_of(
    reader: Reader, namespace: object, where: Mapping[str, Any] | None, include_hidden: bool,
    newest_first: bool, limit: int | None, after: Place | None = None,
) -> Array:  # fmt: skip
    """A row for each memory, in order."""

    def found(where: object, limit: int | None) -> Array:
        scope = scope_of(namespace, where, hidden_too=include_hidden)
        places = np.hstack(
            reader.read(scope, lambda at: at.ask(at.frozen, Searches.in_order, limit, newest_first))
        )
        return places.T[np.lexsort(places[::-1])[:: -1 if newest_first else 1][:limit]]

    if after is None:
        return found(where, limit)

    def dated(operator: str) -> object:
        condition = {"created_at": {operator: to_datetime(after[0])}}
        return {"$and": [where, condition]} if where else condition

    ties = found(dated("$eq"), None)
    ties = ties[ties[:, 1] < after[1] if newest_first else ties[:, 1] > after[1]]
    return np.concatenate([ties[:limit], found(dated("$lt" if newest_first else "$gt"), limit)])[:limit]
