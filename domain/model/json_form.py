"""The store's answers in JSON's types."""

from dataclasses import fields, is_dataclass
from datetime import datetime
from typing import Any


def plain(value: Any) -> Any:
    """Memories lose their vectors: `export` has those."""
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if is_dataclass(value):
        names = [each.name for each in fields(value) if each.name != "vectors"]
        return {name: plain(getattr(value, name)) for name in (*names, *getattr(value, "DERIVED", ()))}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value
