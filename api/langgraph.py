"""A store as LangGraph's `BaseStore`. It needs the `langgraph` extra."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any
from uuid import UUID

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from longhold import cancelling
from longhold.aio import in_thread
from longhold.domain.errors import InvalidInput, NotFound, VersionMismatch
from longhold.domain.model import checks
from longhold.domain.model.memory import Memory
from longhold.domain.query.filter_syntax import check_keys, has_operators
from longhold.domain.ranking.matching import POOL
from longhold.store import Store

_ROOT = "langgraph"  # LangGraph keeps this label from its users, and no label has a dot
_UNINDEXED = "-"  # a memory needs some text
_LEAST_REFRESH = 0.01  # of the TTL: every refresh is a new version, so not every read makes one
_MAX_TTL_MINUTES = 1e9
_STRETCH = 4  # each recall for a later page is this many times as large as the last
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff]")


def _with_plain_key(method: Any) -> Any:
    def call(self: BaseStore, namespace: tuple[str, ...], key: Any, *more: Any, **options: Any) -> Any:
        return method(self, namespace, checks.plain_value(key), *more, **options)

    async def awaited(*arguments: Any, **options: Any) -> Any:
        return await call(*arguments, **options)

    return wraps(method)(awaited if iscoroutinefunction(method) else call)


class LongholdStore(BaseStore):
    """`fields` are the paths in a value that a query searches: by default, the whole value."""

    supports_ttl = True

    def __init__(self, store: Store, *, fields: Iterable[str] = ("$",), ttl: TTLConfig | None = None) -> None:
        self.store, self.ttl_config = store, ttl
        self._fields = [fields] if isinstance(fields, str) else list(fields)

    # These calls of `BaseStore` pass their key through `str`, which gives the name of an enum's member.
    get, put, delete = map(_with_plain_key, (BaseStore.get, BaseStore.put, BaseStore.delete))
    aget, aput, adelete = map(_with_plain_key, (BaseStore.aget, BaseStore.aput, BaseStore.adelete))

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads come before writes, and an item's last write wins."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results = [self._read(op) for op in ops]
        puts = {(tuple(op.namespace), op.key): op for op in ops if isinstance(op, PutOp)}.values()
        if records := [self._record(op, op.value) for op in puts if op.value is not None]:
            self.store.remember_many(records)
        for op in puts:
            if op.value is None:
                with cancelling.batch():
                    self.store.forget(op.key, namespace=_name(op.namespace))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            memory = self.store.get(op.key, namespace=_name(op.namespace))
            return Item(**self._item(memory, op.refresh_ttl)) if memory else None
        if isinstance(op, SearchOp):
            return [
                SearchItem(**self._item(each, op.refresh_ttl), score=score)
                for each, score in self._search(op)
            ]
        if isinstance(op, ListNamespacesOp):
            found = (
                path for path in self._paths() if all(_fits(path, it) for it in op.match_conditions or ())
            )
            return sorted({path[: op.max_depth] for path in found})[op.offset : op.offset + op.limit]
        if isinstance(op, PutOp):
            return None
        raise InvalidInput(f"unknown operation {type(op).__name__}")

    def _record(self, op: PutOp, value: Mapping[str, Any]) -> dict[str, Any]:
        value = checks.check_json(value, "the value", _as_text)
        paths = self._fields if op.index is None else op.index or ()
        text = "\n".join(_unescaped(it) for path in paths for it in get_text_at_path(value, path)).strip()
        namespace, now = _name(op.namespace), datetime.now(UTC)
        ttl = None if op.ttl is None else checks.check_number(op.ttl, "ttl", 0, _MAX_TTL_MINUTES)
        earlier = self.store.get(op.key, namespace=namespace)
        return {
            "id": op.key,
            "namespace": namespace,
            "text": text or _UNINDEXED,
            "metadata": {"value": value, "indexed": bool(text), "ttl": ttl, "updated_at": now.isoformat()},
            "created_at": earlier.created_at if earlier else now,
            "expires_at": None if ttl is None else now + timedelta(minutes=ttl),
        }

    def _search(self, op: SearchOp) -> list[tuple[Memory, float | None]]:
        prefix = tuple(op.namespace_prefix)
        names = [_name(path) for path in self._paths() if path[: len(prefix)] == prefix]
        where = _conditions("metadata.value", op.filter or {})
        end = checks.check_integer(op.offset, "offset", 0) + checks.check_integer(op.limit, "limit", 0)
        found: list[tuple[Memory, float | None]] = []
        if not (names and op.limit):
            return found
        if op.query and op.query.strip():
            indexed = {"$and": where, "metadata.indexed": True}
            found += self._ranked(op.query, names, indexed, min(end, checks.MAX_K))
            where.append({"metadata.indexed": False})  # they follow, without a score
        if len(found) < end:
            rest = self.store.browse({"$and": where}, namespace=names, limit=end - len(found))
            found += [(memory, None) for memory in rest]
        return found[op.offset :]

    def _ranked(self, query: str, names: list[str], where: Any, end: int) -> list[tuple[Memory, float]]:
        """The first `end` of one order that does not depend on `end`, so that pages fit together.

        Past `POOL`, a recall's order depends on its `k`. So recalls of fixed sizes each add a stretch.
        """
        ranked: dict[tuple[str, str], tuple[Memory, float]] = {}
        k, score = min(end, POOL), float("inf")
        while True:
            hits = self.store.recall(query, namespace=names, where=where, k=k)
            for hit in hits:
                if len(ranked) < k and (key := (hit.memory.namespace, hit.memory.id)) not in ranked:
                    score = min(score, hit.score)
                    ranked[key] = hit.memory, score
            if len(hits) < k or end <= k:
                return list(ranked.values())[:end]
            k = min(k * _STRETCH, checks.MAX_K)

    def _paths(self) -> list[tuple[str, ...]]:
        split = (name.split(".") for name in self.store.namespaces(include_hidden=False))
        return [tuple(path) for root, *path in split if root == _ROOT and path]

    def _item(self, memory: Memory, refresh: bool) -> dict[str, Any]:
        if refresh and memory.expires_at and (minutes := memory.metadata.get("ttl")):
            ttl = timedelta(minutes=minutes)
            if (until := datetime.now(UTC) + ttl) - memory.expires_at > ttl * _LEAST_REFRESH:
                with suppress(NotFound, VersionMismatch):  # another call has got to it first
                    self.store.update(
                        memory.id, namespace=memory.namespace, if_version=memory.version, expires_at=until
                    )
        return {
            "namespace": tuple(memory.namespace.split(".")[1:]),
            "key": memory.id,
            "value": memory.metadata.get("value", {"text": memory.text}),  # one that no graph wrote
            "created_at": memory.created_at,
            "updated_at": memory.metadata.get("updated_at", memory.recorded_at),
        }


def _unescaped(text: str) -> str:
    """LangGraph gives a dict or a list as JSON, whose escapes would be read as part of the next word."""
    if "\\" in text and text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # a string that only starts like JSON
            json.loads(text)
            return _UNPRINTABLE.sub(" ", _JSON_STRING.sub(lambda it: f'"{json.loads(it[0])}"', text))
    return text


def _name(path: Iterable[str]) -> str:
    return ".".join((_ROOT, *path))


def _fits(path: tuple[str, ...], condition: MatchCondition) -> bool:
    wanted = condition.path
    part = path[: len(wanted)] if condition.match_type == "prefix" else path[len(path) - len(wanted) :]
    return len(path) >= len(wanted) and all(a in ("*", b) for a, b in zip(wanted, part, strict=True))


def _as_text(value: object) -> str | None:
    """JSON has no UUIDs and no times."""
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, UUID) else None


def _conditions(field: str, wanted: Mapping[Any, Any]) -> list[dict[str, Any]]:
    return [
        _condition(f"{field}.{_as_text(key) or checks.plain_value(key)}", each)
        for key, each in wanted.items()
    ]


def _condition(field: str, wanted: Any) -> dict[str, Any]:
    """In LangGraph's filters a dict matches by the keys that it has, and a missing key equals None."""
    if not isinstance(wanted, Mapping):
        return _operation(field, "$eq", wanted)
    check_keys(field.removeprefix("metadata.value."), wanted)
    if has_operators(wanted):
        return {"$and": [_operation(field, *each) for each in wanted.items()]}
    return {field: {"$exists": True, "$ne": None}, "$and": _conditions(field, wanted)}


def _operation(field: str, operator: str, operand: Any) -> dict[str, Any]:
    if operand is None and operator in ("$eq", "$ne"):
        is_none = {"$or": [{field: None}, {field: {"$exists": False}}]}
        return is_none if operator == "$eq" else {"$not": is_none}
    name = "a value in the filter"
    if operator in ("$in", "$nin") and isinstance(operand, list | tuple | set | frozenset):
        return {field: {operator: [checks.check_json(each, name, _as_text) for each in operand]}}
    return {field: {operator: checks.check_json(operand, name, _as_text)}}
