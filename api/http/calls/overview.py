"""The calls that say what a store holds, and how it is doing."""

from typing import cast

from longhold.http.calls import arguments, replies
from longhold.http.calls.call import Caller, Needs, call, named
from longhold.http.calls.strengths import curve


@call(Needs.READING)
def namespaces(caller: Caller, given: arguments.ListNamespaces) -> replies.NamespacePage:
    """A page of the namespaces that this token may use, of 100 by default, by name."""
    store, limit, after = caller.store, given.get("limit", 100), given.get("cursor")
    names = caller.token.namespaces or store.namespaces(include_hidden=given.get("include_hidden", True))
    names = sorted(
        name for name in names if name.startswith(given.get("prefix", "")) and (not after or name > after[1:])
    )
    counted = [
        replies.Namespace(
            name=name,
            count=store.count(namespace=name),
            total=store.count(namespace=name, include_hidden=True),
        )
        for name in names[:limit]
    ]
    return {"namespaces": counted, "next_cursor": f">{names[limit - 1]}" if len(names) > limit else None}


@call(Needs.READING)
def inspect(caller: Caller, given: arguments.OneMemory) -> replies.Inspection:
    """A memory, hidden or not, with its strength over time, what it superseded and where it is kept."""
    store, scope = caller.store, named(given)
    found = store.inspect(**scope)
    return {
        "memory": replies.memory(found.memory),
        "strength": found.strength,
        "strengths": curve(store.history(**scope) or [found.memory], store.fading),
        "supersedes": list(map(replies.memory, store.predecessors(**scope))),
        "backends": found.versions,
        "address": cast(replies.Address, found.address._asdict()) if caller.token.access.sees_store else None,
    }


@call(Needs.READING)
def status(caller: Caller, given: arguments.Nothing) -> replies.StoreStatus:
    """How the store is doing. It is healthy if every backend is."""
    now = caller.store.status()
    healthy = all(each.healthy for each in now.backends.values())
    return {
        "healthy": healthy,
        "embedder": now.embedder,
        "store": now if caller.token.access.sees_store else None,
    }
