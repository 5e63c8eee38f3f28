"""The router's side of a change of model. A client embeds; the store serves with the old model meanwhile."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from longhold.actors.protocols import ReembeddingCalls
from longhold.actors.router.engine import Engine
from longhold.actors.runtime.protocol import Gone
from longhold.adapters.storage import staging
from longhold.adapters.storage.journal import writing_in
from longhold.domain.history.events import Events
from longhold.domain.history.successors import Due
from longhold.domain.model.drafts import dimensions_of
from longhold.domain.replication.reconciliation import BATCH_BYTES

_STEP = 1024


class Reembedding(ReembeddingCalls):
    """Keeps the new vectors in staged files, and switches to them in one step."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._journal = engine, engine.journal
        self._lock = threading.RLock()  # for all that touches staged files; taken before the writer's turn
        self._erased = Due(*np.zeros((2, 0), np.int64))  # what the staged files are known to be rid of

    def unstaged(self, embedder: str | None) -> tuple[Events, int]:
        """The next events to embed, and how many there are in all."""
        archive, ledger = self._journal.archive, self._journal.ledger
        with self._staged_files():
            first = self._staging(embedder).last() + 1
        with self._journal.lock:
            last = min(first + _STEP - 1, archive.last_of(archive.partition_of(first)), archive.size)
            numbers, size = ledger.fitting(np.arange(first, last + 1), BATCH_BYTES), archive.size
        return self._without_forgotten(archive.read(numbers)), size

    def stage(self, embedder: str | None, events: Events) -> None:
        archive, staged, first = self._journal.archive, self._staging(embedder), int(events.numbers[0])
        with self._staged_files():
            if first == staged.last() + 1:
                folder = archive.folder_of(archive.partition_of(first))
                staged.add(folder.name, self._without_forgotten(events))

    def erase_staged(self) -> None:
        """Erases inside the staged files of any model, so that a reembed goes on where it was."""
        ledger = self._journal.ledger
        with self._staged_files():
            if staging.exists(self._engine.folder):
                with self._journal.lock:
                    due = ledger.due(erased_too=True)
                staging.erase(self._engine.folder, Due(*map(np.setdiff1d, due, self._erased, strict=True)))
                self._erased = due

    def switch(self, embedder: str | None) -> bool:
        """Commits, and ends this router. False if the staged files lack an event."""
        engine, staged = self._engine, self._staging(embedder)
        with self._staged_files(), engine.writer.turn:
            self.erase_staged()
            event_files = staged.event_files(self._journal.ledger.events["command"])
            dimensions = next(
                (size for event_file in event_files for size in dimensions_of(event_file.map())), None
            )
            settings = replace(engine.settings, embedder=embedder, dimensions=dimensions, probe=None)
            try:
                staged.commit(settings, engine.size())
            finally:
                # Even after an error: the next router would switch, and so drop any later write.
                if staged.is_committed():
                    engine.writer.refusal = Gone("the store is changing its model")
            return staged.is_committed()

    def _staging(self, embedder: str | None) -> staging.Staging:
        return staging.Staging(self._engine.folder, embedder)

    def _without_forgotten(self, events: Events) -> Events:
        ledger = self._journal.ledger
        with self._journal.lock:
            events, remembered = ledger.links.redacted(events), ledger.remembered(events.numbers)
        return events.erasing(events.numbers[~remembered])

    @contextmanager
    def _staged_files(self) -> Iterator[None]:
        with self._lock, writing_in(self._engine.folder):
            if not self._engine.hold.is_current():
                raise Gone("the store is stopping")
            yield
