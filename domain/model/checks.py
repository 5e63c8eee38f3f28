"""The limits, and the checks that every value passes before it reaches the log or a query."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

from longhold.domain.errors import InvalidInput
from longhold.domain.model.labels import to_json
from longhold.domain.ragged import Array

MAX_TEXT_BYTES = 1 << 20
MAX_METADATA_BYTES = 64 << 10
MAX_NESTING = 32
MAX_NAME_BYTES = 512
MAX_TAGS = 1_000
MAX_LINKS = 1_000  # of the ids in `sources`, or in `supersedes`
MAX_DIMENSIONS = 8_192
MAX_K = 10_000
_JSON_TYPES = frozenset((str, int, float, bool, list, dict, type(None)))


def plain_value(value: Any) -> Any:
    """A subclass of str, int or float as the value that it holds. An enum's own `str()` is its name."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float.__float__(value)
    return int.__int__(value) if isinstance(value, int) and not isinstance(value, bool) else value


def check_string(value: object, name: str, limit: int = MAX_NAME_BYTES) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{name} must be a string, not {type(value).__name__}")
    value = str.__str__(value)  # see `plain_value`
    try:
        too_long = len(value) > limit or (not value.isascii() and len(value.encode()) > limit)
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"{name} is not valid Unicode: a lone surrogate at position {error.start}"
        ) from None
    if too_long:
        raise InvalidInput(f"{name} is over the limit of {limit:,} bytes")
    return value


def check_name(value: object, name: str) -> str:
    """An id, or the name of a namespace, session or speaker. A UUID is its text."""
    return check_string(str(value) if isinstance(value, UUID) else value, name)


def check_id(value: object, name: str = "id") -> str:
    if not (id := check_name(value, name)):
        raise InvalidInput(f"{name} must not be empty")
    return id


def check_ids(value: object, name: str) -> list[str]:
    """One id, several or None, as a list without repeats."""
    if not isinstance(value, list | tuple | set | frozenset):
        if not isinstance(value, str | UUID | None):
            raise InvalidInput(f"{name} must be an id or a list of ids, not {type(value).__name__}")
        return [] if value is None else [check_id(value, name)]
    if len(value) > MAX_LINKS:
        raise InvalidInput(f"{name} is over the limit of {MAX_LINKS:,} ids")
    ids = list(dict.fromkeys(check_id(id, f"an id in {name}") for id in value))
    return sorted(ids) if isinstance(value, set | frozenset) else ids


def check_choice(value: object, name: str, choices: Sequence[str]) -> int:
    if not isinstance(value := plain_value(value), str) or value not in choices:
        raise InvalidInput(f"{name} must be one of {', '.join(choices)}, not {value!r:.80}")
    return choices.index(value)


def check_integer(value: object, name: str, low: int, high: int = sys.maxsize) -> int:
    value = plain_value(value)
    if isinstance(value, bool) or not isinstance(value, int | Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low:,}" if high == sys.maxsize else f"from {low:,} to {high:,}"
        raise InvalidInput(f"{name} must be a whole number {bounds}, not {value!r:.80}")
    return int(value)


def check_number(value: Any, name: str, low: float, high: float) -> float:
    # The bounds may not fit a numpy type.
    value = float(value) if isinstance(value, np.floating) else plain_value(value)
    is_number = isinstance(value, float | Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        raise InvalidInput(f"{name} must be a number from {low:g} to {high:g}, not {value!r:.80}")
    return float(value)


def check_tags(value: object) -> list[str]:
    if not isinstance(value, list | tuple | set | frozenset):
        raise InvalidInput(f"tags must be a list of strings, not {type(value).__name__}")
    if len(value) > MAX_TAGS:
        raise InvalidInput(f"tags are over the limit of {MAX_TAGS:,}")
    tags = [check_string(tag, "a tag") for tag in value]
    return sorted(tags) if isinstance(value, set | frozenset) else tags


def check_metadata(value: object) -> dict[str, Any]:
    if not isinstance(value, dict | Mapping):
        raise InvalidInput(f"metadata must be a dict, not {type(value).__name__}")
    metadata: dict[str, Any] = check_json(value, "metadata")
    return metadata


def check_json(value: object, name: str, as_text: Callable[[object], str | None] = lambda _: None) -> Any:
    """A copy in plain JSON types. `as_text` may spell out a value or a key of another type."""
    # Counting on the way ends the walk early, however large or self-referring the value is.
    room = MAX_METADATA_BYTES

    def plain(item: object, depth: int) -> Any:
        nonlocal room
        if type(item) not in _JSON_TYPES:
            item = as_text(item) or plain_value(item)
        room -= len(item) + 1 if isinstance(item, str) else 1
        if room < 0:
            raise InvalidInput(f"{name} is over the limit of {MAX_METADATA_BYTES:,} bytes")
        if item is None or isinstance(item, str):
            return item
        if isinstance(item, int | float):
            if not abs(item) <= sys.float_info.max:
                raise InvalidInput(f"{name} holds NaN, infinity or a number beyond the range of a float")
            return item
        if isinstance(item, np.number | np.bool_):
            return plain(item.item(), depth)
        if not isinstance(item, dict | list | tuple | Mapping):
            raise InvalidInput(f"{name} holds a {type(item).__name__}, which is not a JSON value")
        if depth == MAX_NESTING:
            raise InvalidInput(f"{name} is nested deeper than the limit of {MAX_NESTING}")
        if isinstance(item, list | tuple):
            return [plain(element, depth + 1) for element in item]
        for key in item:
            if not (isinstance(key, str) or as_text(key)):
                raise InvalidInput(f"{name} keys must be strings, not {key!r:.80}")
        return {plain(key, depth): plain(element, depth + 1) for key, element in item.items()}

    copy = plain(value, 0)
    check_string(to_json(copy), name, MAX_METADATA_BYTES)
    return copy


def check_vector(value: Any, name: str = "vector") -> Array:
    if not hasattr(value, "__len__") or isinstance(value, str | bytes):
        raise InvalidInput(f"{name} must be a list of numbers, not {type(value).__name__}")
    try:
        vector = np.asarray(value[: MAX_DIMENSIONS + 1])
    except TypeError, ValueError, LookupError:
        vector = np.empty((0, 0))
    if vector.ndim != 1 or vector.dtype.kind not in "fiu":
        raise InvalidInput(f"{name} must be a flat list of numbers")
    if not 1 <= len(vector) <= MAX_DIMENSIONS:
        raise InvalidInput(f"{name} must have 1 to {MAX_DIMENSIONS:,} dimensions, not {len(value):,}")
    length = math.sqrt(np.vdot(wide := vector.astype(np.float64), wide))
    # Within these bounds, sums of squares in float32 neither vanish nor overflow.
    if not 1e-15 < length < 1e15:
        if not np.isfinite(vector).all():
            raise InvalidInput(f"{name} holds NaN or infinity")
        if not vector.any():
            raise InvalidInput(f"{name} is all zeros, so it has no direction")
        raise InvalidInput(f"{name} must have a length between 1e-15 and 1e15: scale it")
    return np.ascontiguousarray(vector, "<f4")


def check_dimensions(found: int, expected: int | None, name: str = "vector") -> int:
    if expected is not None and found != expected:
        raise InvalidInput(
            f"{name} has {found} dimensions, and this store's vectors have {expected} "
            "(a new store opened with embedder=None takes any one length)"
        )
    return found
