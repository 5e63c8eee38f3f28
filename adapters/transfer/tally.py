"""Counts how often an import has met each thing."""

import sqlite3

from xxhash import xxh3_128_digest

from longhold.domain.errors import WriteFailed

_ADD = "INSERT INTO seen VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET times = times + 1 RETURNING times"
_IN_MEMORY = 500_000  # keys, in about 60 MB


class Tally:
    """The first keys are counted in memory, and the rest in a temporary database."""

    def __init__(self) -> None:
        self._counts: dict[bytes, int] = {}
        self._database = sqlite3.connect("")
        self._database.execute("PRAGMA cache_size = -32000")
        self._database.execute("CREATE TABLE seen (key BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def add(self, *identity: object) -> int:
        """How often it has been added, with this time."""
        key = xxh3_128_digest(repr(identity).encode())
        if len(self._counts) < _IN_MEMORY or key in self._counts:
            times = self._counts[key] = self._counts.get(key, 0) + 1
            return times
        try:
            return int(self._database.execute(_ADD, [key]).fetchone()[0])
        except sqlite3.Error as error:
            raise WriteFailed(f"cannot write a temporary file: {error}. Nothing was written") from error

    def close(self) -> None:
        self._database.close()
