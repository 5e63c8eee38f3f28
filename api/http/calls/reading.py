"""The calls that find and read memories."""

from longhold.domain.errors import InvalidInput
from longhold.hidden import hidden
from longhold.http import limits
from longhold.http.calls import arguments, cursors, replies
from longhold.http.calls.call import Body, Caller, Needs, call, named


@call(Needs.READING)
def recall(caller: Caller, given: arguments.Recall) -> replies.Hits:
    """The memories that best answer a query, a vector or both, best first. By default k is 10."""
    return {"hits": replies.hits(caller.store.recall(**named(given)))}


@call(Needs.READING)
def recall_many(caller: Caller, given: arguments.RecallMany) -> replies.HitsOfEach:
    """A recall for each query or vector."""
    if len(given.get("queries") or given.get("vectors") or ()) * given.get("k", 10) > limits.HITS:
        raise InvalidInput(f"the queries times k are over the limit of {limits.HITS:,} hits")
    return {"hits": list(map(replies.hits, caller.store.recall_many(**named(given))))}


@call(Needs.READING)
def context(caller: Caller, given: arguments.Context) -> replies.Block:
    """A block of text for a prompt, and the memories in it. It is empty when nothing is relevant."""
    block = caller.store.context(**named(given))
    return {"text": block.text, "memories": list(map(replies.memory, block.memories))}


@call(Needs.READING)
def similar(caller: Caller, given: arguments.Similar) -> replies.Hits:
    """The memories that a text repeats or may replace. Often there are none."""
    return {"hits": replies.hits(caller.store.similar(**named(given)))}


@call(Needs.READING)
def get(caller: Caller, given: arguments.Get) -> replies.Memory:
    """One memory, or 404. The failure for a superseded one names its successor."""
    scope = named(given)
    shows_hidden = scope.pop("include_hidden", False)
    if not (found := caller.store.get(**scope)):
        found = caller.store.inspect(**scope).memory
        if not shows_hidden:
            raise hidden(found, "include_hidden shows it")
    return replies.memory(found)


@call(Needs.READING)
def browse(caller: Caller, given: arguments.Browse) -> replies.Page:
    """A page of memories by created_at, of 50 by default. On the last one next_cursor is null."""
    scope, salt = {"limit": 50, **named(given)}, caller.token.salt
    cursor = scope.pop("cursor", None)
    found, end = caller.store.read_page(
        **scope, after=None if cursor is None else cursors.unseal(cursor, salt)
    )
    return {"memories": list(map(replies.memory, found)), "next_cursor": end and cursors.seal(end, salt)}


@call(Needs.READING)
def count(caller: Caller, given: arguments.Count) -> replies.Counted:
    """How many memories browse would list."""
    return {"count": caller.store.count(**named(given))}


@call(Needs.READING)
def history(caller: Caller, given: arguments.OneMemory) -> replies.Versions:
    """A memory's versions, oldest first. There are none once it is forgotten."""
    return {"versions": list(map(replies.memory, caller.store.history(**named(given))))}


@call(Needs.READING, Body.DOWNLOAD)
def export_file(caller: Caller, given: arguments.Export) -> None:
    """Streams every version of every memory, as JSON Lines or Parquet."""
    assert caller.file
    caller.store.export_file(caller.file, **named(given))
    caller.file.flush()
