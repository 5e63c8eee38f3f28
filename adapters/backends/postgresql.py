"""The PostgreSQL backend: `postgresql://user:password@host/database`. Stores share its two tables."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from longhold.adapters.backends.claims import LEASE_SECONDS, held, new_token, unclaimed
from longhold.adapters.backends.manifests import (
    check_position,
    decode_manifest,
    encode_manifest,
    missing_manifest,
)
from longhold.adapters.backends.postgresql_session import PatientConnection, Session
from longhold.adapters.backends.rows import decode_rows, encode_rows
from longhold.adapters.backends.store_choice import StoreChoice
from longhold.adapters.backends.urls import ServerUrl
from longhold.domain.errors import Damaged, LongholdError
from longhold.domain.history.events import Events, Position
from longhold.domain.ports import Location, Manifest
from longhold.domain.ragged import Array
from longhold.domain.replication.budget import seconds_to_send

LONG_SECONDS = 60.0  # for a statement that goes through a whole store

# `oldest` is the lowest number that a store should hold: a table that was emptied lacks that row.
# Vectors do not compress, so events stay in their rows as they are.
_CREATE = """
    SELECT pg_advisory_xact_lock(hashtext('longhold'));
    CREATE TABLE IF NOT EXISTS longhold_stores (
        store text PRIMARY KEY, manifest bytea, oldest bigint, writer text, token text, until timestamptz
    );
    CREATE TABLE IF NOT EXISTS longhold_events (
        store text COLLATE "C", number bigint, event bytea NOT NULL, PRIMARY KEY (store, number)
    ) WITH (toast_tuple_target = 8160);
    ALTER TABLE longhold_events ALTER event SET STORAGE EXTERNAL
"""
_CLAIM = """
    INSERT INTO longhold_stores AS old (store, writer, token, until)
    VALUES (%(store)s, %(writer)s, %(token)s, now() + make_interval(secs => %(seconds)s))
    ON CONFLICT (store) DO UPDATE SET writer = excluded.writer, token = excluded.token, until = excluded.until
    WHERE old.token = excluded.token OR old.until <= now() OR (%(is_first)s AND old.writer = excluded.writer)
"""
_STATE = """
    SELECT manifest,
        EXISTS (SELECT FROM longhold_events WHERE store = %(store)s),
        oldest IS NULL OR EXISTS (SELECT FROM longhold_events WHERE store = %(store)s AND number = oldest)
    FROM (SELECT) AS one_row LEFT JOIN longhold_stores ON store = %(store)s
"""
_DELETE = "DELETE FROM longhold_events WHERE store = %s AND number = ANY(%b::bigint[])"
_MOVE_OLDEST = """
    UPDATE longhold_stores SET oldest = (SELECT min(number) FROM longhold_events WHERE store = %s)
    WHERE store = %s AND oldest = ANY(%b::bigint[])
