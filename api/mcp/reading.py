"""The tools that only read."""

from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from longhold import parameters as p
from longhold.domain.errors import NotFound
from longhold.domain.model.memory import Memory
from longhold.hidden import hidden
from longhold.mcp.replies import MAX_BYTES, Part, Reply, brief, fitting, page, size_of
from longhold.mcp.tools import Count, Offset, Tools

_MOST_TOKENS = 3_000  # leaves room in a reply for the ids


class Reading(Tools):
    def context(
        self,
        query: p.Topic = None,
        max_tokens: Annotated[p.MaxTokens, Field(le=_MOST_TOKENS)] = 2_000,
        where: p.Where = None,
        exclude_session: p.ExcludeSession = None,
        namespace: p.Namespace = None,
    ) -> Reply:
        """Get what you should know before you answer or start a task. It is empty if nothing is relevant."""
        scope: dict[str, Any] = {"namespace": self.access.to_search(namespace), "where": where}
        while True:
            block = self.store().context(
                query, max_tokens=max_tokens, exclude_session=exclude_session, **scope
            )
            reply = {"text": block.text, "ids": [memory.id for memory in block.memories]}
            if size_of(reply) <= MAX_BYTES:
                return reply
            max_tokens = max_tokens * 3 // 4

    def recall(
        self, query: p.Query, k: Count = 5, where: p.Where = None, namespace: p.Namespace = None
    ) -> Reply:
        """Search memories by meaning and keyword, best first. The best may still be beside the point."""
        namespaces = self.access.to_search(namespace)
        hits = self.store().recall(query, namespace=namespaces, k=k, where=where)
        memories = fitting(
            self.shown(hit.memory, hit.passage) | {"score": round(hit.score, 3)} for hit in hits
        )
        if not (left := len(hits) - len(memories)):
            return {"memories": memories}
        more = f'{left} more did not fit. For them, ask again with where={{"id": {{"$nin": [these ids]}}}}.'
        return {"memories": memories, "more": more}

    def similar(self, text: p.Text, k: Count = 5, namespace: p.Namespace = None) -> Reply:
        """Find the memories that a statement repeats or may replace. Often there are none."""
        namespaces = self.access.to_search(namespace)
        hits = self.store().similar(text, namespace=namespaces, k=k)
        return {"memories": fitting(self.shown(hit.memory, hit.passage) for hit in hits)}

    def get(
        self,
        id: p.Id,
        part: Annotated[Part, Field(description="Which part to read in full.")] = "text",
        offset: Offset = 0,
        include_hidden: p.IncludeHidden = False,
        namespace: p.Namespace = None,
    ) -> Reply:
        """Read one memory in full. A long one comes in pages."""
        for name in (namespaces := self.access.to_search(namespace)):
            memory = self.store().get(id, namespace=name)
            if include_hidden and not memory:
                memory = self._hidden(id, name)
            if memory:
                return page(self.shown(memory), memory, part, offset)
        if memory := self._hidden(id, namespaces):
            raise hidden(memory, "include_hidden shows it")
        raise _missing(id, namespaces)

    def history(self, id: p.Id, offset: Offset = 0, namespace: p.Namespace = None) -> Reply:
        """List a memory's versions, newest first, to see what changed and when."""
        for name in (namespaces := self.access.to_search(namespace)):
            if versions := self.store().history(id, namespace=name)[::-1]:
                dated = (brief(it) | {"recorded_at": it.recorded_at.isoformat()} for it in versions[offset:])
                return _listing("history", "versions", fitting(dated), offset, len(versions))
        raise _missing(id, namespaces)

    def browse(
        self,
        where: p.Where = None,
        limit: Count = 20,
        offset: Offset = 0,
        newest_first: p.NewestFirst = True,
        include_hidden: p.IncludeHidden = False,
        namespace: p.Namespace = None,
    ) -> Reply:
        """List memories by their time of creation, without a query."""
        namespaces, store = self.access.to_search(namespace), self.store()
        scope: dict[str, Any] = {"namespace": namespaces, "include_hidden": include_hidden}
        found = store.browse(where, **scope, limit=offset + limit, newest_first=newest_first)
        memories = fitting(map(self.shown, islice(found, offset, None)))
        return _listing("browse", "memories", memories, offset, store.count(where, **scope))

    def status(self, namespace: p.Namespace = None) -> Reply:
        """Say how many memories there are, and whether the store's copies are healthy."""
        access, namespace, store = self.access, self.access.to_read(namespace), self.store()
        now = store.status()
        reply: Reply = {"namespace": namespace, "count": store.count(namespace=namespace)}
        reply["healthy"] = all(each.healthy for each in now.backends.values())
        if access.sees_store:
            backends = (
                {"name": name, "healthy": it.healthy, "lag": it.lag} for name, it in now.backends.items()
            )
            reply["backends"] = fitting(backends, MAX_BYTES // 4)
            reply["warnings"] = fitting(now.warnings, MAX_BYTES // 8)
        names = [*access.namespaces, *access.also_reads] if access.namespaces else store.namespaces()
        if names != [namespace] or not access.namespaces:
            reply["namespaces"] = fitting(names, MAX_BYTES // 4)
            if left := len(names) - len(reply["namespaces"]):
                reply["more"] = f"{left} more namespaces did not fit: `longhold namespaces` lists them."
        return reply

    def _hidden(self, id: str, namespace: str | list[str]) -> Memory | None:
        return next(self.store().browse({"id": id}, namespace=namespace, include_hidden=True), None)


def _listing(tool: str, name: str, items: list[Reply], offset: int, total: int) -> Reply:
    reply: Reply = {name: items, "total": total}
    if (end := offset + len(items)) < total:
        reply.update(next_offset=end, more=f"Call {tool} with offset={end} to go on.")
    return reply


def _missing(id: str, namespaces: list[str]) -> NotFound:
    return NotFound(f"there is no memory {id!r} in namespace {' or '.join(map(repr, namespaces))}")
