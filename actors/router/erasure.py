"""Erases forgotten memories from every copy, and knows which of them some copy may still hold."""

from contextlib import suppress

import numpy as np

from longhold.actors.router.engine import Engine
from longhold.actors.router.reembedding import Reembedding
from longhold.adapters.files import replacing
from longhold.domain.ragged import Array

_NAME = "unerased"
_NONE = np.zeros(0, "<i8")


class Erasure:
    """Runs erasures and counts what is left to erase.

    A file lists the versions whose erasure has begun, until the backends have followed, across restarts.
    """

    def __init__(self, engine: Engine, reembedding: Reembedding) -> None:
        self._engine, self._journal, self._array = engine, engine.journal, engine.array
        self._reembedding = reembedding
        self._file = engine.folder / _NAME
        self._begun = self._read_begun()
        # The plan's round and the store's size when the backends were set to follow.
        self._asked_at: tuple[int, int] | None = None

    def unerased(self) -> int:
        """How many forgotten memories still have a version in some copy."""
        ledger = self._journal.ledger
        with self._journal.lock:
            numbers = np.union1d(ledger.unerased(), self._begun if self._is_unfinished() else _NONE)
            return len(np.setdiff1d(numbers, ledger.events["previous"][numbers]))

    def erase(self) -> None:
        """Erases the folder's own files, and sets the backends to follow. One thread at a time."""
        with self._journal.lock:
            due = self._journal.ledger.due()
        try:
            self._begin(due.forgotten)
            self._journal.erase(due, self._engine.durably_held, self._engine.partitions.reindex)
        finally:
            with self._journal.lock:
                self._array.plan.resurvey()
            self._reembedding.erase_staged()
        with self._journal.lock:
            if len(self._begun) and not self._asked_at:
                self._asked_at = self._array.plan.begin_round(), self._journal.ledger.size
        self.finish()

    def finish(self) -> None:
        """Drops the list once every backend has followed."""
        if len(self._begun):
            with self._journal.changing_files(), self._journal.lock:
                if not self._is_unfinished():
                    self._file.unlink(missing_ok=True)
                    self._begun = _NONE

    def _begin(self, numbers: Array) -> None:
        if len(numbers):
            with self._journal.changing_files():
                with self._journal.lock:
                    earlier = self._begun if self._is_unfinished() else _NONE
                    self._begun, self._asked_at = np.union1d(earlier, numbers), None
                with replacing(self._file) as file:
                    file.write(self._begun.astype("<i8").tobytes())

    def _is_unfinished(self) -> bool:
        if not self._asked_at:
            return True
        (round, size), replicas = self._asked_at, self._array.replicas.values()
        return any(each.settled[0] < round or each.settled[1] < size for each in replicas)

    def _read_begun(self) -> Array:
        """What is erased follows from the events alone, so a damaged list can only spoil a count."""
        with suppress(OSError):
            data = self._file.read_bytes()
            numbers = np.frombuffer(data, "<i8", len(data) // 8)
            return numbers[(numbers > 0) & (numbers <= self._engine.size())]
        return _NONE
