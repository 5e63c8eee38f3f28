"""The SQLite backend: `sqlite:memories.db`."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from longhold.adapters.backends.manifests import (
    check_position,
    decode_manifest,
    encode_manifest,
    missing_manifest,
)
from longhold.adapters.backends.rows import decode_rows, encode_rows
from longhold.adapters.backends.sqlite_file import SqliteFile
from longhold.adapters.backends.urls import local_path
from longhold.domain.errors import Damaged, InvalidInput
from longhold.domain.history.events import Events, Position
from longhold.domain.ports import Location, Manifest
from longhold.domain.ragged import Array

# When SQLite moves rows between pages it leaves copies behind, even with secure_delete. So `slots` is
# only appended to, or overwritten with as many zeros, and neither of those moves a row.
_TABLES = {
    b"CREATE TABLE longhold (manifest BLOB, wiped_bytes INTEGER)",
    b"CREATE TABLE events (number INTEGER PRIMARY KEY, slot INTEGER)",
    b"CREATE TABLE slots (slot INTEGER PRIMARY KEY, event BLOB)",
}
_SETTINGS = """
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cell_size_check = ON;
    PRAGMA journal_size_limit = 33554432;
"""
_SELECT = "SELECT number, event FROM events CROSS JOIN slots USING (slot) WHERE "
_ENDS = "SELECT coalesce((SELECT max(slot) FROM slots), 0), coalesce((SELECT max(number) FROM events), 0)"
_LISTED = "number IN (SELECT value FROM json_each(?))"


class SqliteBackend:
    """Keeps events in a table of a SQLite file."""

    durable = True
    cold = False

    def __init__(self, location: Location) -> None:
        self._file = SqliteFile(local_path(location))
        self._where = str(self._file.path)
        self._prepared: sqlite3.Connection | None = None

    def claim(self, writer: str) -> None:
        self._file.claim()

    def manifest(self) -> Manifest | None:
        with self._file.reading() as db:
            return self._manifest(db) if self._has_tables(db) else None

    def holds_all(self) -> bool:
        with self._file.reading():  # raises if the file was touched
            return True

    def persist(self, events: Events, manifest: Manifest, expected: Position | None) -> None:
        numbers, rows = events.numbers.tolist(), encode_rows(events)
        with self._transaction() as db:
            check_position(self._manifest(db), expected, self._where)
            last, highest = db.execute(_ENDS).fetchone()
            if numbers and min(numbers) <= highest:
                self._wipe(db, numbers)
            slots = range(last + 1, last + 1 + len(rows))
            db.executemany("INSERT INTO slots VALUES (?, ?)", zip(slots, rows, strict=True))
            db.executemany("INSERT INTO events VALUES (?, ?)", zip(numbers, slots, strict=True))
            db.execute("UPDATE longhold SET manifest = ?", [encode_manifest(manifest)])
            if numbers and expected and numbers[0] <= expected.number:
                self._check_mended(db, numbers, rows)

    def retrieve(self, numbers: Array) -> Events:
        return self._select(_LISTED, json.dumps(numbers.tolist()))

    def query(self, first: int, last: int) -> Events:
        events = self._select("number BETWEEN ? AND ?", int(first), int(last))
        return events.where((first <= events.numbers) & (events.numbers <= last))  # damage can lead astray

    def delete(self, numbers: Array) -> None:
        with self._transaction() as db:
            self._wipe(db, numbers.tolist())

    def compact(self) -> None:
        with self._writing() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            half = self._file.path.stat().st_size // 2
            if db.execute("SELECT 1 FROM longhold WHERE wiped_bytes > ?", [half]).fetchone():
                self._shrink(db)

    def clear(self) -> None:
        self._file.remove()

    def close(self) -> None:
        self._file.close()

    def _manifest(self, db: sqlite3.Connection) -> Manifest | None:
        match db.execute("SELECT manifest FROM longhold").fetchall():
            case [(None,)] if not db.execute("SELECT 1 FROM slots").fetchone():
                return None
            case [(stored,)] if stored is not None:
                return decode_manifest(stored, self._where)[0]
        raise missing_manifest(self._where)

    def _select(self, condition: str, *values: object) -> Events:
        with self._file.reading() as db:
            if not self._has_tables(db):
                return Events.empty()
            return decode_rows(db.execute(_SELECT + condition, values)).in_order()

    def _check_mended(self, db: sqlite3.Connection, numbers: list[int], rows: list[bytes]) -> None:
        """SQLite takes writes into a tree whose keys damage has put out of order, and then loses them."""
        if list(db.execute(_SELECT + _LISTED, [json.dumps(numbers)])) != list(
            zip(numbers, rows, strict=True)
        ):
            raise Damaged(f"{self._where} is damaged: it does not give back what was just written")

    def _wipe(self, db: sqlite3.Connection, numbers: list[int]) -> None:
        listed = [json.dumps(numbers)]
        theirs = f"slot IN (SELECT slot FROM events WHERE {_LISTED})"
        (size,) = db.execute(f"SELECT sum(length(event)) FROM slots WHERE {theirs}", listed).fetchone()
        if size:
            db.execute(f"UPDATE slots SET event = zeroblob(length(event)) WHERE {theirs}", listed)
            db.execute("UPDATE longhold SET wiped_bytes = wiped_bytes + ?", [size])
        db.execute(f"DELETE FROM events WHERE {_LISTED}", listed)

    def _shrink(self, db: sqlite3.Connection) -> None:
        """Gives wiped space back. Deleting moves rows, so it stays due until the rebuild has been done."""
        db.execute("UPDATE longhold SET wiped_bytes = 1 << 62")
        db.execute("DELETE FROM slots WHERE slot NOT IN (SELECT slot FROM events)")
        db.execute("VACUUM")
        db.execute("UPDATE longhold SET wiped_bytes = 0")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        if db is self._prepared:
            return True
        found = {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")}
        if found and not found >= _TABLES:
            if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'longhold'").fetchone():
                self._manifest(db)  # a newer format says so
            elif not found & _TABLES:  # not Damaged, or it would be cleared
                raise InvalidInput(f"{self._where} is another program's database")
            raise Damaged(f"{self._where} is damaged: its tables are not as they were made")
        return bool(found)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._file.writing() as db:
            if db is not self._prepared:
                is_new = not self._has_tables(db)
                db.executescript(_SETTINGS)
                if is_new:
                    tables = b";".join(sorted(_TABLES)).decode()
                    with db:
                        db.executescript(f"BEGIN; {tables}; INSERT INTO longhold VALUES (NULL, 0)")
                self._prepared = db
            yield db

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db
