"""The JSON object that each call takes. Nothing in one names a file, a URL or a model."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Required, TypedDict

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from longhold import parameters as p
from longhold.domain.errors import InvalidInput
from longhold.http import limits

Names = Annotated[list[str], Field(max_length=limits.NAMESPACES)]
Namespaces = Annotated[
    str | Names | None, Field(description="Whose memories: one or several. Leave it out for the usual ones.")
]
Cursor = Annotated[str | None, Field(description="The last reply's next_cursor, with the same arguments.")]
PageSize = Annotated[p.Count, Field(le=limits.PAGE)]
K = Annotated[p.Count, Field(le=limits.HITS)]


# If an unknown argument were dropped, a misnamed filter would match everything.
@with_config(ConfigDict(extra="forbid", strict=True))
class Nothing(TypedDict):
    pass


class InNamespace(Nothing, total=False):
    namespace: p.Namespace


class OneMemory(InNamespace):
    id: p.Id


class Get(OneMemory, total=False):
    include_hidden: p.IncludeHidden


class SharedFields(InNamespace, total=False):
    tier: p.Tier
    kind: p.Kind
    importance: p.Importance
    tags: p.Tags
    metadata: p.Metadata
    speaker: p.Speaker
    created_at: p.Creation
    expires_at: p.Expiry


class Fields(SharedFields, total=False):
    session: p.Session
    vector: p.Vector


class Remember(Fields, total=False):
    text: Required[p.Text]
    id: Annotated[str | None, Field(description="It replaces any memory with this id. Default: a new one.")]
    supersedes: p.Supersedes
    sources: p.Sources


class RememberMany(InNamespace):
    records: Annotated[list[Remember], Field(max_length=p.BATCH, fail_fast=True)]


class RememberMessages(SharedFields, total=False):
    messages: Required[p.Messages]
    session: Required[p.Conversation]
    include: list[Literal["system", "tools", "media"]]


class Update(Fields, OneMemory, total=False):
    text: p.NewText
    if_version: p.IfVersion


class ForgetAll(Nothing, total=False):
    namespace: Required[Annotated[str | Names, Field(description="Whose memories: one or several.")]]
    where: p.Where


class Selection(Nothing, total=False):
    namespace: Namespaces
    where: p.Where


class Search(Selection, total=False):
    k: K
    as_of: p.AsOf
    min_similarity: p.MinSimilarity
    timezone: p.Timezone


class Recall(Search, total=False):
    query: p.Query | None
    vector: p.Vector


class RecallMany(Search, total=False):
    queries: list[p.Query] | None
    vectors: list[list[float]] | None


class Context(Selection, total=False):
    query: p.Topic | p.Messages
    max_tokens: p.MaxTokens
    exclude_session: p.ExcludeSession
    timezone: p.Timezone


class Similar(Selection, total=False):
    text: Required[p.Text]
    k: K


class Count(Selection, total=False):
    include_hidden: p.IncludeHidden


class Browse(Count, total=False):
    limit: PageSize
    newest_first: p.NewestFirst
    cursor: Cursor


class ListNamespaces(Nothing, total=False):
    prefix: Annotated[str, Field(description="Only the names that begin with this.")]
    include_hidden: p.IncludeHidden
    limit: PageSize
    cursor: Cursor


class Export(Nothing, total=False):
    namespace: Annotated[str | Names | None, Field(description="By default, all that the token has.")]
    format: Literal["jsonl", "parquet"]
    vectors: bool


class Import(InNamespace, total=False):
    format: Annotated[str, Field(description="As for longhold import. The default is JSON.")]
    session: str
    dry_run: bool
    text_column: str
    metadata_columns: list[str]
    date_format: str
    delimiter: str
    encoding: Annotated[str, Field(pattern="^[-_ A-Za-z0-9]+$")]
    reembed: bool
    skip: Annotated[int, Field(ge=0)]


class McpOptions(InNamespace, total=False):
    also_read: Names
    read_only: bool


class TokenName(Nothing):
    name: Annotated[str, Field(description="What the token is listed and revoked by.")]


class CreateToken(TokenName, total=False):
    namespaces: Annotated[Names | None, Field(description="The only ones that it may use. Default: all.")]
    read_only: bool
    expires_at: Annotated[str | None, Field(description="When it stops working, in ISO 8601.")]


class Arguments:
    """Reads one call's arguments, and says in plain words what is wrong with them."""

    def __init__(self, shape: Any) -> None:
        self.adapter: TypeAdapter[dict[str, Any]] = TypeAdapter(shape)
        self.names: list[str] = list(shape.__annotations__)

    def from_json(self, body: bytes) -> dict[str, Any]:
        return self._read(self.adapter.validator.validate_json, body or b"{}")

    def from_query(self, pairs: list[tuple[str, str]]) -> dict[str, Any]:
        given: dict[str, Any] = dict(pairs)
        for listed in given.keys() & {"metadata_columns", "also_read"}:
            given[listed] = [value for name, value in pairs if name == listed]
        return self._read(lambda given: self.adapter.validate_python(given, strict=False), given)

    def _read(self, validate: Callable[[Any], dict[str, Any]], sent: object) -> dict[str, Any]:
        try:
            return validate(sent)
        except ValidationError as error:
            fault = error.errors(include_url=False, include_input=False)[0]
        # A part with a bracket, or "str", names a member of a union.
        path = [str(part) for part in fault["loc"] if "[" not in str(part) and part != "str"]
        place = f"{'.'.join(path):.80}"
        if fault["type"] == "extra_forbidden":
            takes = f": this call takes {', '.join(self.names) or 'none'}" if len(fault["loc"]) == 1 else ""
            raise InvalidInput(f"there is no argument {place!r}{takes}")
        if fault["type"] == "missing":
            raise InvalidInput(f"{place} is missing")
        raise InvalidInput(f"{place or 'the body'}: {fault['msg'][0].lower()}{fault['msg'][1:]}")
