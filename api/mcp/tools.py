"""The tools. Their docstrings and descriptions are what the model reads."""

from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from longhold.domain.errors import InvalidInput, NotFound
from longhold.mcp.replies import MAX_BYTES, Part, Reply, brief, fitting, page

if TYPE_CHECKING:
    from longhold import Store

_MOST = 50
Id = Annotated[str, Field(description="The memory's id, as another tool gave it.")]
Namespace = Annotated[str | None, Field(description="Whose memories. Leave it out for the usual ones.")]
Tier = Annotated[
    Literal["identity_core", "active_context", "long_term", "archive"] | None,
    Field(
        description="How long it stays prominent: identity_core for ever (who the user is, firm rules), "
        "active_context for hours, long_term (the default) for months, archive for years but faintly."
    ),
]
Kind = Annotated[
    Literal["episodic", "semantic", "procedural"] | None,
    Field(description="An event (the default), a fact, or how to do something."),
]
Importance = Annotated[float | None, Field(ge=0, le=1, description="The default is 0.5.")]
Metadata = Annotated[dict[str, Any] | None, Field(description="Any JSON values, for filters.")]
Expiry = Annotated[str | None, Field(description="When it stops being true, in ISO 8601. UTC by default.")]
Where = Annotated[
    dict[str, Any] | None,
    Field(
        description='A filter, such as {"tags": {"$contains": "food"}, "created_at": {"$gte": "2026-05-01"}, '
        '"metadata.city": "Oslo"}. Operators: $eq $ne $gt $gte $lt $lte $in $nin $exists $contains '
        "$and $or $not. A bare date is its whole day, in UTC."
    ),
]
Count = Annotated[int, Field(ge=1, le=_MOST, description="How many memories at most.")]
Offset = Annotated[int, Field(ge=0, description="The last reply's next_offset, to go on from there.")]
IncludeHidden = Annotated[bool, Field(description="Also reach expired and superseded memories.")]
Clear = Annotated[
    list[Literal["tags", "session", "speaker", "expires_at"]] | None, Field(description="Fields to empty.")
]


