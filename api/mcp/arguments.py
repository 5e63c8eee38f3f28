"""Reads a tool's arguments as models really send them, and says in plain words what is wrong."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import signature
from typing import Any

from pydantic import ValidationError, create_model

from longhold.domain.errors import InvalidInput
from longhold.domain.model.records import RowReader

_LEFT_OUT = ("", "null", "none", "undefined")
_AS_IMPORTED = ("tier", "kind", "importance", "metadata")
_TYPES = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a JSON object",
}


class Arguments:
    """The parameters of one tool, taken from its signature."""

    def __init__(self, tool: Callable[..., Any]) -> None:
        self._name = tool.__name__
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in signature(tool).parameters.items()
            if name != "self"
        }
        self._model = create_model(f"{self._name}Arguments", **fields)
        self.schema = self._model.model_json_schema()
        self._shapes = {name: its.get("anyOf", [its])[0] for name, its in self.schema["properties"].items()}
        self._required = self.schema.get("required", ())

    def read(self, sent: Mapping[str, Any]) -> dict[str, Any]:
        # If an unknown one were dropped, a misnamed filter would match everything.
        if unknown := sent.keys() - self._shapes.keys():
            raise InvalidInput(
                f"{self._name} has no argument {min(unknown)!r:.80}: it takes {', '.join(self._shapes)}"
            )
        parsed = {name: self._parsed(name, value) for name, value in sent.items()}
        given = {name: value for name, value in parsed.items() if value is not None}
        try:
            return dict(self._model.model_validate(given))
        except ValidationError as error:
            names = dict.fromkeys(str(each["loc"][0]) for each in error.errors())
            raise InvalidInput("; ".join(self._fault(name, sent.get(name)) for name in names)) from None

    def _parsed(self, name: str, value: Any) -> Any:
        """None for an argument that is left out. Lists and objects often come as text."""
        kind = self._shapes[name]["type"]
        if _is_nothing(value) and name not in self._required:
            return None
        if isinstance(value, bool) and kind != "boolean":  # pydantic would take it for 0 or 1
            raise InvalidInput(self._fault(name, value))
        if name == "supersedes" and isinstance(value, str) and not value.lstrip().startswith("["):
            return value  # one id, which may hold a comma
        if name == "messages":
            kind = "object"  # its text is JSON, and no list of words
        if kind == "array":
            return self._items(name, value)
        if isinstance(value, str):
            if name in _AS_IMPORTED:
                return _as_imported(name, value)
            if kind == "object":
                with suppress(ValueError, RecursionError):
                    return json.loads(value)
        return value

    def _items(self, name: str, value: Any) -> Any:
        """A list without its placeholders. Only `[]` itself is an empty list."""
        if isinstance(value, str):
            try:
                value = _as_imported("tags", value) or ([] if "[" in value else None)
            except InvalidInput:
                raise InvalidInput(self._fault(name, value)) from None
        if isinstance(value, list) and value:
            return [item for item in value if not _is_nothing(item)] or None
        return value

    def _fault(self, name: str, value: Any) -> str:
        wanted = _described(self._shapes[name])
        if value is None:
            return f"{self._name} needs {name}, {wanted}"
        return f"{name} must be {wanted}, not {json.dumps(value, ensure_ascii=False):.80}"


def _is_nothing(value: Any) -> bool:
    """Models send "" or "null" for what they mean to leave out."""
    return value is None or (isinstance(value, str) and value.strip().lower() in _LEFT_OUT)


def _as_imported(field: str, text: str) -> Any:
    return RowReader().record({"text": "", field: text})[field]


def _described(shape: Mapping[str, Any]) -> str:
    if "enum" in shape:
        return f"one of {', '.join(shape['enum'])}"
    if shape["type"] == "array":
        most = f" of at most {shape['maxItems']:,}" if "maxItems" in shape else ""
        return f"a list{most}, with each item {_described(shape['items'])}"
    if "maximum" in shape:
        return f"{_TYPES[shape['type']]} from {shape['minimum']:g} to {shape['maximum']:g}"
    return _TYPES[shape["type"]] + (f" of at least {shape['minimum']:g}" if "minimum" in shape else "")
