"""Says why `get` does not show a memory that the store has."""

from longhold.domain.errors import NotFound
from longhold.domain.model.memory import Memory


def hidden(memory: Memory, advice: str) -> NotFound:
    """For the last version of one that has expired or was superseded. `advice` says how to see it."""
    if (successor := memory.superseded_by) is None:
        state = "has expired"
    else:
        state = f"was superseded by {repr(successor) if successor else 'one that has since been forgotten'}"
    return NotFound(f"memory {memory.id!r} in namespace {memory.namespace!r} {state}: {advice}")
