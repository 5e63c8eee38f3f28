"""Export, and the report of an import."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from longhold.actors.client.connection import Connection
from longhold.actors.protocols import RouterCalls
from longhold.adapters.transfer.record_files import File
from longhold.domain.history.events import Events
from longhold.domain.model.labels import name_hash
from longhold.domain.reports import Progress


@dataclass(frozen=True)
class Imported:
    """What an import read and stored, or in a dry run would store."""

    rows: int
    stored: int  # the store has the other rows already, or has since forgotten them
    namespaces: dict[str, int]  # rows in each
    metadata_columns: list[str]
    source: str | None = None  # the format of another program's file, such as "chatgpt"
    left_out: dict[str, int] = field(default_factory=dict)  # how many things, for each reason
    sample: list[str] = field(default_factory=list)  # in a dry run, the first few texts


def export_file(
    connection: Connection, embedder: str | None, pages: Iterable[Events], file: File,
    namespaces: Iterable[str] | None, format: str | None, overwrite: bool, vectors: bool,
) -> int:  # fmt: skip
    from longhold.adapters.transfer.export_files import write_export  # it loads pyarrow

    written, total = 0, connection.ask(RouterCalls.size)
    hashes = None if namespaces is None else list(map(name_hash, namespaces))

    def chosen() -> Iterator[Events]:
        nonlocal written
        for events in pages:
            connection.show(Progress("exporting", int(events.numbers[0]), total))
            if hashes is not None:
                events = events.where(np.isin(events.head["namespace_hash"], hashes))
            if len(events):
                written += len(events)
                yield events

    try:
        write_export(
            file, format, overwrite, chosen(), embedder, connection.ask(RouterCalls.origins), vectors
        )
    finally:
        connection.show(None)
    return written
