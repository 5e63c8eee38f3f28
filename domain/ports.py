"""What the store needs from a storage backend and from an embedding model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from longhold.domain.history.events import Events, Position
from longhold.domain.ragged import Array


@dataclass(frozen=True)
class Location:
    """What a backend is made from. Making one does no I/O."""

    url: str  # with its ${VARIABLES} filled in
    folder: Path  # relative paths start here
    store_id: str | None  # scopes a server's keys. None: the one store that is there


@dataclass(frozen=True)
class Manifest:
    """What a backend knows of the store that it serves."""

    store_id: str
    settings: Mapping[str, Any]  # JSON, with the embedder and without secrets
    position: Position
    complete: bool  # whether it was sent every event up to its position


class Backend(Protocol):
    """A sparse array of events by number, and a manifest. One thread calls it.

    Until `claim` it only reads, and creates nothing. It leaves out an event that it cannot decode, and
    raises `Damaged` if it cannot go on without `clear`. Any other error means that it is down for now;
    it is then closed, and a new one is made. No call hangs for long on a silent server.
    """

    durable: bool  # what `persist` acknowledged survives a power cut
    cold: bool  # too slow for single reads

    def claim(self, writer: str) -> None:
        """Becomes the one writer, or raises `Held`. Called again every few seconds, to renew.

        A writer of the same name is a successor after a crash, and need not wait for a lease to end.
        """

    def manifest(self) -> Manifest | None:
        """Reads the manifest afresh. None: nothing is stored."""

    def holds_all(self) -> bool:
        """False if a quick look shows that events went missing. Called every few seconds."""

    def persist(self, events: Events, manifest: Manifest, expected: Position | None) -> None:
        """Stores the events (sorted, maybe none) over any with their numbers, and the manifest, atomically.

        Raises `Unavailable`, and stores nothing, unless the stored position is `expected`.
        """

    def retrieve(self, numbers: Array) -> Events:
        """The events with these (sorted) numbers that it holds, in order."""

    def query(self, first: int, last: int) -> Events:
        """The events from `first` to `last`, both included, that it holds, in order."""

    def delete(self, numbers: Array) -> None:
        """Removes the events with these (sorted) numbers, if it holds them."""

    def compact(self) -> None:
        """Wipes what was overwritten or deleted from its files, and merges small ones."""

    def clear(self) -> None:
        """Removes the manifest and every event, however damaged. The claim stays."""

    def close(self) -> None:
        """Gives up the claim and the connection. Never raises."""


class Embedder(Protocol):
    """A user's own model. Its name is saved, so that a store is never read with another.

    If it treats queries differently, it also has `embed_queries(texts)`.
    """

    name: str

    def embed(self, texts: Sequence[str]) -> Any:
        """One vector for each text, as anything that numpy reads as a matrix."""


class LangChainEmbeddings(Protocol):
    """What LangChain's `Embeddings` have."""

    def embed_documents(self, texts: list[str]) -> Any: ...
    def embed_query(self, text: str) -> Any: ...
