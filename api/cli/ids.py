"""Finds the memory that a typed id means, and says why one does not show."""

import re
from typing import TYPE_CHECKING

from longhold.domain.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from longhold import Store

_SHORTEST = 4
_LISTED = 5
# Only these may be shortened: with ids of your own, `forget note-1` must never take `note-10`.
_GENERATED = re.compile(r"[0-9a-f]{32}(-\d+)?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def full_id(store: Store, typed: str, namespace: str) -> str:
    """The one generated id that begins so, or else the id as it was typed."""
    if len(typed) < _SHORTEST or _GENERATED.fullmatch(typed) or store.history(typed, namespace=namespace):
        return typed
    found = _beginning_with(store, typed, namespace)
    if len(found) > 1 and any(map(_GENERATED.fullmatch, found)):
        raise InvalidInput(f"several ids begin with {typed!r}: {_listed(found)}")
    return found[0] if found and _GENERATED.fullmatch(found[0]) else typed


def missing(store: Store, ids: list[str], namespace: str) -> NotFound:
    message = f"there is no memory {', '.join(map(repr, ids))} in namespace {namespace!r}"
    longer = _beginning_with(store, ids[0], namespace)
    return NotFound(f"{message}. Did you mean {_listed(longer)}?" if longer else message)


def why_hidden(store: Store, id: str, namespace: str) -> NotFound:
    """For an id that `get` does not find."""
    from longhold.hidden import hidden  # it loads numpy, which is slow

    if not (versions := store.history(id, namespace=namespace)):
        return missing(store, [id], namespace)
    return hidden(versions[-1], "`longhold history` shows it")


def _beginning_with(store: Store, typed: str, namespace: str) -> list[str]:
    where = {"id": {"$gt": typed, "$lt": typed + "\U0010ffff"}}
    return [
        each.id for each in store.browse(where, namespace=namespace, limit=_LISTED + 1, include_hidden=True)
    ]


def _listed(ids: list[str]) -> str:
    return ", ".join(map(repr, ids[:_LISTED])) + (", ..." if len(ids) > _LISTED else "")
