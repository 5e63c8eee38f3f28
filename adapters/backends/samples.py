"""Made-up events and manifests, for testing backends."""

import random
from collections.abc import Iterable
from typing import Any

import numpy as np

from longhold.domain.history.events import HEAD, NEVER, RAW_HEAD, Events, Position
from longhold.domain.model.labels import KINDS, TIERS, Labels, key_of, name_hash, session_hash
from longhold.domain.ports import Manifest
from longhold.domain.ragged import Array, Ragged

STORE_ID = "5f0c2a9e"
_NAMES = ("default", "", 'it\'s; "odd" \\ %s {x} *', "nul\0\n", "记忆 🧠")
_METADATA: tuple[dict[str, Any], ...] = (
    {},
    {"z": 1, "a": [1.0, None, True, 1e-7, 2**70], "é": {"": "\u2028"}},
)
_NOW = 1_780_000_000_000_000


def sample_events(numbers: Iterable[int], *, seed: int = 0, text: str = "", dimensions: int = 4) -> Events:
    """Sealed events that use every field. Each one's text starts with `text` and `<number>`."""
    numbers = list(map(int, numbers))
    rng = random.Random(seed)
    head = np.zeros(len(numbers), HEAD)
    labels, texts, vectors = [], [], []
    for row, number in zip(head, numbers, strict=True):
        namespace, id, session = rng.choice(_NAMES), f"id {number}", rng.choice([None, *_NAMES])
        successor = rng.choice([None, None, "newer"])
        fields: dict[str, Any] = {
            "number": number,
            "tier": rng.randrange(len(TIERS)),
            "kind": rng.randrange(len(KINDS)),
            "superseded": successor is not None,
            "command": rng.getrandbits(64) - 2**63,
            "previous": rng.randrange(number),
            "retires": rng.randrange(number),
            "key": key_of(namespace, id),
            "recorded_at": _NOW + number,
            "parent": rng.choice([0, _NOW]),
            "version": rng.randint(1, 9),
            "life": rng.randrange(3),
            "namespace_hash": name_hash(namespace),
            "session_hash": session_hash(namespace, session),
            "importance": rng.choice([0, rng.random()]),
            "created_at": rng.choice([0, -_NOW, _NOW]),
            "expires_at": rng.choice([0, NEVER, 2 * _NOW]),
            "reinforced_at": rng.choice([0, _NOW]),
            "reinforcements": rng.randrange(3),
            "passages": (passages := rng.choice([0, 1, 1, 2])),
        }
        for name, value in fields.items():
            row[name] = value
        tags = rng.sample(_NAMES, rng.randrange(3))
        metadata, speaker = rng.choice(_METADATA), rng.choice([None, None, *_NAMES])
        sources = tags[::-1] if number % 3 == 0 else []
        labels.append(Labels(namespace, id, session, tags, metadata, successor, speaker, sources).encode())
        texts.append(f"{text}<{number}>{rng.choice(_NAMES) * rng.randrange(20)}".encode())
        vectors.append(rng.randbytes(4 * dimensions * passages))
    return Events(head, Ragged.of(labels), Ragged.of(texts), Ragged.of(vectors)).sealed()


def sample_tombstones(numbers: Iterable[int]) -> Events:
    return Events.tombstones(sample_events(numbers).head).sealed()


def manifest_at(number: int, store_id: str = STORE_ID) -> Manifest:
    settings = {"embedder": "模型", "routing": [{"strategy": "write-through"}]}
    return Manifest(store_id, settings, Position(number - 2**63, number), complete=number % 2 == 0)


def numbered(*numbers: int) -> Array:
    return np.array(numbers, np.int64)


def contents(events: Events) -> list[tuple[int, list[bytes]]]:
    """Every number and byte of the events, to compare."""
    parts = zip(events.head.view(RAW_HEAD).tolist(), *(c.values() for c in events.columns), strict=True)
    return [(n, list(map(bytes, row))) for n, row in zip(events.numbers.tolist(), parts, strict=True)]
