"""Which store a backend serves, on a server that holds many."""

from collections.abc import Callable, Iterable

from longhold.adapters.backends.urls import ServerUrl
from longhold.domain.errors import InvalidInput


class StoreChoice:
    """The URL's `?store=ID`, else the id of the store that asks, else the one store that is there."""

    def __init__(
        self, url: ServerUrl, store_id: str | None, list_stores: Callable[[], Iterable[str]]
    ) -> None:
        self._where, self._list_stores = url.name, list_stores
        self._id = url.options.get("store") or store_id

    def find(self) -> str | None:
        if self._id is None:
            found = sorted(set(self._list_stores()))
            if len(found) > 1:
                listed = ", ".join(found)
                raise InvalidInput(f"{self._where} holds several stores ({listed}): add ?store=ID to its URL")
            self._id = found[0] if found else None
        return self._id

    @property
    def id(self) -> str:
        if (found := self.find()) is None:
            raise InvalidInput(f"{self._where} holds no store")
        return found
