"""The calls' arguments, each described once. The OpenAPI document and the MCP tools are made from these."""

from typing import Annotated, Any, Literal

from pydantic import Field

BATCH = 10_000  # the most records or messages in one call

Id = Annotated[str, Field(description="The memory's id, as another call gave it.")]
Namespace = Annotated[str | None, Field(description="Whose memories. Leave it out for the usual ones.")]
Text = Annotated[str, Field(description="One statement that makes sense by itself, with names.")]
NewText = Annotated[str | None, Field(description="It replaces the whole text.")]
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
Tags = Annotated[list[str] | None, Field(description="Labels, for filters. They replace any that it has.")]
Metadata = Annotated[dict[str, Any] | None, Field(description="Any JSON values, for filters.")]
Session = Annotated[str | None, Field(description="Names the conversation it comes from.")]
Conversation = Annotated[str, Field(description="Names the conversation. Use the same name each time.")]
Speaker = Annotated[str | None, Field(description="Who said it: a name, user or assistant.")]
Creation = Annotated[str | None, Field(description="When it happened, in ISO 8601. The default is now.")]
Expiry = Annotated[str | None, Field(description="When it stops being true, in ISO 8601. UTC by default.")]
Supersedes = Annotated[list[str] | str | None, Field(description="The ids of memories that it makes untrue.")]
Sources = Annotated[
    list[str] | None, Field(description="The ids that it was made from. Forgetting one forgets it too.")
]
IfVersion = Annotated[int | None, Field(description="Fail if it has changed since this version.")]
Vector = Annotated[list[float] | None, Field(description="An embedding, in place of the text's own.")]
Messages = Annotated[
    list[dict[str, Any]],
    Field(description='The turns in order, such as [{"role": "user", "content": "I moved to Ghent"}].'),
    Field(max_length=BATCH, fail_fast=True),
]

Query = Annotated[str, Field(description="A question or some keywords.")]
Topic = Annotated[
    str | None, Field(description="The user's request, or the task. Leave it out at a conversation's start.")
]
Where = Annotated[
    dict[str, Any] | None,
    Field(
        description='A filter, such as {"tags": {"$contains": "food"}, "created_at": {"$gte": "2026-05-01"}, '
        '"metadata.city": "Oslo"}. Operators: $eq $ne $gt $gte $lt $lte $in $nin $exists $contains '
        "$and $or $not. A bare date is its whole day, in UTC."
    ),
]
Count = Annotated[int, Field(ge=1, description="How many at most.")]
MaxTokens = Annotated[int, Field(ge=1, description="The most that the block may take, at 4 bytes a token.")]
ExcludeSession = Annotated[str | None, Field(description="A conversation that the prompt already has.")]
NewestFirst = Annotated[bool, Field(description="Whether to begin with the latest.")]
IncludeHidden = Annotated[bool, Field(description="Also reach expired and superseded memories.")]
AsOf = Annotated[str | None, Field(description="Search what was known at this time, in ISO 8601.")]
MinSimilarity = Annotated[float | None, Field(ge=-1, le=1, description="The least cosine that a hit has.")]
Timezone = Annotated[str | None, Field(description='The zone of "yesterday" in a query, as in Europe/Oslo.')]