"""


class PostgresBackend:
    """Keeps events in a table of a PostgreSQL server."""

    durable = True
    cold = False

    def __init__(self, location: Location) -> None:
        url = ServerUrl.parse(location.url)
        self._where = url.name
        self._session = Session(url)
        self._chosen = StoreChoice(url, location.store_id, self._stores)
        self._token = new_token()
        self._is_claimed = False

    def claim(self, writer: str) -> None:
        lease = {"store": self._chosen.id, "writer": writer, "token": self._token, "seconds": LEASE_SECONDS}
        with self._session.using() as db:
            if not self._is_claimed and _count_tables(db) < 2:
                db.execute(_CREATE)
            if not db.execute(_CLAIM, lease | {"is_first": not self._is_claimed}).rowcount:
                self._lock(db)  # names the rival
        self._is_claimed = True

    def manifest(self) -> Manifest | None:
        stored, has_events, _ = self._state()
        if stored is None and has_events:
            raise missing_manifest(self._where)
        return None if stored is None else decode_manifest(stored, self._where)[0]

    def holds_all(self) -> bool:
        _, _, has_oldest = self._state()
        return has_oldest

    def persist(self, events: Events, manifest: Manifest, expected: Position | None) -> None:
        numbers, rows = events.numbers.tolist(), encode_rows(events)
        with self._transaction(seconds_to_send(events.nbytes)) as (db, store):
            check_position(self.manifest(), expected, self._where)
            db.execute(_DELETE, [store, numbers])
            with db.cursor().copy("COPY longhold_events (store, number, event) FROM STDIN BINARY") as copy:
                copy.set_types(["text", "int8", "bytea"])
                for number, row in zip(numbers, rows, strict=True):
                    copy.write_row((store, number, row))
            db.execute(
                "UPDATE longhold_stores SET manifest = %s, oldest = least(oldest, %s) WHERE store = %s",
                [encode_manifest(manifest), min(numbers, default=None), store],
            )

    def retrieve(self, numbers: Array) -> Events:
        return self._select("number = ANY(%b::bigint[])", numbers.tolist())

    def query(self, first: int, last: int) -> Events:
        return self._select("number BETWEEN %s AND %s", int(first), int(last))

    def delete(self, numbers: Array) -> None:
        with self._transaction(seconds_to_send(2 * numbers.nbytes)) as (db, store):
            db.execute(_DELETE, [store, numbers.tolist()])
            db.execute(_MOVE_OLDEST, [store, store, numbers.tolist()])

    def compact(self) -> None:
        self._check_claimed()
        with self._session.using(LONG_SECONDS) as db:
            db.execute("VACUUM longhold_events, longhold_stores")

    def clear(self) -> None:
        with self._transaction(LONG_SECONDS) as (db, store):
            db.execute("DELETE FROM longhold_events WHERE store = %s", [store])
            db.execute("UPDATE longhold_stores SET manifest = NULL, oldest = NULL WHERE store = %s", [store])

    def close(self) -> None:
        if self._is_claimed and self._session.is_open:
            with suppress(LongholdError), self._transaction() as (db, store):
                db.execute("UPDATE longhold_stores SET until = '-infinity' WHERE store = %s", [store])
        self._is_claimed = False
        self._session.close()

    def _state(self) -> tuple[bytes | None, bool, bool]:
        """The manifest, whether there are events, and whether the oldest is among them."""
        if not self._is_there():
            return None, False, True
        with self._session.using() as db:
            [(stored, has_events, has_oldest)] = db.execute(_STATE, {"store": self._chosen.id}, binary=True)
        return stored, has_events, has_oldest

    def _select(self, condition: str, *values: object) -> Events:
        if not self._is_there():
            return Events.empty()
        sql = f"SELECT number, event FROM longhold_events WHERE store = %s AND {condition} ORDER BY number"
        with self._session.using() as db:
            return decode_rows(db.execute(sql, [self._chosen.id, *values], binary=True).fetchall())

    def _is_there(self) -> bool:
        return self._is_claimed or (self._has_tables() and self._chosen.find() is not None)

    def _has_tables(self) -> bool:
        with self._session.using() as db:
            count = _count_tables(db)
        if count == 1:
            raise Damaged(f"{self._where} has lost one of its two tables")
        return count == 2

    def _stores(self) -> list[str]:
        if not self._has_tables():
            return []
        with self._session.using() as db:
            return [
                store
                for (store,) in db.execute("SELECT store FROM longhold_stores WHERE manifest IS NOT NULL")
            ]

    @contextmanager
    def _transaction(self, patience: float = 0) -> Iterator[tuple[PatientConnection, str]]:
        self._check_claimed()
        with self._session.using(patience) as db, db.transaction():
            self._lock(db)
            yield db, self._chosen.id

    def _lock(self, db: PatientConnection) -> None:
        """Keeps the claim from changing hands until the transaction ends."""
        sql = "SELECT writer, token FROM longhold_stores WHERE store = %s FOR UPDATE"
        if (lease := db.execute(sql, [self._chosen.id]).fetchone()) is None:
            raise unclaimed(self._where)
        writer, token = lease
        if token != self._token:
            raise held(self._where, writer)

    def _check_claimed(self) -> None:
        if not self._is_claimed:
            raise unclaimed(self._where)


def _count_tables(db: PatientConnection) -> int:
    [(count,)] = db.execute(
        "SELECT num_nonnulls(to_regclass('longhold_stores'), to_regclass('longhold_events'))"
    )
    return int(count)
