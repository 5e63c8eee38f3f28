"""The words of the filter language, and the mistakes that are refused because they would match nothing."""

import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks

STRINGS = ("text", "id", "namespace", "session", "speaker")
LISTS = {"tags": "tag", "sources": "id"}  # each with the name of its elements
ORDERINGS = ("$gt", "$gte", "$lt", "$lte")
OPERATORS = ("$eq", "$ne", *ORDERINGS, "$in", "$nin", "$exists", "$contains", "$not")
COMBINING = ("$and", "$or", "$not")
# What people write for an operator, besides its name without the `$`: its sign, or another language's word.
_OTHER_NAMES = {
    "$eq": "= == equal equals equalto",
    "$ne": "!= <> neq notequal notequals",
    "$gt": "> greaterthan",
    "$gte": ">= ge gteq greaterthanorequal",
    "$lt": "< lessthan",
    "$lte": "<= le lteq lessthanorequal",
    "$in": "isin oneof anyof",
    "$nin": "notin",
    "$exists": "isnull notnull",
    "$contains": "like ilike regex regexp startswith beginswith endswith icontains includes",
    '$gte" and "$lte': "between",
}
_MEANT = {name[1:]: name for name in (*OPERATORS, *COMBINING)} | {
    word: name for name, words in _OTHER_NAMES.items() for word in words.split()
}


def has_operators(operand: object) -> bool:
    """Whether a field's operand is a dict of conditions, and not a value."""
    return isinstance(operand, Mapping) and any(isinstance(key, str) and key[:1] == "$" for key in operand)


def meant_by(key: object) -> str | None:
    """The operator that a key without a `$` stands for, if any."""
    return (
        _MEANT.get(re.sub(r"(?<=\w)[ _-](?=\w)", "", key.strip().lower())) if isinstance(key, str) else None
    )


def means_unset(field: str, value: object) -> bool:
    """Some fields store their empty value as absence."""
    if field in LISTS:
        return isinstance(value, list | tuple) and not value
    return value is None and field in ("session", "speaker", "expires_at", "reinforced_at")


def check_keys(field: str, operand: Mapping[Any, Any]) -> None:
    """Refuses a key that was surely meant as an operator."""
    for key in operand:
        if meant := meant_by(key):
            raise InvalidInput(
                f"{checks.plain_value(key)!r} in the filter on {field:.80} is an operator without its $: "
                f'write "{meant}". To compare with such a dict, put it under "$eq"'
            )


def check_bare_value(field: str, operand: object) -> None:
    """A value without an operator must hide no condition: not in its field's name, and not in a dict."""
    path, _, last = field.rpartition(".")
    if last[:1] == "$" and (meant := meant_by(last[1:])):
        raise InvalidInput(
            f"the filter's field {field!r:.80} ends in an operator: "
            f'write {{"{path:.80}": {{"{meant}": ...}}}}. For a key of that name, put its value under "$eq"'
        )
    if isinstance(operand, Mapping):
        check_keys(field, operand)
        for key, inner in checks.check_json(operand, f"the filter's value for {field:.80}").items():
            if has_operators(inner):
                raise InvalidInput(
                    f'the filter on {field:.80} has an operator inside a value: name the field "{field:.80}.'
                    f'{key:.80}". To compare with such a dict, put it under "$eq"'
                )
            check_bare_value(f"{field}.{key}", inner)


def check_type(field: str, operator: str, value: object) -> None:
    """Refuses a value of a type that the field never has."""
    is_list = isinstance(value, list | tuple | set | frozenset)
    if field in STRINGS and not isinstance(value, str | UUID):
        if isinstance(value, Mapping):
            advice = f"a condition on it takes {', '.join(OPERATORS)}"
        elif is_list and operator == "$eq":
            advice = f'for any of several, write {{"{field}": {{"$in": [...]}}}}'
        else:
            advice = "write one string, in quotes"
        raise InvalidInput(f"{field} is a string, so it never matches {value!r:.80}: {advice}")
    if not (element := LISTS.get(field)):
        return
    example = f'{{"{field}": {{"$contains": "the {element}"}}}}'
    if operator == "$contains" and not isinstance(value, str):
        raise InvalidInput(
            f"$contains on {field} takes one {element}, not {value!r:.80}: "
            f'write {example}, and join several with "$and" or "$or"'
        )
    is_strings = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
    if operator == "$eq" and not is_strings:
        raise InvalidInput(f"{field} is a list of strings: find one {element} with {example}")


def upgraded(where: Any) -> Any:
    """A filter that 0.1.0 saved, with what is now refused spelled so that it matches as it did."""
    if isinstance(where, list):
        return list(map(upgraded, where))
    return {name: upgraded(it) if name in COMBINING else _upgraded(name, it) for name, it in where.items()}


def _upgraded(field: str, operand: Any) -> Any:
    if not has_operators(operand):
        try:
            check_bare_value(field, operand)
        except InvalidInput:
            return _upgraded(field, {"$eq": operand})
        return operand if _fits(field, "$eq", operand) else {"$in": []}
    conditions = {}
    for name, value in operand.items():
        if name == "$not":
            conditions[name] = _upgraded(field, value)
        elif name in ("$in", "$nin"):
            conditions[name] = [each for each in value if _fits(field, "$eq", each)]
        elif name == "$exists" or _fits(field, "$eq" if name == "$ne" else name, value):
            conditions[name] = value
        elif name != "$ne":  # which every memory met
            return {"$in": []}
    return conditions or {"$nin": []}


def _fits(field: str, operator: str, value: object) -> bool:
    try:
        check_type(field, operator, value)
    except InvalidInput:
        return operator == "$eq" and means_unset(field, value)
    return True
