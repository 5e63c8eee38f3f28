"""The files of other memory stores: mem0, the MCP reference server and mcp-memory-service."""

from collections.abc import Iterator
from typing import Any

from longhold.adapters.transfer.readers.entries import Entry, LeftOut, filled, lasting_id, time_of
from longhold.domain.model.records import RowReader

_CELLS = RowReader()  # which takes a number for a name, and tags as one text
_MEM0_IN_JAVASCRIPT = {
    "userId": "user_id",
    "agentId": "agent_id",
    "appId": "app_id",
    "runId": "run_id",
    "actorId": "actor_id",
    "createdAt": "created_at",
    "updatedAt": "updated_at",
    "expirationDate": "expiration_date",
    "structuredAttributes": "structured_attributes",
}
_MEM0_MARKS = {"user_id", "userId", "agent_id", "run_id", "app_id", "hash", "categories"}
_MEM0_FIELDS = {
    "id",
    "memory",
    "user_id",
    "run_id",
    "categories",
    "created_at",
    "expiration_date",
    "metadata",
}
_MEM0_DERIVED = {"hash", "score", "structured_attributes", "source_payload"}  # from the others, or a search
_SERVICE_FIELDS = {"content", "tags", "created_at", "metadata"}
_SERVICE_DERIVED = {"content_hash", "embedding", "created_at_iso", "updated_at_iso"}


def fits_mem0(item: dict[str, Any]) -> bool:
    return "memory" in item and not _MEM0_MARKS.isdisjoint(item)


def read_mem0(item: dict[str, Any]) -> Iterator[Entry]:
    if "memory" not in item and "relationship" in item:
        yield LeftOut("relations of mem0's graph, which name no user")
        return
    item = {_MEM0_IN_JAVASCRIPT.get(key, key): value for key, value in item.items()}
    text = item["memory"] or ""
    record = {
        "id": item.get("id") or lasting_id(text, item.get("created_at")),
        "text": text,
        "kind": "semantic",
        "namespace": item.get("user_id") or None,
        "session": item.get("run_id") or None,
        "speaker": item.get("actor_id") or None,
        "tags": item.get("categories"),
        "created_at": time_of(item.get("created_at")),
        "expires_at": time_of(item.get("expiration_date")),
        "metadata": _metadata(item, _MEM0_FIELDS | _MEM0_DERIVED),
    }
    yield _CELLS.record(record)


def fits_graph(item: dict[str, Any]) -> bool:
    return item.keys() >= {"name", "entityType"} or item.keys() >= {"from", "to", "relationType"}


def read_graph(item: dict[str, Any]) -> Iterator[Entry]:
    if "relationType" in item:
        source, relation, target = item["from"], item["relationType"], item["to"]
        text = f"{source} {relation.replace('_', ' ')} {target}"
        metadata = {"entity": source, "relation": relation, "target": target}
        yield {
            "id": lasting_id(source, relation, target),
            "text": text,
            "kind": "semantic",
            "metadata": metadata,
        }
        return
    name, observations = item["name"], item.get("observations") or []
    metadata = filled({"entity": name, "entity_type": item.get("entityType")})
    yield LeftOut("entities without observations", int(not observations))
    for each in observations if isinstance(observations, list) else [observations]:
        said = (each.get("content") or each.get("text") if isinstance(each, dict) else each) or ""
        text = f"{name}: {said}" if str(said).strip() else ""
        yield {"id": lasting_id(name, said), "text": text, "kind": "semantic", "metadata": metadata}


def fits_memory_service(item: dict[str, Any]) -> bool:
    return "content" in item and "content_hash" in item


def read_memory_service(item: dict[str, Any]) -> Iterator[Entry]:
    record = {
        "id": lasting_id(item["content"], item.get("store") or "default"),
        "text": item["content"] or "",
        "tags": item.get("tags"),
        "created_at": time_of(item.get("created_at") or item.get("created_at_iso")),
        "metadata": _metadata(item, _SERVICE_FIELDS | _SERVICE_DERIVED),
    }
    yield _CELLS.record(record)


def _metadata(item: dict[str, Any], used: set[str]) -> dict[str, Any]:
    """The item's own metadata, and its other keys."""
    own = item.get("metadata") or {}
    return filled(item, but=used) | (own if isinstance(own, dict) else {"metadata": own})
