"""What a partition derives from its events in order to search them. All of it can be made again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from functools import lru_cache

import numpy as np

from longhold.adapters.partition.contents import Contents
from longhold.adapters.partition.indexing.index_file import UnsoundIndex, arrays_in
from longhold.adapters.partition.indexing.postings import Postings, Run
from longhold.adapters.partition.vectors.codes import Codes, vectors_of
from longhold.adapters.storage.arrow_files import MappedFile
from longhold.adapters.text.analysis import analyse_memory
from longhold.domain.columns import Columns
from longhold.domain.history.events import HEAD, Events
from longhold.domain.model.drafts import dimensions_of
from longhold.domain.model.labels import decode_labels, name_hash
from longhold.domain.model.strength import fades_from, peak_strength
from longhold.domain.query import filters
from longhold.domain.query.terms import field_terms
from longhold.domain.ragged import Array

_FROM_HEAD = (
    *filters.COLUMNS,
    "checksum",
    "forgotten",
    "superseded",
    "namespace_hash",
    "session_hash",
    "passages",
)
_TYPES = {
    **{name: HEAD[name] for name in _FROM_HEAD},
    "peak": np.float32,
    "fades_from": np.int64,
    "length": np.int32,
    "features": np.uint32,
    "subject": np.uint32,
    "fingerprint": np.uint32,
}
# The codes are made anew around the mean of the vectors when a partition reaches these sizes.
_CENTRED_AT = (1 << 10, 1 << 13)


@lru_cache(maxsize=1 << 12)
def prefix(namespace: str, field: str) -> bytes:
    """Each namespace has terms of its own, so that a look-up costs what its own rows cost."""
    return name_hash(f"{len(namespace)}:{namespace}{field}").to_bytes(8, signed=True)


def session_term(session_hash: int) -> bytes:
    return b"session:" + session_hash.to_bytes(8, signed=True)


class Index:
    """It is either mapped from a file and only read, or wholly in memory, where damage cannot reach it."""

    def __init__(self, arrays: Mapping[str, Array] | None = None, file: MappedFile | None = None) -> None:
        self.file = file
        self.columns = (
            Columns({name: arrays[name].view(type) for name, type in _TYPES.items()})
            if arrays
            else Columns.zeros(_TYPES)
        )
        self.total_length = int(self.columns["length"].sum())
        self.postings = Postings.from_arrays(arrays or {})
        self.codes = Codes.from_arrays(arrays) if arrays and "centre" in arrays else None

    def __len__(self) -> int:
        return len(self.columns)

    def check(self, reread: bool = False) -> None:
        if self.file and not self.file.is_sound(reread):
            raise UnsoundIndex(self.file.path)

    def in_memory(self) -> Index:
        """One that may be changed and saved. A copy is checked once it is made, so it takes in no damage."""
        if not self.file:
            return self
        self.check()
        arrays = {name: array.copy() for name, array in arrays_in(self.file).items()}
        self.check(reread=True)
        return self._with_same_planes(Index(arrays))

    def mapped_from(self, file: MappedFile) -> Index:
        """The same index, from the file that it was saved in."""
        return self._with_same_planes(Index(arrays_in(file), file))

    def snapshot(self) -> Index:
        """For reading: later changes leave it alone."""
        snapshot = copy(self)
        snapshot.columns, snapshot.postings = copy(self.columns), self.postings.snapshot()
        if codes := self.codes:
            snapshot.codes = Codes(codes.centre, codes.signs, copy(codes.first), copy(codes.further))
        return snapshot

    def to_arrays(self) -> dict[str, Array]:
        return {
            **self.columns.as_dict(),
            **self.postings.to_arrays(),
            **(self.codes.to_arrays() if self.codes else {}),
        }

    def catch_up(self, contents: Contents) -> None:
        """Takes in the rows that it does not have yet."""
        start = len(self)
        if start == contents.size:
            return
        batches = list(_in_bulk(contents.batches_from(start)))
        for events in batches:
            self._add_terms_and_columns(events)
        if self.codes and not any(start < size <= len(self) for size in _CENTRED_AT):
            for events in batches:
                self.codes.append(events)
        elif (
            dimensions := len(self.codes.centre)
            if self.codes
            else max(set().union(*map(dimensions_of, batches)), default=0)
        ):
            self.codes = _codes_for(contents, dimensions)

    def erase(self, rows: Array, checksums: Array) -> None:
        """Leaves no trace of these rows, which are now tombstones with these checksums."""
        self.columns = Columns({name: column.copy() for name, column in self.columns.as_dict().items()})
        self.total_length -= int(self.columns["length"][rows].sum())
        for column in self.columns.as_dict().values():
            column[rows] = 0
        self.columns["checksum"][rows], self.columns["forgotten"][rows] = checksums, True
        self.postings = self.postings.without(rows)
        if self.codes:
            self.codes.erase(rows)

    def _with_same_planes(self, index: Index) -> Index:
        if index.codes and self.codes:
            index.codes.first.planes = self.codes.first.planes  # or the next query lays them out
        return index

    def _add_terms_and_columns(self, events: Events) -> None:
        head = events.head
        rows = np.flatnonzero(~head["forgotten"])
        remembered = events.take(rows)
        terms: list[bytes] = []
        facts = []
        sessions = remembered.head["session_hash"].tolist()
        for labels, data, session in zip(
            decode_labels(remembered.labels.values()), remembered.text.values(), sessions, strict=True
        ):
            before, namespace = len(terms), labels.namespace
            words, *described = analyse_memory(str(data, "utf-8"), labels.speaker)
            terms += map(prefix(namespace, "text").__add__, words)
            terms += [prefix(namespace, field) + term for field, term in field_terms(labels)]
            if session:
                terms.append(session_term(session))
            facts.append((len(terms) - before, len(words), *described))
        counts, lengths, features, subjects, fingerprints = derived = np.zeros((5, len(events)), np.int64)
        if facts:
            derived.T[rows] = facts
            self.total_length += int(lengths.sum())
            self.postings.add(Run.of(terms, np.arange(len(self), len(self) + len(events)).repeat(counts)))
        self.columns.append(
            len(events),
            {
                **{name: head[name] for name in _FROM_HEAD},
                "peak": peak_strength(head),
                "fades_from": fades_from(head),
                "length": lengths,
                "features": features,
                "subject": subjects,
                "fingerprint": fingerprints,
            },
        )


def _in_bulk(batches: Iterator[Events]) -> Iterator[Events]:
    """Joins small batches, since each one costs a run."""
    small: list[Events] = []
    for batch in batches:
        if len(batch) < 64 and len(small) < 1024:
            small.append(batch)
            continue
        if small:
            yield Events.concat(small)
        small = []
        yield batch
    if small:
        yield Events.concat(small)


def _codes_for(contents: Contents, dimensions: int) -> Codes:
    centre = np.zeros(dimensions, np.float32)
    if contents.size >= _CENTRED_AT[0]:
        sample = vectors_of(
            contents.take(np.linspace(0, contents.size - 1, 512).astype(np.int64)), dimensions
        )
        # A mean of few vectors is a poor centre, and would give a forgotten one away.
        if len(sample) >= 128:
            centre = (sample / np.linalg.norm(sample, axis=1, keepdims=True)).mean(axis=0)
    codes = Codes.around(centre)
    for events in _in_bulk(contents.batches_from(0)):
        codes.append(events)
    return codes
