"""JSON values as byte strings that sort like the values, so that every comparison is a range of bytes.

The first byte is the type, which keeps a comparison from crossing types.
"""

import struct
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from longhold.domain.model.labels import Labels

NUMBER, STRING, ELEMENT = b"d", b"s", b"e"
Span = tuple[bytes, bytes]  # from the first, up to but not including the second


def term_of(value: Any) -> bytes:
    if isinstance(value, str):
        return STRING + value.encode()
    if value is None:
        return b"n"
    if isinstance(value, bool):
        return b"t" if value else b"f"
    if isinstance(value, int | float):
        return NUMBER + _sortable(value)
    if isinstance(value, list):
        return b"l" + _digest(map(term_of, value))
    return b"o" + _digest(term_of(part) for key in sorted(value) for part in (key, value[key]))


def exactly(term: bytes) -> Span:
    return term, term + b"\0"


def of_type(term: bytes) -> Span:
    return term[:1], bytes([term[0] + 1])


def field_terms(labels: Labels) -> Iterator[tuple[str, bytes]]:
    """Every (field, term) under which a filter can find a memory."""
    yield "namespace", term_of(labels.namespace)
    yield "id", term_of(labels.id)
    if labels.session is not None:
        yield "session", term_of(labels.session)
    if labels.speaker is not None:
        yield "speaker", term_of(labels.speaker)
    if labels.tags:
        yield from _value_terms("tags", labels.tags)
    if labels.sources:
        yield from _value_terms("sources", labels.sources)
    for key, value in labels.metadata.items():
        yield from _value_terms(f"metadata.{key}", value)


def _value_terms(field: str, value: Any) -> Iterator[tuple[str, bytes]]:
    yield field, term_of(value)
    if isinstance(value, list):
        for element in value:
            yield field, ELEMENT + term_of(element)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _value_terms(f"{field}.{key}", inner)


def _sortable(number: float) -> bytes:
    """The nearest float, then what a large integer differs from it by, and so on down to zero."""
    if not number:
        return b"\x80"
    nearest = float(number)
    bits = int.from_bytes(struct.pack(">d", nearest))
    ordered = b"\x81" + bits.to_bytes(8) if nearest > 0 else b"\x7f" + (bits ^ (1 << 64) - 1).to_bytes(8)
    return ordered + _sortable(number - int(nearest) if isinstance(number, int) else 0)


def _digest(terms: Iterator[bytes]) -> bytes:
    return blake2b(b"".join(len(term).to_bytes(4) + term for term in terms), digest_size=16).digest()
