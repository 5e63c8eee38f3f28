"""The log's frames. Each is one append: a header, then a batch of events in msgpack."""

import struct
from collections.abc import Iterator
from mmap import mmap
from typing import Literal, NamedTuple

import msgpack
from xxhash import xxh3_64_intdigest as checksum

from longhold.domain.errors import check_format
from longhold.domain.history.events import Events

FORMAT = 2
_MAGIC = b"LHLG"
_FIELDS = struct.Struct("<4sIQQ")  # magic, format, length of the body, checksum of the body
_HEADER_SIZE = _FIELDS.size + 8  # and a checksum of those fields


class Frame(NamedTuple):
    """Where one append lies in its segment."""

    start: int
    end: int


def pack_frame(events: Events, salt: int) -> bytes:
    """The segment's salt keeps a frame inside a user's text from passing for one of ours."""
    body: bytes = msgpack.packb(events.to_buffers())
    fields = _FIELDS.pack(_MAGIC, FORMAT, len(body), checksum(body))
    return fields + checksum(fields, salt).to_bytes(8, "little") + body


def unpack_frame(data: bytes | mmap, frame: Frame) -> Events:
    return Events.from_buffers(msgpack.unpackb(data[frame.start : frame.end]))


def scan_frames(data: bytes | mmap, salt: int) -> Iterator[Frame | Literal["torn", "damaged"]]:
    """Every sound frame, and a word for each stretch that is not one. Only the end can be torn."""
    at = 0
    while at < len(data):
        fields, start = data[at : at + _FIELDS.size], at + _HEADER_SIZE
        if start > len(data):
            yield "torn"
            return
        if checksum(fields, salt).to_bytes(8, "little") != data[at + _FIELDS.size : start]:
            yield "damaged"
            if (at := data.find(_MAGIC, at + 1)) < 0:
                return
            continue
        _, format, length, expected = _FIELDS.unpack(fields)
        check_format("the log", format, FORMAT)
        at = start + length
        if at > len(data):
            yield "torn"
        else:
            yield Frame(start, at) if checksum(data[start:at]) == expected else "damaged"
