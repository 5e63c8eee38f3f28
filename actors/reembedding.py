"""The router's side of a change of model. A client embeds; the store serves with the old model meanwhile."""

from dataclasses import replace

import numpy as np

from longhold.actors.engine import Engine
from longhold.actors.runtime import Gone
from longhold.adapters import staging
from longhold.domain.drafts import dimensions_of
from longhold.domain.events import Events
from longhold.domain.reconciliation import BATCH_BYTES

_STEP = 1024


class Reembedding:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._journal = engine, engine.journal

    def unstaged(self, embedder: str | None) -> tuple[Events, int]:
        """The next events to embed, and how many there are in all."""
        archive, first = self._journal.archive, self._staged(embedder) + 1
        with self._journal.lock:
            last = min(first + _STEP - 1, archive.last_of(archive.partition_of(first)), archive.size)
            return archive.read(
                self._journal.ledger.fitting(np.arange(first, last + 1), BATCH_BYTES)
            ), archive.size

    def stage(self, embedder: str | None, events: Events) -> None:
        archive, first = self._journal.archive, int(events.numbers[0])
        with self._journal.lock:
            events = events.erasing(events.numbers[self._journal.ledger.events["forgotten"][events.numbers]])
            if first == self._staged(embedder) + 1:
                folder = archive.folder_of(archive.partition_of(first))
                staging.Staging(self._engine.folder, embedder).add(folder.name, events)

    def switch(self, embedder: str | None) -> bool:
        """Commits, and ends this router. False if more has been written since."""
        engine, staged = self._engine, staging.Staging(self._engine.folder, embedder)
        with engine.writer.turn:
            pieces = staged.pieces(check=True)
            if self._staged(embedder) < engine.size():
                return False
            dimensions = next((size for piece in pieces for size in dimensions_of(piece.map())), None)
            staged.commit(replace(engine.settings, embedder=embedder, dimensions=dimensions))
            engine.writer.refusal = Gone("the store is changing its model")
        return True

    def _staged(self, embedder: str | None) -> int:
        pieces = staging.Staging(self._engine.folder, embedder).pieces()
        return pieces[-1].last if pieces else 0