class Tools:
    """Each public method is a tool. With `only`, they all keep to that one namespace."""

    READING = ("recall", "get", "browse", "status")
    ADDING = ("remember", "reinforce")
    CHANGING = ("update", "forget")

    def __init__(self, store: Callable[[], "Store"], only: str | None) -> None:
        self._store, self._only = store, only

    def remember(
        self,
        text: Annotated[str, Field(description="One statement that makes sense by itself, with names.")],
        tier: Tier = None,
        kind: Kind = None,
        importance: Importance = None,
        tags: list[str] | None = None,
        metadata: Metadata = None,
        session: Annotated[str | None, Field(description="Names the conversation it comes from.")] = None,
        speaker: Annotated[str | None, Field(description="Who said it: a name, user or assistant.")] = None,
        expires_at: Expiry = None,
        supersedes: Annotated[
            str | None, Field(description="The id of a memory that it makes untrue.")
        ] = None,
        namespace: Namespace = None,
    ) -> Reply:
        """Save something worth knowing in later conversations: a fact, a preference, a decision, an event."""
        namespace = self._namespace(namespace)
        expires_at = None if _is_never(expires_at) else expires_at
        memory = self._store().remember(
            text, namespace=namespace, tier=tier, kind=kind, importance=importance, tags=tags,
            metadata=metadata, session=session, speaker=speaker, expires_at=expires_at, supersedes=supersedes,
        )  # fmt: skip
        return brief(memory)

    def recall(
        self,
        query: Annotated[str, Field(description="A question or some keywords.")],
        k: Count = 5,
        where: Where = None,
        namespace: Namespace = None,
    ) -> Reply:
        """Search memories by meaning and keyword, best first. The best may still be beside the point."""
        namespace = self._namespace(namespace)
        hits = self._store().recall(query, namespace=namespace, k=k, where=where)
        memories = fitting({**brief(hit.memory, hit.passage), "score": round(hit.score, 3)} for hit in hits)
        if not (left := len(hits) - len(memories)):
            return {"memories": memories}
        more = f'{left} more did not fit. For them, ask again with where={{"id": {{"$nin": [these ids]}}}}.'
        return {"memories": memories, "more": more}

    def get(
        self,
        id: Id,
        part: Annotated[Part, Field(description="Which part to read in full.")] = "text",
        offset: Offset = 0,
        include_hidden: IncludeHidden = False,
        namespace: Namespace = None,
    ) -> Reply:
        """Read one memory in full. A long one comes in pages."""
        namespace, store = self._namespace(namespace), self._store()
        memory = store.get(id, namespace=namespace)
        if include_hidden and not memory:
            memory = next(store.browse({"id": id}, namespace=namespace, include_hidden=True), None)
        if not memory:
            raise NotFound(f"there is no memory {id!r} in namespace {namespace!r}")
        return page(memory, part, offset)

    def update(
        self,
        id: Id,
        text: Annotated[str | None, Field(description="It replaces the whole text.")] = None,
        tier: Tier = None,
        kind: Kind = None,
        importance: Importance = None,
        tags: Annotated[list[str] | None, Field(description="They replace its tags.")] = None,
        metadata: Metadata = None,
        speaker: Annotated[str | None, Field(description="Who said it.")] = None,
        expires_at: Annotated[str | None, Field(description='ISO 8601, or "never".')] = None,
        clear: Clear = None,
        if_version: Annotated[int | None, Field(description="Fail if it has changed since this one.")] = None,
        namespace: Namespace = None,
    ) -> Reply:
        """Correct a memory. Fields that are left out stay, metadata merges by key, and history is kept."""
        namespace = self._namespace(namespace)
        given: dict[str, Any] = {"text": text, "tier": tier, "kind": kind, "importance": importance}
        given |= {"tags": tags, "metadata": metadata, "speaker": speaker, "expires_at": expires_at}
        fields: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        if _is_never(expires_at):
            fields["expires_at"] = None
        for name in clear or ():
            if fields.get(name):
                raise InvalidInput(f"{name} cannot be both set and cleared")
            fields[name] = [] if name == "tags" else None
        if not fields:
            raise InvalidInput("give a field to change")
        return brief(self._store().update(id, namespace=namespace, if_version=if_version, **fields))

    def reinforce(self, id: Id, namespace: Namespace = None) -> Reply:
        """Mark a memory as useful or confirmed, so that it ranks higher and fades more slowly."""
        namespace = self._namespace(namespace)
        return brief(self._store().reinforce(id, namespace=namespace))

    def forget(self, id: Id, namespace: Namespace = None) -> Reply:
        """Erase a memory and its history for good. If it is only out of date, update or supersede it."""
        namespace = self._namespace(namespace)
        return {"forgotten": self._store().forget(id, namespace=namespace)}

    def browse(
        self,
        where: Where = None,
        limit: Count = 20,
        offset: Offset = 0,
        newest_first: bool = True,
        include_hidden: IncludeHidden = False,
        namespace: Namespace = None,
    ) -> Reply:
        """List memories by their time of creation, without a query."""
        scope: dict[str, Any] = {"namespace": self._namespace(namespace), "include_hidden": include_hidden}
        store = self._store()
        found = store.browse(where, **scope, limit=offset + limit, newest_first=newest_first)
        memories = fitting(map(brief, islice(found, offset, None)))
        reply: Reply = {"memories": memories, "total": store.count(where, **scope)}
        if (end := offset + len(memories)) < reply["total"]:
            reply.update(next_offset=end, more=f"Call browse with offset={end} to go on.")
        return reply

    def status(self, namespace: Namespace = None) -> Reply:
        """Say how many memories there are, and whether the store's copies are healthy."""
        namespace, store = self._namespace(namespace), self._store()
        now = store.status()
        backends = [
            {"name": name, "healthy": its.healthy, "lag": its.lag} for name, its in now.backends.items()
        ]
        reply: Reply = {"namespace": namespace, "count": store.count(namespace=namespace)}
        reply.update(
            backends=fitting(backends, MAX_BYTES // 4), warnings=fitting(now.warnings, MAX_BYTES // 8)
        )
        if self._only is None:
            names = store.namespaces()
            reply["namespaces"] = fitting(names, MAX_BYTES // 4)
            if left := len(names) - len(reply["namespaces"]):
                reply["more"] = f"{left} more namespaces did not fit: `longhold namespaces` lists them."
        return reply

    def _namespace(self, asked: str | None) -> str:
        if self._only is None:
            return "default" if asked is None else asked
        if asked not in (None, self._only):
            raise InvalidInput(f"this server keeps to the namespace {self._only!r}: leave namespace out")
        return self._only


def _is_never(expiry: str | None) -> bool:
    return expiry is not None and expiry.strip().lower() == "never"
