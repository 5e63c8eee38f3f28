"""The OpenAPI document, made from the calls' annotations."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from longhold.http import limits
from longhold.http.answering import DOWNLOADS
from longhold.http.calls import replies
from longhold.http.calls.call import Body, Call, Needs
from longhold.http.errors import JSON

Schema = dict[str, Any]
_FILE = {"schema": {"type": "string", "format": "binary"}}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any text of your choice. A write that is sent again with it takes effect once.",
    "schema": {"type": "string", "minLength": 1, "maxLength": limits.KEY_BYTES},
}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def document(calls: Sequence[Call]) -> Schema:
    shapes: dict[Any, TypeAdapter[Any]] = {
        shape: TypeAdapter(shape) for shape in (replies.Failure, replies.Health)
    }
    for call in calls:
        shapes |= {call: call.arguments.adapter, call.reply: TypeAdapter(call.reply)}
    found, definitions = TypeAdapter.json_schemas(
        [(key, "validation", adapter) for key, adapter in shapes.items()],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Untitled,
    )
    contents = {key: {JSON: {"schema": schema}} for (key, _), schema in found.items()}
    paths = {f"/v1/{call.name}": {"post": _operation(call, contents)} for call in calls}
    health = _described(
        "health", "Whether the store answers: 200 or 503.", contents[replies.Health], contents
    )
    health["responses"]["503"] = health["responses"]["200"] | {"description": "It does not."}
    about = "Figures for Prometheus. The token must be for all namespaces."
    paths["/health"] = {"get": health | {"security": []}}
    paths["/metrics"] = {"get": _described("metrics", about, {"text/plain": {}}, contents)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Longhold", "version": version("longhold")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": definitions["$defs"],
        },
    }


def _operation(call: Call, contents: dict[Any, Schema]) -> Schema:
    reply = dict.fromkeys(DOWNLOADS.values(), _FILE) if call.body is Body.DOWNLOAD else contents[call.reply]
    parameters: list[Schema] = [_KEY] if call.needs is Needs.WRITING else []
    body = contents[call]
    if call.body is Body.UPLOAD:
        own = call.arguments.adapter.json_schema(schema_generator=_Untitled)["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in own.items()]
        body = {"application/octet-stream": _FILE}
    return _described(call.name, call.about, reply, contents) | {
        "tags": [call.needs.name.lower()],
        "parameters": parameters,
        "requestBody": {"required": True, "content": body},
    }


def _described(name: str, about: str | None, reply: Schema, contents: dict[Any, Schema]) -> Schema:
    failure = {"description": "It failed, and says why.", "content": contents[replies.Failure]}
    responses = {"200": {"description": "It worked.", "content": reply}, "default": failure}
    return {"operationId": name, "description": about, "responses": responses}
