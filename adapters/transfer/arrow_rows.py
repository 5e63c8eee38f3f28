"""An Arrow table's rows as dicts. Importing this does not import pyarrow."""

import json
from typing import Any


def rows_of(table: Any) -> list[dict[str, Any]]:
    """Metadata may be a struct, a map, or JSON text. Vectors come as numpy arrays."""
    # pandas adds a column for the index of a filtered frame.
    kept = [(at, name) for at, name in enumerate(table.schema.names) if not name.startswith("__index_level_")]
    names = [name for _, name in kept]
    readers = {"vector": _vectors, "vectors": _vectors, "metadata": _metadata}
    columns = [readers.get(name, _plain)(table.column(at)) for at, name in kept]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _plain(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_timestamp(column.type):  # a datetime has no room for pandas's nanoseconds
        column = column.cast(pa.timestamp("us", column.type.tz), safe=column.type.unit != "ns")
    return list(column.to_pylist(maps_as_pydicts="lossy"))


def _vectors(column: Any) -> list[Any]:
    return list(column.to_numpy(zero_copy_only=False))


def _metadata(column: Any) -> list[Any]:
    import pyarrow as pa

    values = _plain(column)
    if pa.types.is_struct(column.type):  # a struct has a null for each key that only other rows have
        return [value and {key: item for key, item in value.items() if item is not None} for value in values]
    return [_parsed(value) if isinstance(value, str) else value for value in values]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text  # refused later, with its record's number
