"""Stores a statement once, however often a model sends it."""

import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from longhold import Memory, Store

_KEPT = ("tier", "kind", "importance", "tags", "metadata", "session", "speaker", "created_at", "expires_at")
_TURNS = [threading.Lock() for _ in range(64)]  # models send calls side by side


def remember_once(
    store: Store, namespace: str, text: str, fields: dict[str, Any], supersedes: list[str]
) -> tuple[Memory, bool]:
    """The memory, and whether it was there already. If so it takes the new fields, and is reinforced."""
    # Two people who say "I like tea" say two things.
    where = {"text": text} | ({"speaker": fields["speaker"]} if "speaker" in fields else {})
    with _TURNS[hash((namespace, text)) % len(_TURNS)]:
        if not (old := next(store.browse(where, namespace=namespace, limit=1, newest_first=True), None)):
            return store.remember(text, namespace=namespace, supersedes=supersedes or None, **fields), False
        changes = _changes(old, fields)
        if others := [id for id in supersedes if id != old.id]:
            # Only a write of the whole memory can supersede.
            whole = {name: getattr(old, name) for name in (*_KEPT, "id", "sources")} | changes
            store.remember(text, namespace=namespace, supersedes=others, **whole)
        elif changes:
            store.update(old.id, namespace=namespace, **changes)
        return store.reinforce(old.id, namespace=namespace), True


def _changes(old: Memory, fields: dict[str, Any]) -> dict[str, Any]:
    """It keeps its tags, its metadata and the session that it first came from."""
    merged = fields | {
        "tags": list(dict.fromkeys([*old.tags, *fields.get("tags", ())])),
        "metadata": old.metadata | fields.get("metadata", {}),
        "session": old.session or fields.get("session"),
    }
    return {name: value for name, value in merged.items() if value != getattr(old, name)}
