"""The JSON object that each call returns."""

from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, cast

from typing_extensions import TypedDict

from longhold.domain import reports

if TYPE_CHECKING:
    import longhold


class Memory(TypedDict):
    id: str
    text: str
    namespace: str
    tier: Literal["identity_core", "active_context", "long_term", "archive"]
    kind: Literal["episodic", "semantic", "procedural"]
    importance: float
    tags: list[str]
    metadata: dict[str, Any]
    session: str | None
    speaker: str | None
    sources: list[str]
    created_at: datetime
    expires_at: datetime | None
    version: int
    recorded_at: datetime
    reinforcements: int
    reinforced_at: datetime | None
    superseded_by: str | None


class Hit(TypedDict):
    memory: Memory
    score: float
    parts: dict[str, float]
    passage: str
    similarity: float | None


class Hits(TypedDict):
    hits: list[Hit]


class HitsOfEach(TypedDict):
    hits: list[list[Hit]]


class Block(TypedDict):
    text: str
    memories: list[Memory]


class Ids(TypedDict):
    ids: list[str]


class Forgotten(TypedDict):
    forgotten: bool


class ForgottenCount(TypedDict):
    forgotten: int


class Counted(TypedDict):
    count: int


class Page(TypedDict):
    memories: list[Memory]
    next_cursor: str | None


class Versions(TypedDict):
    versions: list[Memory]


class Namespace(TypedDict):
    """`total` also counts expired and superseded memories."""

    name: str
    count: int
    total: int


class NamespacePage(TypedDict):
    namespaces: list[Namespace]
    next_cursor: str | None


class Strength(TypedDict):
    at: datetime
    strength: float


class Address(TypedDict):
    partition: int
    row: int


class Inspection(TypedDict):
    """`backends` has the version that each holds. A token that is limited to namespaces gets no `address`."""

    memory: Memory
    strength: float
    strengths: list[Strength]
    supersedes: list[Memory]
    backends: dict[str, int | None]
    address: Address | None


class Health(TypedDict):
    healthy: bool


class StoreStatus(Health):
    """A token that is limited to namespaces gets no `store`, whose figures tell of the others."""

    embedder: str | None
    store: reports.Status | None


class Imported(TypedDict):
    rows: int
    stored: int
    namespaces: dict[str, int]
    metadata_columns: list[str]
    source: str | None
    left_out: dict[str, int]
    sample: list[str]


class Rights(TypedDict):
    """`namespaces` is null for a token that may use all."""

    name: str
    namespaces: list[str] | None
    read_only: bool
    admin: bool
    created_at: datetime
    expires_at: datetime | None


class NewToken(Rights):
    token: str


class TokenList(TypedDict):
    tokens: list[Rights]


class Revoked(TypedDict):
    revoked: bool


class Cause(TypedDict):
    type: str
    message: str


class Failure(TypedDict):
    error: Cause


_FIELDS = tuple(Memory.__annotations__)
_values_of = attrgetter(*_FIELDS)


def memory(found: longhold.Memory) -> Memory:
    """As its `to_dict`, but the encoder spells the times, which it does many times faster."""
    return cast(Memory, dict(zip(_FIELDS, _values_of(found), strict=True)))


def hits(found: list[longhold.Hit]) -> list[Hit]:
    return [
        Hit(memory=memory(its.memory), score=its.score, parts=its.parts, passage=its.passage,
            similarity=its.similarity)
        for its in found
    ]  # fmt: skip
