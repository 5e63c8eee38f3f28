"""Cold storage, as plain Parquet files: `parquet:cold` or `parquet+s3://bucket/prefix`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import ceil

import numpy as np
import pyarrow as pa

from longhold.adapters.backends.folders import Folder, LocalFolder
from longhold.adapters.backends.manifests import (
    check_position,
    decode_manifest,
    encode_manifest,
    missing_manifest,
)
from longhold.adapters.backends.parquet_files import is_data_file, read_file, write_file
from longhold.adapters.backends.parquet_layout import MOST_BYTES, DataFile, Loss, holding, plan, settle
from longhold.adapters.backends.urls import local_path, scheme_of
from longhold.adapters.transfer.tables import from_table, to_table
from longhold.domain.errors import Unavailable
from longhold.domain.history.events import Events, Position
from longhold.domain.ports import Location, Manifest
from longhold.domain.ragged import Array

MANIFEST = "_longhold.json"  # Parquet readers skip names that start with an underscore


@dataclass(frozen=True)
class Catalog:
    """The content of the manifest file."""

    manifest: Manifest | None
    files: list[DataFile]
    losses: list[Loss]


class ParquetBackend:
    """Keeps events in immutable Parquet files, which a manifest lists."""

    durable = True
    cold = True

    def __init__(self, location: Location) -> None:
        self._folder = _folder_at(location)
        self._parsed: tuple[bytes, Catalog] | None = None
        self._unreadable: set[DataFile] = set()
        self._tidy = False  # whether the folder is known to have no leftovers
        self._unfinished: tuple[int, DataFile, pa.Table] | None = None  # where a query ended within a file

    def claim(self, writer: str) -> None:
        with self._errors():
            self._folder.claim(writer)

    def manifest(self) -> Manifest | None:
        with self._errors():
            return self._catalog().manifest

    def holds_all(self) -> bool:
        with self._errors():
            catalog, sizes = self._catalog(), self._folder.sizes()
        return not catalog.losses and all(
            sizes.get(file.name) == file.size and file not in self._unreadable for file in catalog.files
        )

    def persist(self, events: Events, manifest: Manifest, expected: Position | None) -> None:
        with self._writing() as catalog:
            check_position(catalog.manifest, expected, self._folder.where)
            self._change(catalog, manifest, events.numbers, events)

    def retrieve(self, numbers: Array) -> Events:
        return self._select(
            lambda files: holding(files, numbers),
            lambda held: np.isin(held, numbers),
            partial(read_file, self._folder),
        )

    def query(self, first: int, last: int) -> Events:
        """A run of queries, each from where the last one ended, fetches each file once."""
        before, self._unfinished = self._unfinished, None

        def read(file: DataFile) -> pa.Table | None:
            table = before[2] if before and before[:2] == (first - 1, file) else read_file(self._folder, file)
            if table is not None and last < file.last:
                self._unfinished = last, file, table
            return table

        return self._select(
            lambda files: [file for file in files if file.first <= last and first <= file.last],
            lambda held: (first <= held) & (held <= last),
            read,
        )

    def delete(self, numbers: Array) -> None:
        with self._writing() as catalog:
            if catalog.manifest:
                self._change(catalog, catalog.manifest, numbers)

    def compact(self) -> None:
        with self._writing() as catalog:
            if catalog.manifest:
                self._change(catalog, catalog.manifest, np.zeros(0, np.int64), thorough=True)
            self._sweep(self._catalog().files)

    def clear(self) -> None:
        with self._errors():
            self._folder.check_claim()
            self._folder.remove([MANIFEST])
            self._sweep([])

    def close(self) -> None:
        self._folder.release()

    def _catalog(self) -> Catalog:
        stored = self._folder.read(MANIFEST)
        if stored is None:
            if any(map(is_data_file, self._folder.sizes())):
                raise missing_manifest(self._folder.where)
            return Catalog(None, [], [])
        if self._parsed is None or self._parsed[0] != stored:
            manifest, extras = decode_manifest(stored, self._folder.where)
            files, losses = map(DataFile._make, extras["files"]), map(Loss._make, extras["losses"])
            self._parsed = stored, Catalog(manifest, list(files), list(losses))
        return self._parsed[1]

    def _select(
        self,
        choose: Callable[[list[DataFile]], list[DataFile]],
        wanted: Callable[[Array], Array],
        read: Callable[[DataFile], pa.Table | None],
    ) -> Events:
        found: dict[DataFile, Events] = {}
        with self._errors():
            # A writer in another process may merge a file away while we read: then ask again where it went.
            for _ in range(20):
                files = choose(self._catalog().files)
                for file in reversed(files):  # the newest are the first to go
                    if file in found:
                        continue
                    if (table := read(file)) is None:
                        self._unreadable.add(file)
                    else:
                        self._unreadable.discard(file)
                        found[file] = from_table(_where(table, wanted(table["number"].to_numpy())))
                unread = set(files) - found.keys()
                if not unread or unread <= set(self._catalog().files):
                    return Events.concat([found[file] for file in files if file in found])
        raise Unavailable(f"{self._folder.where} changes faster than it can be read")

    def _change(
        self,
        catalog: Catalog,
        manifest: Manifest,
        numbers: Array,
        events: Events | None = None,
        *,
        thorough: bool = False,
    ) -> None:
        """Replaces what has these numbers with the events, or with nothing. The manifest commits it."""
        weights = np.zeros(len(numbers), np.int64) if events is None else events.sizes
        losses, is_new = list(catalog.losses), np.ones(len(numbers), bool)
        written: list[DataFile] = []
        replaced: set[DataFile] = set()
        for rewrite in plan(catalog.files, numbers, weights, thorough=thorough):
            span = slice(rewrite.start, rewrite.stop)
            tables = []
            for file in rewrite.files:
                if (table := read_file(self._folder, file)) is None:
                    losses.append(Loss(file.first, file.last, file.rows))
                else:
                    held = table["number"].to_numpy()
                    is_new[span] &= ~np.isin(numbers[span], held)
                    tables.append(_where(table, ~np.isin(held, numbers[span])))
            if events is not None:
                tables.append(to_table(events.slice(rewrite.start, rewrite.stop)))
            written += [write_file(self._folder, table) for table in _sorted_event_files(tables)]
            replaced.update(rewrite.files)
        files = sorted(written + [f for f in catalog.files if f not in replaced], key=lambda f: f.first)
        self._commit(Catalog(manifest, files, settle(losses, numbers[is_new])))
        self._folder.remove([file.name for file in replaced])

    def _commit(self, catalog: Catalog) -> None:
        assert catalog.manifest is not None
        self._folder.check_claim()  # a lease can run out during a long rewrite
        self._folder.write(
            MANIFEST, encode_manifest(catalog.manifest, files=catalog.files, losses=catalog.losses)
        )

    def _sweep(self, files: list[DataFile]) -> None:
        kept = {file.name for file in files}
        self._folder.sweep([name for name in self._folder.sizes() if is_data_file(name) and name not in kept])

    @contextmanager
    def _writing(self) -> Iterator[Catalog]:
        with self._errors():
            self._folder.check_claim()
            catalog = self._catalog()
            if not self._tidy:
                self._sweep(catalog.files)
            self._tidy = False
            yield catalog
            self._tidy = True

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"{self._folder.where}: {error}") from error


def _folder_at(location: Location) -> Folder:
    if scheme_of(location.url) == "parquet":
        return LocalFolder(local_path(location))
    from longhold.adapters.backends.s3 import S3Folder  # slow to import

    return S3Folder(location.url)


def _where(table: pa.Table, mask: Array) -> pa.Table:
    return table if mask.all() else table.filter(mask)


def _sorted_event_files(tables: list[pa.Table]) -> list[pa.Table]:
    if not sum(map(len, tables)):
        return []
    table = pa.concat_tables(tables)
    if (np.diff(table["number"].to_numpy()) < 0).any():
        table = table.sort_by("number")
    count = min(ceil(table.nbytes / MOST_BYTES), len(table))
    cuts = [len(table) * event_file // count for event_file in range(count + 1)]
    return [table.slice(start, stop - start) for start, stop in pairwise(cuts)]
