"""One open partition: its events, their index, and the overlay that says which are still current."""

from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from longhold.adapters.folder_watch import FolderWatch
from longhold.adapters.partition.contents import Contents
from longhold.adapters.partition.indexing import segments
from longhold.adapters.partition.indexing.index import Index
from longhold.adapters.partition.indexing.saving import IndexSaver
from longhold.adapters.partition.kernels.bitmaps import add_rows, remove_rows, to_bitmap, words_for
from longhold.adapters.partition.outline import Outline
from longhold.adapters.partition.vectors import graph
from longhold.adapters.partition.vectors.graph_file import GraphFile
from longhold.adapters.storage.event_files import Changes
from longhold.domain.columns import Columns, with_room
from longhold.domain.history.events import NEVER
from longhold.domain.query.queries import Scope
from longhold.domain.ragged import Array


class Partition:
    def __init__(self, changes: Changes) -> None:
        """`changes` are all since event 0."""
        self.first = changes.first
        self.fading = changes.fading
        self.position = 0
        self.contents, self.outline = Contents(), Outline()
        self.lone_namespace: int | None = None  # the hash of the only one, if there is only one
        self._namespaces: set[int] = set()
        self._overlay = Columns.zeros({"retired_by": np.int64, "until": np.int64})  # 0: current
        self._last_retirement = 0
        self._current = np.zeros(0, np.uint64)
        self._current_or_superseded = np.zeros(0, np.uint64)
        self._expiring = Columns.zeros({"row": np.int64, "at": np.int64})
        self._first_expiry = NEVER
        self._watch = FolderWatch(changes.folder)
        self._snapshot: tuple[Index, Contents] | None = None
        self.graph: graph.Graph | None = None
        self._graph_file: GraphFile | None = None
        self.saver = IndexSaver(changes.folder)
        self.index = self.saver.index
        self.advance(changes, check_index=True)

    def __len__(self) -> int:
        return self.contents.size

    def advance(self, changes: Changes, check_index: bool = False) -> None:
        """Drops what it has seen. The changes must not start after its position."""
        if changes.since > self.position:
            raise ValueError(f"changes since {changes.since} leave a gap after {self.position}")
        start, self._snapshot = len(self), None
        self.saver.folder, self._is_active = changes.folder, changes.is_active
        self.check()
        try:
            self._take_in(changes, check_index)
            if start < len(self):
                self._add_rows(start)
        finally:
            self.check()
        if (
            changes.overlay
            and len(rows := changes.overlay.numbers - self.first)
            and changes.through > self.position
        ):
            self._overlay["retired_by"][rows], self._overlay["until"][rows] = changes.overlay[1:]
            self._last_retirement = max(self._last_retirement, int(changes.overlay.retired_by.max()))
            remove_rows(self._current, rows)
            remove_rows(self._current_or_superseded, rows)
        self.position = max(self.position, changes.through)
        is_full = len(self) == changes.capacity
        due = len(self) if is_full else len(self) - len(self) % segments.ROWS
        if self.index.outdated or due > self.saver.rows:
            self._save(due)
        if changes.folder and (check_index or (is_full and start < len(self))):
            self._renew_graph(is_full)

    def check(self) -> None:
        """Raises if a mapped file has been damaged. Whatever reads them calls this before and after."""
        if self._watch.may_have_changed():
            self.contents.check()
            self.index.check()

    def snapshot(self) -> tuple[Index, Contents]:
        """Its index and events as they are now, for a read that writes may overtake."""
        self._snapshot = snapshot = self._snapshot or (self.index.snapshot(), self.contents.snapshot())
        return snapshot

    def tend(self) -> None:
        """Tries a failed save again, and frees the memory of what has been saved."""
        self.check()
        if self.saver.health.should_retry and not self.saver.is_busy:
            self._save()
        if self.saver.leave_heap():
            self._snapshot = None
            self._page_in()

    def remove_other_indexes(self) -> None:
        """After an erasure: any but its own may hold the words."""
        self.saver.finish()
        if self.saver.folder:
            self.saver.remove_others()

    def checkpoint(self) -> None:
        self._save(len(self))
        self.saver.finish()

    def close(self) -> None:
        """Nothing is written after this returns."""
        self.saver.finish()
        if self._graph_file:
            self._graph_file.abandon()

    def visible(self, scope: Scope, at: int) -> Array:
        """The rows that count when the log had reached event `at`, in any namespace."""
        if scope.as_of or at < max(self._last_retirement, self.first + len(self) - 1):
            visible = to_bitmap(self._current_at(scope, at))
        else:
            current = self._current_or_superseded if scope.hidden_too else self._current
            visible = current[: words_for(len(self))].copy()
        if scope.now >= self._first_expiry and not scope.hidden_too:
            remove_rows(visible, self._expiring["row"][self._expiring["at"] <= scope.now])
        return visible

    def _take_in(self, changes: Changes, check_index: bool) -> None:
        """Maps and indexes the new events."""
        if changes.through >= self.position and changes.event_files != self.contents.event_files:
            self._watch = FolderWatch(changes.folder)  # the folder may be new
            self.contents.adopt(changes.event_files, changes.is_active)
        if len(tail := changes.tail) and (seen := self.first + len(self) - int(tail.numbers[0])) < len(tail):
            self.contents.append(tail.slice(seen, len(tail)) if seen else tail)
        if check_index:
            self._match_index()
            self._page_in()
        self.index.catch_up(self.contents)

    def _current_at(self, scope: Scope, at: int) -> Array:
        columns, retired_by = self.index.columns, self._overlay["retired_by"]
        current: Array = (retired_by == 0) | (retired_by > at)
        if scope.in_force is not None:
            current = np.unpackbits(scope.in_force, count=self.first + len(self))[self.first :].view(bool)
        elif scope.as_of:
            current = (current | (self._overlay["until"] > scope.now)) & (columns["recorded_at"] <= scope.now)
        current &= (
            ~columns["forgotten"] if scope.hidden_too else ~(columns["forgotten"] | columns["superseded"])
        )
        current[max(at + 1 - self.first, 0) :] = False
        return current

    def _add_rows(self, start: int) -> None:
        columns = self.index.columns
        self._overlay.append(len(self) - start, {})
        self._current = with_room(self._current, words_for(len(self)))
        self._current_or_superseded = with_room(self._current_or_superseded, words_for(len(self)))
        add_rows(self._current_or_superseded, np.flatnonzero(~columns["forgotten"][start:]) + start)
        shown = np.flatnonzero(~(columns["forgotten"][start:] | columns["superseded"][start:])) + start
        add_rows(self._current, shown)
        if len(expiring := shown[columns["expires_at"][shown] != NEVER]):
            self._expiring.append(len(expiring), {"row": expiring, "at": columns["expires_at"][expiring]})
            self._first_expiry = min(self._first_expiry, int(columns["expires_at"][expiring].min()))
        if len(self._namespaces) < 2 and len(
            hashes := columns["namespace_hash"][start:][~columns["forgotten"][start:]]
        ):
            self._namespaces |= {int(hashes.min()), int(hashes.max())}
            self.lone_namespace = min(self._namespaces) if len(self._namespaces) == 1 else None

    def _match_index(self) -> None:
        """Erases from the index what is erased from the events."""
        if not len(self.index):
            return
        if len(self.index) <= len(self):
            checksums = np.concatenate([batch.head["checksum"] for batch in self.contents.batches_from(0)])
            changed = np.flatnonzero(checksums[: len(self.index)] != self.index.columns["checksum"])
            if not len(changed):
                return
            head = self.contents.take(changed).head
            # A version that has only lost its successor's id is indexed as it was.
            unlinked = head["superseded"] & (
                head["recorded_at"] == self.index.columns["recorded_at"][changed]
            )
            if (head["forgotten"] | unlinked).all():
                self.index.rewrite(changed, checksums[changed], ~unlinked)
                return
        self.index.clear()

    def _renew_graph(self, is_full: bool) -> None:
        if self._graph_file:
            self._graph_file.abandon()
        file = GraphFile(Path(self.saver.folder), xxh3_64_hexdigest(self.index.columns["checksum"].data))
        file.remove_outdated()
        self._graph_file = file
        self.graph = graph.Graph(file, self.contents) if is_full and len(self) >= graph.LEAST_ROWS else None

    def _save(self, rows: int = 0) -> None:
        self.contents.check()  # an index made from damaged events would outlive their repair
        self.saver.save(rows)

    def _page_in(self) -> None:
        if self._is_active:
            self.index.page_in()
