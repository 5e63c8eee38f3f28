"""The fields of a memory that have no fixed size, and the hashes that stand for its names."""

import json
from collections.abc import Sequence
from hashlib import blake2b
from itertools import starmap
from typing import Any, NamedTuple

from longhold.domain.ragged import Bytes

TIERS = ("identity_core", "active_context", "long_term", "archive")
KINDS = ("episodic", "semantic", "procedural")

# One spelling for each value, so that labels taken apart and put together keep their checksum.
to_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")
).encode


class Labels(NamedTuple):
    namespace: str
    id: str
    session: str | None
    tags: list[str]
    metadata: dict[str, Any]
    superseded_by: str | None
    speaker: str | None = None
    sources: Sequence[str] = ()

    def encode(self) -> bytes:
        # Events of format 1 end before the speaker, and must keep their bytes and checksums.
        return to_json(self if self.sources else self[: -2 if self.speaker is None else -1]).encode()


def decode_labels(values: Sequence[Bytes]) -> list[Labels]:
    """Tombstones have no labels: leave them out first."""
    return list(starmap(Labels, json.loads(b"[%b]" % b",".join(values))))


def key_of(namespace: str, id: str) -> bytes:
    return blake2b(f"{len(namespace)}:{namespace}{id}".encode(), digest_size=16).digest()


def name_hash(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), "little", signed=True)


def session_hash(namespace: str, session: str | None) -> int:
    return 0 if session is None else name_hash(f"{len(namespace)}:{namespace}{session}")
