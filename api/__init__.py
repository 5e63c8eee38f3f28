"""Long-term memory for AI agents that survives failure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from longhold.domain.errors import (
    Closed,
    Damaged,
    EmbeddingFailed,
    Held,
    InvalidInput,
    LongholdError,
    NewerFormat,
    NotFound,
    Unavailable,
    VersionMismatch,
    WriteFailed,
)

if TYPE_CHECKING:
    from longhold.adapters.models import fetch_model
    from longhold.domain.consolidation.report import Consolidation
    from longhold.domain.context.block import Context
    from longhold.domain.model.memory import Conflict, Memory
    from longhold.domain.reports import Inspection, Progress, Status, Verification
    from longhold.hits import Hit
    from longhold.opening import open
    from longhold.reembedding import reembed
    from longhold.restoring import restore
    from longhold.store import Store
    from longhold.transfer import Imported

# Loaded on first use: every actor and every `longhold --help` imports this file.
_MODULES = {
    "adapters.models": ("fetch_model",),
    "domain.consolidation.report": ("Consolidation",),
    "domain.context.block": ("Context",),
    "domain.model.memory": ("Conflict", "Memory"),
    "domain.reports": ("Inspection", "Progress", "Status", "Verification"),
    "hits": ("Hit",),
    "opening": ("open",),
    "restoring": ("restore",),
    "reembedding": ("reembed",),
    "store": ("Store",),
    "transfer": ("Imported",),
}

__all__ = [
    "Closed", "Conflict", "Consolidation", "Context", "Damaged", "EmbeddingFailed", "Held", "Hit", "Imported",
    "Inspection", "InvalidInput", "LongholdError", "Memory", "NewerFormat", "NotFound", "Progress", "Status",
    "Store", "Unavailable", "Verification", "VersionMismatch", "WriteFailed", "fetch_model", "open",
    "reembed", "restore",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
