"""Reads a tool's arguments as models really send them, and says in plain words what is wrong."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import signature
from typing import Any

from pydantic import ValidationError, create_model

from longhold.domain.errors import InvalidInput
from longhold.domain.model.records import RowReader

_LEFT_OUT = ("", "null", "Null", "NULL", "None", "undefined")
_AS_IMPORTED = ("tier", "kind", "importance", "tags", "metadata")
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
        given = {name: self._parsed(name, value) for name, value in sent.items() if self._counts(name, value)}
        try:
            return dict(self._model.model_validate(given))
        except ValidationError as error:
            names = dict.fromkeys(str(each["loc"][0]) for each in error.errors())
            raise InvalidInput("; ".join(self._fault(name, sent.get(name)) for name in names)) from None

    def _counts(self, name: str, value: Any) -> bool:
        """Models send "" or "null" for what they mean to leave out."""
        if isinstance(value, str):
            return name in self._required or value.strip() not in _LEFT_OUT
        return value is not None

    def _parsed(self, name: str, value: Any) -> Any:
        """Lists and objects often come as text."""
        if isinstance(value, str):
            if name in _AS_IMPORTED:
                return RowReader().record({"text": "", name: value})[name]
            if self._shapes[name]["type"] in ("object", "array"):
                with suppress(ValueError, RecursionError):
                    return json.loads(value)
        return value

    def _fault(self, name: str, value: Any) -> str:
        wanted = _described(self._shapes[name])
        if value is None:
            return f"{self._name} needs {name}, {wanted}"
        return f"{name} must be {wanted}, not {json.dumps(value, ensure_ascii=False):.80}"


def _described(shape: Mapping[str, Any]) -> str:
    if "enum" in shape:
        return f"one of {', '.join(shape['enum'])}"
    if shape["type"] == "array":
        return f"a list, with each item {_described(shape['items'])}"
    if "maximum" in shape:
        return f"{_TYPES[shape['type']]} from {shape['minimum']:g} to {shape['maximum']:g}"
    return _TYPES[shape["type"]] + (f" of at least {shape['minimum']:g}" if "minimum" in shape else "")
