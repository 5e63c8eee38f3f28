"""The filter language. A filter is parsed once into ranges, which any source of rows can look up."""

import math
import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from longhold.domain.errors import InvalidInput
from longhold.domain.history.events import NEVER
from longhold.domain.model import checks
from longhold.domain.model.labels import KINDS, TIERS
from longhold.domain.model.times import moments_of
from longhold.domain.query.filter_syntax import (
    COMBINING,
    LISTS,
    OPERATORS,
    ORDERINGS,
    STRINGS,
    check_bare_value,
    check_keys,
    check_type,
    has_operators,
    means_unset,
    meant_by,
)
from longhold.domain.query.terms import ELEMENT, STRING, Span, exactly, of_type, term_of
from longhold.domain.ragged import Array

MAX_OPERANDS = 100_000
_CHOICES = {"tier": TIERS, "kind": KINDS}
# The values that mean that a time is set.
_TIMES = {
    "created_at": (-NEVER, NEVER),
    "recorded_at": (-NEVER, NEVER),
    "expires_at": (-NEVER, NEVER - 1),
    "reinforced_at": (1, NEVER),
}
COLUMNS = (*_CHOICES, *_TIMES, "importance", "version", "reinforcements")


class Between(NamedTuple):
    """A column of the head lies within one of these bounds, both included."""

    column: str
    bounds: list[tuple[float, float]]

    def test(self, values: Array) -> Array:
        found: Array = values != values
        for low, high in self.bounds:
            found |= (values >= low) & (values <= high)
        return found


class Terms(NamedTuple):
    """The field has a term within one of these spans, with the needle in it."""

    field: str
    spans: list[Span]
    needle: bytes = b""

    def test(self, term: bytes) -> bool:
        return any(low <= term < high for low, high in self.spans) and term.find(self.needle, 1) >= 0


class Combined(NamedTuple):
    """Filters joined by a logical operator."""

    operator: str  # "$and", "$or", or "$not" of one part
    parts: list[Filter]


Filter = Between | Terms | Combined
_NOTHING = Combined("$or", [])


class RowSource(Protocol):
    """The rows that a filter is tested on. It answers each condition with a mask: booleans, or bits."""

    def none(self) -> Array: ...
    def between(self, condition: Between) -> Array: ...
    def terms(self, condition: Terms) -> Array: ...


def matching(filter: Filter, rows: RowSource) -> Array:
    if isinstance(filter, Between):
        return rows.between(filter)
    if isinstance(filter, Terms):
        return rows.terms(filter)
    masks = (matching(part, rows) for part in filter.parts)
    if filter.operator == "$and":
        return reduce(operator.and_, masks, ~rows.none())
    either: Array = reduce(operator.or_, masks, rows.none())
    return ~either if filter.operator == "$not" else either


def may_match(filter: Filter, earliest: int, latest: int) -> bool:
    """False only if no memory created within these times can match."""
    if isinstance(filter, Between) and filter.column == "created_at":
        return any(low <= latest and high >= earliest for low, high in filter.bounds)
    if isinstance(filter, Combined) and filter.operator != "$not":
        return (all if filter.operator == "$and" else any)(
            may_match(p, earliest, latest) for p in filter.parts
        )
    return True


def parse_filter(where: object) -> Filter | None:
    return None if where is None else _Parser().filter(where, 1)


