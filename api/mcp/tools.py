"""What the tools share. A tool is a method, whose docstring and descriptions are what the model reads."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from longhold import parameters as p
from longhold.access import Access
from longhold.mcp.replies import Reply, brief

if TYPE_CHECKING:
    from longhold import Memory, Store

Count = Annotated[p.Count, Field(le=50)]
Offset = Annotated[int, Field(ge=0, description="The last reply's next_offset, to go on from there.")]


class Tools:
    """One call's store, and what its caller may do there."""

    def __init__(self, store: Callable[[], Store], access: Access) -> None:
        self.store, self.access = store, access

    def shown(self, memory: Memory, passage: str | None = None) -> Reply:
        """It names its namespace if that is one which is only read."""
        is_other = memory.namespace in self.access.also_reads
        return brief(memory, passage) | ({"namespace": memory.namespace} if is_other else {})
