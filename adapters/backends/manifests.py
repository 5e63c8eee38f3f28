"""The stored form of a manifest: JSON with a checksum and a format version."""

import json
from typing import Any
from zlib import crc32

from longhold.domain.errors import Damaged, Unavailable, check_format
from longhold.domain.history.events import Position
from longhold.domain.ports import Manifest

FORMAT = 2
_ENVELOPE = b'{"crc32":"%08x","content":%b}'  # the same in every format
_CONTENT = slice(len(_ENVELOPE % (0, b"")) - 1, -1)


def encode_manifest(manifest: Manifest, **extras: Any) -> bytes:
    """`extras` are a backend's own notes, as JSON values."""
    fields = {
        "format": FORMAT,
        "store_id": manifest.store_id,
        "settings": dict(manifest.settings),
        "position": [int(part) for part in manifest.position],
        "complete": bool(manifest.complete),
    }
    return _wrap(json.dumps(fields | extras, separators=(",", ":")).encode())


def decode_manifest(stored: object, where: str) -> tuple[Manifest, dict[str, Any]]:
    """The manifest and its extras. The checksum comes first, so damage never passes for a newer format."""
    if not isinstance(stored, bytes) or stored != _wrap(stored[_CONTENT]):
        raise Damaged(f"the manifest of {where} fails its checksum")
    fields = json.loads(stored[_CONTENT])
    check_format(where, fields.pop("format"), FORMAT)
    position = Position(*fields.pop("position"))
    return Manifest(fields.pop("store_id"), fields.pop("settings"), position, fields.pop("complete")), fields


def check_position(stored: Manifest | None, expected: Position | None, where: str) -> None:
    if (stored.position if stored else None) != expected:
        raise moved(where)


def moved(where: str) -> Unavailable:
    return Unavailable(f"{where} is not at the position where its writer left it")


def missing_manifest(where: str) -> Damaged:
    return Damaged(f"{where} holds events, but its manifest is missing")


def _wrap(content: bytes) -> bytes:
    return _ENVELOPE % (crc32(content), content)