class _Parser:
    """Parses one filter, and counts its size against the limits."""

    def __init__(self) -> None:
        self._operands = 0

    def filter(self, where: object, depth: int) -> Filter:
        self._spend(1, depth)
        if not isinstance(where, Mapping):
            raise InvalidInput(f"a filter must be a dict, not {type(where).__name__}")
        return _all([self._clause(name, operand, depth) for name, operand in where.items()])

    def _clause(self, name: object, operand: object, depth: int) -> Filter:
        field = checks.check_string(name, "a filter's field", checks.MAX_METADATA_BYTES)
        if field == "$not":
            return _not(self.filter(operand, depth + 1))
        if field in COMBINING:
            return Combined(field, [self.filter(part, depth + 1) for part in self._list(operand, field)])
        if (meant := meant_by(field)) in COMBINING:
            raise InvalidInput(f'{field!r:.80} in a filter is an operator without its $: write "{meant}"')
        if field.startswith("$"):
            raise InvalidInput(f"unknown operator {field!r:.80}: filters combine with $and, $or and $not")
        if field not in (*COLUMNS, *STRINGS, *LISTS) and not field.startswith("metadata."):
            raise InvalidInput(
                f"unknown field {field!r:.80} in a filter: "
                f"the fields are {', '.join((*STRINGS, *LISTS, *COLUMNS))} and metadata.<key>"
            )
        return self._conditions(field, operand, depth)

    def _conditions(self, field: str, operand: Any, depth: int) -> Filter:
        self._spend(1, depth)
        if not has_operators(operand):
            check_bare_value(field, operand)
            return _one_of(field, [operand])
        check_keys(field, operand)
        return _all(
            [self._condition(field, checks.plain_value(name), it, depth) for name, it in operand.items()]
        )

    def _condition(self, field: str, name: str, operand: object, depth: int) -> Filter:
        if name in ("$eq", "$ne", "$in", "$nin"):
            equal = _one_of(field, self._list(operand, name) if name.endswith("in") else [operand])
            return equal if name in ("$eq", "$in") else _not(equal)
        if name in ORDERINGS:
            return _ordered(field, name, operand)
        if name == "$exists":
            if not isinstance(operand, bool):
                raise InvalidInput(f"$exists takes true or false, not {operand!r:.80}")
            return _exists(field) if operand else _not(_exists(field))
        if name == "$contains":
            return _contains(field, operand)
        if name == "$not":
            return _not(self._conditions(field, operand, depth + 1))
        raise InvalidInput(f"unknown operator {name!r:.80}: a field takes {', '.join(OPERATORS)}")

    def _list(self, operand: object, name: str) -> list[Any]:
        if not isinstance(operand, list | tuple | set | frozenset):
            raise InvalidInput(f"{name} takes a list, not {type(operand).__name__}")
        self._spend(len(operand), 0)
        return list(operand)

    def _spend(self, operands: int, depth: int) -> None:
        self._operands += operands
        if depth > checks.MAX_NESTING:
            raise InvalidInput(f"the filter is nested deeper than the limit of {checks.MAX_NESTING}")
        if self._operands > MAX_OPERANDS:
            raise InvalidInput(f"the filter is over the limit of {MAX_OPERANDS:,} conditions and values")


def _all(parts: list[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else Combined("$and", parts)


def _not(filter: Filter) -> Filter:
    return Combined("$not", [filter])


def _one_of(field: str, values: list[Any]) -> Filter:
    present = [value for value in values if not means_unset(field, value)]
    equal: Filter
    if field in COLUMNS:
        equal = Between(field, [_column_range(field, value) for value in present])
    else:
        equal = Terms(field, [exactly(_term(field, "$eq", value)) for value in present])
    return equal if len(present) == len(values) else Combined("$or", [equal, _not(_exists(field))])


def _ordered(field: str, name: str, operand: object) -> Filter:
    if field in _CHOICES or field in LISTS:
        raise InvalidInput(f"{field} has no order, so it takes no {name}")
    above, strict = name.startswith("$g"), not name.endswith("e")
    if field in COLUMNS:
        least, most = _column_range(field, operand)
        value = most if above == strict else least
        low, high = _TIMES.get(field, (-math.inf, math.inf))
        if strict and field in _TIMES:
            value += 1 if above else -1
        elif strict:
            value = math.nextafter(value, high if above else low)
        return Between(field, [(max(value, low), high) if above else (low, value)])
    term = _term(field, name, operand)
    if term[:1] not in b"ds":
        raise InvalidInput(f"{name} on {field:.80} takes a number or a string, not {operand!r:.80}")
    (first, end), (itself, after) = of_type(term), exactly(term)
    return Terms(
        field, [(after if strict else itself, end) if above else (first, itself if strict else after)]
    )


def _exists(field: str) -> Filter:
    if field in COLUMNS:
        return Between(field, [_TIMES.get(field, (-math.inf, math.inf))])
    return Terms(field, [(b"", b"\xff")])


def _contains(field: str, operand: object) -> Filter:
    """An element of a list, or a part of a string."""
    if field in COLUMNS:
        raise InvalidInput(f"{field} takes no $contains, which is for strings and lists")
    term = _term(field, "$contains", operand)
    element = _NOTHING if field in STRINGS else Terms(field, [exactly(ELEMENT + term)])
    if term[:1] != STRING or field in LISTS:
        return element
    return Combined("$or", [element, Terms(field, [of_type(STRING)], term[1:])])


def _term(field: str, operator: str, operand: object) -> bytes:
    check_type(field, operator, operand)
    name = f"the filter's value for {field:.80}"
    if isinstance(operand, UUID) and field in STRINGS:
        operand = str(operand)
    if isinstance(operand, str):
        return term_of(checks.check_string(operand, name, checks.MAX_TEXT_BYTES))
    return term_of(checks.check_json(operand, name))


def _column_range(field: str, operand: object) -> tuple[float, float]:
    """The least and the greatest stored value that equal the operand."""
    if field in _TIMES:
        return moments_of(operand, field)
    if field in _CHOICES:
        return (checks.check_choice(operand, field, _CHOICES[field]),) * 2
    return (checks.check_number(operand, field, -1e300, 1e300),) * 2
