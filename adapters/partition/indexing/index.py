"""What a partition derives from its events in order to search them. All of it can be made again."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from itertools import pairwise, starmap

import numpy as np

from longhold.adapters.partition.contents import Contents
from longhold.adapters.partition.indexing import segments
from longhold.adapters.partition.indexing.postings import Postings, Run, arrays_of, runs_in
from longhold.adapters.partition.indexing.segments import Segment
from longhold.adapters.partition.vectors.codes import LISTS, CodeList, Codes, codes_without, vectors_of
from longhold.adapters.storage.arrow_files import page_in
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
    """Its full segments are read from their files, once they are saved. The rest is in memory."""

    def __init__(self, saved: Sequence[Segment] = ()) -> None:
        self.outdated: set[int] = set()  # the segments whose rows have changed since they were saved
        self.codes: Codes | None = None
        self._join([each if each.size == segments.ROWS else each.in_memory() for each in saved])

    def __len__(self) -> int:
        return len(self.columns)

    def check(self, reread: bool = False) -> None:
        for segment in self._mapped.values():
            segment.check(reread)

    def page_in(self) -> None:
        arrays = [*self.columns.as_dict().values(), *(a for run in self.postings.runs for a in run)]
        arrays += [self.codes.first.lines, self.codes.further.lines] if self.codes else []
        page_in(array.data for array in arrays if array.size)

    def snapshot(self) -> Index:
        """For reading: later changes leave it alone."""
        snapshot = copy(self)
        snapshot.columns, snapshot.postings = copy(self.columns), self.postings.snapshot()
        if codes := self.codes:
            snapshot.codes = Codes(codes.centre, codes.signs, copy(codes.first), copy(codes.further))
        return snapshot

    def segment(self, number: int) -> Segment:
        if number in self._mapped:
            return self._mapped[number]
        rows = slice(number * segments.ROWS, (number + 1) * segments.ROWS)
        columns = {name: column[rows] for name, column in self.columns.as_dict().items()}
        runs = [run for run in self.postings.runs if run.segment == number]
        return Segment(columns | (self.codes.to_arrays(rows) if self.codes else {}) | arrays_of(runs))

    def replace(self, changed: Mapping[int, Segment]) -> None:
        """Takes these segments in place of its own, with the same rows."""
        self._join([changed.get(at) or self.segment(at) for at in range(segments.count_of(len(self)))])

    def clear(self) -> None:
        self.outdated.update(range(segments.count_of(len(self))))
        self._join([])

    def catch_up(self, contents: Contents) -> None:
        """Takes in the rows that it does not have yet."""
        start = len(self)
        if start == contents.size:
            return
        batches = list(_batches_from(contents, start))
        if self.codes and not any(start < size <= contents.size for size in _CENTRED_AT):
            for events in batches:
                self.codes.append(events)
        elif (
            dimensions := len(self.codes.centre)
            if self.codes
            else max(set().union(*map(dimensions_of, batches)), default=0)
        ):
            self.replace({number: segment.in_memory() for number, segment in self._mapped.items()})
            self.outdated.update(range(segments.count_of(start)))
            self.codes = _codes_for(contents, dimensions)
        for events in batches:
            self._add_terms_and_columns(events)
            if len(self) % segments.ROWS == 0:
                self.postings.merge_last_segment()

    def rewrite(self, rows: Array, checksums: Array, are_erased: Array) -> None:
        """These rows' events now have these checksums. Of the erased ones it leaves no trace."""
        numbers, changed = rows // segments.ROWS, {}
        for number in np.unique(numbers).tolist():
            own = numbers == number
            changed[number] = _without(self.segment(number).in_memory().arrays, rows[own & are_erased])
            changed[number].arrays["checksum"][rows[own] % segments.ROWS] = checksums[own]
        self.replace(changed)
        self.outdated.update(changed)

    def _join(self, parts: Sequence[Segment]) -> None:
        """Everything is made anew, so that a snapshot keeps what it has."""
        has_codes = bool(parts) and "centre" in parts[0].arrays
        wholes = segments.joined(parts, [*_TYPES, *(LISTS if has_codes else ())]) if parts else {}
        self._mapped = {number: each for number, each in enumerate(parts) if each.source}
        self.columns = (
            Columns({name: wholes[name][0] for name in _TYPES}, wholes["checksum"][1])
            if parts
            else Columns.zeros(_TYPES)
        )
        self.total_length = int(self.columns["length"].sum())
        self.postings = Postings([run for each in parts for run in runs_in(each.arrays)])
        before, self.codes = self.codes, None
        if has_codes:
            first, further = (CodeList(*wholes[name]) for name in LISTS)
            if before:  # or the next query lays them out. No query selects a row that was erased
                first.planes, further.planes = before.first.planes, before.further.planes
            centre, signs = (parts[0].arrays[name].copy() for name in ("centre", "signs"))
            self.codes = Codes(centre, signs, first, further)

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


def _without(arrays: Mapping[str, Array], rows: Array) -> Segment:
    """A copy of a segment, in which these rows are tombstones."""
    columns = {name: arrays[name].copy() for name in _TYPES}
    for name, column in columns.items():
        column[rows % segments.ROWS] = name == "forgotten"
    runs = [run.without(rows) for run in runs_in(arrays)]
    return Segment(columns | codes_without(arrays, rows) | arrays_of(runs))


def _batches_from(contents: Contents, row: int) -> Iterator[Events]:
    """The events from this row on, cut where a segment ends."""
    for batch in _in_bulk(contents.batches_from(row)):
        cuts = range(segments.ROWS - row % segments.ROWS, len(batch), segments.ROWS)
        yield from starmap(batch.slice, pairwise([0, *cuts, len(batch)])) if cuts else [batch]
        row += len(batch)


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
    centre: Array = np.zeros(dimensions, np.float32)
    if contents.size >= _CENTRED_AT[0]:
        sample = vectors_of(
            contents.take(np.linspace(0, contents.size - 1, 512).astype(np.int64)), dimensions
        )
        # A mean of few vectors is a poor centre, and would give a forgotten one away.
        if len(sample) >= 128:
            centre = (sample / np.linalg.norm(sample, axis=1, keepdims=True)).mean(axis=0)
    codes = Codes.around(centre)
    for events in _batches_from(contents, 0):
        codes.append(events)
    return codes
