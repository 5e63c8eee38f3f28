"""The calls under /v1. Each is a function with its Python name, whose annotations give its JSON."""

import hashlib
from collections.abc import Callable
from typing import Any, cast

from longhold.access import Forbidden
from longhold.domain.errors import InvalidInput, NotFound
from longhold.http import arguments, cursors, limits, replies
from longhold.http.call import Body, Call, Caller, Needs
from longhold.http.strengths import curve

CALLS: list[Call] = []


def call(needs: Needs, body: Body = Body.JSON) -> Callable[[Callable[[Caller, Any], Any]], None]:
    return lambda function: CALLS.append(Call(function, needs, body))


@call(Needs.WRITING)
def remember(caller: Caller, given: arguments.Remember) -> replies.Memory:
    """Stores a memory, in place of any with its id."""
    return replies.memory(caller.once.remember(**_named(given)))


@call(Needs.WRITING)
def remember_many(caller: Caller, given: arguments.RememberMany) -> replies.Ids:
    """Stores several memories. One bad record stops them all."""
    for place, record in enumerate(given["records"]):
        if (own := record.get("namespace")) is not None:
            caller.token.access.to_write(own)
        if caller.key and record.get("id") is None:  # so that a retry is told the ids that were stored
            record["id"] = hashlib.sha256(caller.key + b"%d" % place).hexdigest()[:32]
    return {"ids": caller.once.remember_many(**_named(given))}


@call(Needs.WRITING)
def remember_messages(caller: Caller, given: arguments.RememberMessages) -> replies.Ids:
    """Stores a conversation's turns. Sending it again, whole or grown, stores only the new ones."""
    return {"ids": caller.store.remember_messages(**_named(given))}


@call(Needs.WRITING)
def update(caller: Caller, given: arguments.Update) -> replies.Memory:
    """Changes the given fields. Metadata merges by key, and null clears session, speaker or expires_at."""
    return replies.memory(caller.once.update(**_named(given)))


@call(Needs.WRITING)
def reinforce(caller: Caller, given: arguments.OneMemory) -> replies.Memory:
    """Makes a memory stronger, and slower to fade."""
    return replies.memory(caller.once.reinforce(**_named(given)))


@call(Needs.WRITING)
def forget(caller: Caller, given: arguments.OneMemory) -> replies.Forgotten:
    """Erases a memory and its history for good, and says whether it existed."""
    return {"forgotten": caller.once.forget(**_named(given))}


@call(Needs.WRITING)
def forget_all(caller: Caller, given: arguments.ForgetAll) -> replies.ForgottenCount:
    """Erases every memory of a namespace that matches."""
    return {"forgotten": caller.store.forget_all(**_named(given))}


@call(Needs.READING)
def recall(caller: Caller, given: arguments.Recall) -> replies.Hits:
    """The memories that best answer a query, a vector or both, best first. By default k is 10."""
    return {"hits": replies.hits(caller.store.recall(**_named(given)))}


@call(Needs.READING)
def recall_many(caller: Caller, given: arguments.RecallMany) -> replies.HitsOfEach:
    """A recall for each query or vector."""
    if len(given.get("queries") or given.get("vectors") or ()) * given.get("k", 10) > limits.HITS:
        raise InvalidInput(f"the queries times k are over the limit of {limits.HITS:,} hits")
    return {"hits": list(map(replies.hits, caller.store.recall_many(**_named(given))))}


@call(Needs.READING)
def context(caller: Caller, given: arguments.Context) -> replies.Block:
    """A block of text for a prompt, and the memories in it. It is empty when nothing is relevant."""
    block = caller.store.context(**_named(given))
    return {"text": block.text, "memories": list(map(replies.memory, block.memories))}


@call(Needs.READING)
def similar(caller: Caller, given: arguments.Similar) -> replies.Hits:
    """The memories that a text repeats or may replace. Often there are none."""
    return {"hits": replies.hits(caller.store.similar(**_named(given)))}


@call(Needs.READING)
def get(caller: Caller, given: arguments.Get) -> replies.Memory:
    """One memory, or 404."""
    scope = _named(given)
    if scope.pop("include_hidden", False):
        return replies.memory(caller.store.inspect(**scope).memory)
    if not (found := caller.store.get(**scope)):
        raise NotFound(f"there is no memory {scope['id']!r} in namespace {scope['namespace']!r}")
    return replies.memory(found)


@call(Needs.READING)
def browse(caller: Caller, given: arguments.Browse) -> replies.Page:
    """A page of memories by created_at, of 50 by default. On the last one next_cursor is null."""
    scope, salt = {"limit": 50, **_named(given)}, caller.token.salt
    cursor = scope.pop("cursor", None)
    found, end = caller.store.read_page(
        **scope, after=None if cursor is None else cursors.unseal(cursor, salt)
    )
    return {"memories": list(map(replies.memory, found)), "next_cursor": end and cursors.seal(end, salt)}


@call(Needs.READING)
def count(caller: Caller, given: arguments.Count) -> replies.Counted:
    """How many memories browse would list."""
    return {"count": caller.store.count(**_named(given))}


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
def history(caller: Caller, given: arguments.OneMemory) -> replies.Versions:
    """A memory's versions, oldest first. There are none once it is forgotten."""
    return {"versions": list(map(replies.memory, caller.store.history(**_named(given))))}


@call(Needs.READING)
def inspect(caller: Caller, given: arguments.OneMemory) -> replies.Inspection:
    """A memory, hidden or not, with its strength over time, what it superseded and where it is kept."""
    store, scope = caller.store, _named(given)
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


@call(Needs.READING, Body.DOWNLOAD)
def export_file(caller: Caller, given: arguments.Export) -> None:
    """Streams every version of every memory, as JSON Lines or Parquet."""
    assert caller.file
    caller.store.export_file(caller.file, **_named(given))
    caller.file.flush()


@call(Needs.WRITING, Body.UPLOAD)
def import_file(caller: Caller, given: arguments.Import) -> replies.Imported:
    """Stores the rows of the file that is the body, by default JSON Lines. One bad row stops them all."""
    assert caller.file
    if not caller.token.access.sees_store:
        raise Forbidden("import_file needs a token for all namespaces")
    done = caller.once.import_file(caller.file, **_named(given))
    return cast(replies.Imported, {name: getattr(done, name) for name in replies.Imported.__annotations__})


@call(Needs.READING)
def whoami(caller: Caller, given: arguments.Nothing) -> replies.Rights:
    """The rights of the token that asks."""
    return cast(replies.Rights, caller.token.describe())


@call(Needs.ADMIN)
def create_token(caller: Caller, given: arguments.CreateToken) -> replies.NewToken:
    """Makes a token, which is shown only this once. It is never an admin's."""
    secret, token = caller.tokens.create(**_named(given))
    return cast(replies.NewToken, {"token": secret, **token.describe()})


@call(Needs.ADMIN)
def list_tokens(caller: Caller, given: arguments.Nothing) -> replies.TokenList:
    """Every token's name and rights."""
    return {"tokens": [cast(replies.Rights, token.describe()) for token in caller.tokens.listed()]}


@call(Needs.ADMIN)
def revoke_token(caller: Caller, given: arguments.TokenName) -> replies.Revoked:
    """Ends a token at once, and says whether it existed."""
    return {"revoked": caller.tokens.revoke(given["name"])}


def _named(given: object) -> dict[str, Any]:
    """As keyword arguments. The store checks their values, and `Call.settle` has filled in `namespace`."""
    return cast(dict[str, Any], given)
