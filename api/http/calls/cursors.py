"""Cursors for `browse`. They are sealed, since an event's number tells how much others have written."""

import hmac
import struct

from longhold.browsing import Place
from longhold.domain.errors import InvalidInput

_PLACE = struct.Struct("<qq")


def seal(place: Place, salt: str) -> str:
    plain = _PLACE.pack(*place)
    tag = _keyed(salt, b"tag", plain)
    return (tag + _masked(plain, tag, salt)).hex()


def unseal(cursor: str, salt: str) -> Place:
    try:
        data = bytes.fromhex(cursor)
        plain = _masked(data[_PLACE.size :], tag := data[: _PLACE.size], salt)
        if hmac.compare_digest(tag, _keyed(salt, b"tag", plain)):
            return _PLACE.unpack(plain)
    except ValueError:
        pass
    raise InvalidInput("cursor must be a next_cursor that this token was given")


def _masked(data: bytes, tag: bytes, salt: str) -> bytes:
    return bytes(a ^ b for a, b in zip(data, _keyed(salt, b"mask", tag), strict=True))


def _keyed(salt: str, purpose: bytes, data: bytes) -> bytes:
    return hmac.digest(salt.encode(), purpose + data, "sha256")[: _PLACE.size]
