"""The tools that write."""

from typing import Annotated, Any, Literal

from pydantic import Field

from longhold import parameters as p
from longhold.domain.errors import InvalidInput
from longhold.mcp.remembering import remember_once
from longhold.mcp.replies import MAX_BYTES, Reply, brief, fitting, size_of
from longhold.mcp.tools import Tools

Clear = Annotated[
    list[Literal["tags", "session", "speaker", "expires_at"]] | None, Field(description="Fields to empty.")
]
_SIMILAR = 5


class Adding(Tools):
    def remember(
        self,
        text: p.Text,
        tier: p.Tier = None,
        kind: p.Kind = None,
        importance: p.Importance = None,
        tags: p.Tags = None,
        metadata: p.Metadata = None,
        session: p.Session = None,
        speaker: p.Speaker = None,
        expires_at: p.Expiry = None,
        supersedes: p.Supersedes = None,
        namespace: p.Namespace = None,
    ) -> Reply:
        """Save something worth knowing in later conversations: a fact, a preference, a decision, an event.

        The same text again reinforces its memory, and adds none. The reply's `similar` lists older memories
        that this one may repeat or replace. If one is now untrue, call remember again with the same text and
        that id in supersedes. If one already says the same, reinforce it and forget the new one.
        """
        namespace, store = self.access.to_write(namespace), self.store()
        fields = _given(tier, kind, importance, tags, metadata, speaker, expires_at)
        fields |= {} if session is None else {"session": session}
        retired = [supersedes] if isinstance(supersedes, str) else supersedes or []
        # First, so that its failure cannot hide a write that took effect.
        hits = store.similar(text, namespace=namespace, k=_SIMILAR + 1)
        memory, is_repeat = remember_once(store, namespace, text, fields, retired)
        reply = brief(memory) | ({"repeat": True} if is_repeat else {})
        others = [
            brief(hit.memory, hit.passage) for hit in hits if hit.memory.id not in (memory.id, *retired)
        ]
        similar = fitting(others[:_SIMILAR], MAX_BYTES - size_of(reply | {"similar": []}))
        return reply | {"similar": similar} if similar else reply

    def remember_messages(
        self,
        messages: p.Messages,
        session: p.Conversation,
        tier: p.Tier = None,
        tags: p.Tags = None,
        metadata: p.Metadata = None,
        namespace: p.Namespace = None,
    ) -> Reply:
        """Save a conversation's turns word for word. Sent again, whole or grown, only new ones are saved."""
        namespace, fields = self.access.to_write(namespace), _given(tier, tags=tags, metadata=metadata)
        ids = self.store().remember_messages(messages, session=session, namespace=namespace, **fields)
        return {"stored": len(ids), "ids": fitting(ids)}

    def reinforce(self, id: p.Id, namespace: p.Namespace = None) -> Reply:
        """Mark a memory as useful or confirmed, so that it ranks higher and fades more slowly."""
        namespace = self.access.to_write(namespace)
        return brief(self.store().reinforce(id, namespace=namespace))


class Changing(Tools):
    def update(
        self,
        id: p.Id,
        text: p.NewText = None,
        tier: p.Tier = None,
        kind: p.Kind = None,
        importance: p.Importance = None,
        tags: p.Tags = None,
        metadata: p.Metadata = None,
        speaker: p.Speaker = None,
        expires_at: p.Expiry = None,
        clear: Clear = None,
        if_version: p.IfVersion = None,
        namespace: p.Namespace = None,
    ) -> Reply:
        """Correct a memory. Fields that are left out stay, metadata merges by key, and history is kept."""
        namespace = self.access.to_write(namespace)
        fields = _given(tier, kind, importance, tags, metadata, speaker, expires_at)
        fields |= {} if text is None else {"text": text}
        for name in clear or ():
            if fields.get(name):
                raise InvalidInput(f"{name} cannot be both set and cleared")
            fields[name] = [] if name == "tags" else None
        if not fields:
            raise InvalidInput("give a field to change")
        return brief(self.store().update(id, namespace=namespace, if_version=if_version, **fields))

    def forget(self, id: p.Id, namespace: p.Namespace = None) -> Reply:
        """Erase a memory and its history for good. If it is only out of date, update or supersede it."""
        namespace = self.access.to_write(namespace)
        return {"forgotten": self.store().forget(id, namespace=namespace)}


def _given(
    tier: p.Tier, kind: p.Kind = None, importance: p.Importance = None, tags: p.Tags = None,
    metadata: p.Metadata = None, speaker: p.Speaker = None, expires_at: p.Expiry = None,
) -> dict[str, Any]:  # fmt: skip
    """The fields that were not left out. An expiry of "never" becomes None."""
    fields: dict[str, Any] = {"tier": tier, "kind": kind, "importance": importance, "tags": tags}
    fields |= {"metadata": metadata, "speaker": speaker, "expires_at": expires_at}
    given = {name: value for name, value in fields.items() if value is not None}
    return given | {"expires_at": None} if expires_at and expires_at.strip().lower() == "never" else given
