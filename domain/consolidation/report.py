"""What a run of `consolidate` did."""

from dataclasses import dataclass, field
from typing import Any

from longhold.domain.model.json_form import plain
from longhold.domain.model.memory import Memory


@dataclass
class Failure:
    """Episodes that were left for the next run, and why."""

    episodes: list[str]
    reason: str
    reply: str  # its beginning


@dataclass
class Consolidation:
    """The facts that a run changed, or that a dry run would have."""

    episodes: int = 0  # how many it consolidated
    added: list[Memory] = field(default_factory=list)  # also those that supersede another
    superseded: list[Memory] = field(default_factory=list)
    reinforced: list[Memory] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        as_json: dict[str, Any] = plain(self)
        return as_json
