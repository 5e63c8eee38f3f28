"""One event as one value, for backends that store rows: a msgpack array of head, labels, text, vectors."""

from collections.abc import Iterable

import msgpack
import numpy as np

from longhold.domain.history.events import HEAD, RAW_HEAD, Events
from longhold.domain.ragged import Ragged


def encode_rows(events: Events) -> list[bytes]:
    heads = events.head.view(RAW_HEAD).tolist()
    return list(map(msgpack.Packer().pack, zip(heads, *(c.values() for c in events.columns), strict=True)))


def decode_rows(rows: Iterable[tuple[int, object]]) -> Events:
    """Takes (number, value) pairs. Leaves out a value that is malformed, or that is another number's."""
    sound = [(number, *parts) for number, value in rows if (parts := _parts(value))]
    if not sound:
        return Events.empty()
    numbers, heads, *columns = zip(*sound, strict=True)
    events = Events(np.frombuffer(b"".join(heads), HEAD), *map(Ragged.of, columns))
    return events.where(events.numbers == np.array(numbers))


def _parts(value: object) -> list[bytes] | None:
    try:
        parts = msgpack.unpackb(value)
    except ValueError, TypeError:
        return None
    if type(parts) is not list or list(map(type, parts)) != [bytes] * 4:
        return None
    return parts if len(parts[0]) == HEAD.itemsize and len(parts[3]) % 4 == 0 else None
