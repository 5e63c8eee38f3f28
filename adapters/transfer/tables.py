"""Events as a plain Arrow table, one row each, that means something without Longhold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from longhold.domain.errors import InvalidInput
from longhold.domain.history.events import HEAD, NEVER, Events
from longhold.domain.model.labels import KINDS, TIERS, Labels, decode_labels, to_json
from longhold.domain.ragged import Array, Ragged

_TIME = pa.timestamp("us", "UTC")
SCHEMA = pa.schema(
    {
        "number": pa.int64(),
        "namespace": pa.string(),
        "id": pa.string(),
        "text": pa.large_string(),
        "tier": pa.string(),
        "kind": pa.string(),
        "importance": pa.float64(),
        "tags": pa.list_(pa.string()),
        "metadata": pa.large_string(),  # JSON
        "session": pa.string(),
        "speaker": pa.string(),
        "created_at": _TIME,
        "expires_at": _TIME,
        "reinforced_at": _TIME,
        "reinforcements": pa.int32(),
        "vectors": pa.list_(pa.list_(pa.float32())),  # one for each passage
        "version": pa.int32(),
        "recorded_at": _TIME,
        "forgotten": pa.bool_(),
        "superseded": pa.bool_(),
        "superseded_by": pa.string(),
        "sources": pa.list_(pa.string()),
        "key": pa.binary(16),
        "life": pa.int32(),
        "parent": _TIME,
        "previous": pa.int64(),
        "retires": pa.int64(),
        "command": pa.int64(),
        "namespace_hash": pa.int64(),
        "session_hash": pa.int64(),
        "checksum": pa.uint32(),
    }
)
_NAMES = {"tier": TIERS, "kind": KINDS}  # `pa.array` here would import pandas as each store starts
_NULL_MEANS = {"expires_at": NEVER, "reinforced_at": 0, "parent": 0}
_BLANK_IN_TOMBSTONE = ("tier", "kind", "importance", "created_at", "expires_at")
_HEAD_FIELDS = [name for name in SCHEMA.names if name in (HEAD.names or ())]


def to_table(events: Events) -> pa.Table:
    """What a tombstone does not say is null."""
    columns = {name: _head_column(events.head, name) for name in _HEAD_FIELDS}
    columns |= _label_columns(events.labels)
    columns["text"] = _text_column(events)
    columns["vectors"] = _vector_column(events)
    return pa.table(columns, SCHEMA)


def from_table(table: pa.Table) -> Events:
    """The events that `to_table` was given, byte for byte. `intact` leaves out rows that were edited."""
    table = with_later_columns(table)
    if missing := [name for name in SCHEMA.names if name not in table.column_names]:
        raise InvalidInput(f"the table is not one of events: it lacks {', '.join(missing)}")
    if not len(table):
        return Events.empty()
    try:
        columns = {field.name: table[field.name].cast(field.type).combine_chunks() for field in SCHEMA}
        return Events(_head(columns), _labels(columns), _text(columns["text"]), _vectors(columns["vectors"]))
    except pa.ArrowException as error:
        raise InvalidInput(f"the table is not one of events: {error}") from error


def with_later_columns(table: pa.Table) -> pa.Table:
    """A table of format 1 lacks these, and gets nulls."""
    for name in ("speaker", "sources"):
        if name not in table.column_names:
            table = table.append_column(name, pa.nulls(len(table), SCHEMA.field(name).type))
    return table


def _head_column(head: Array, name: str) -> pa.Array:
    values = np.ascontiguousarray(head[name])
    if name == "key":
        return pa.Array.from_buffers(pa.binary(16), len(head), [None, pa.py_buffer(values.tobytes())])
    null = values == _NULL_MEANS[name] if name in _NULL_MEANS else np.zeros(len(head), bool)
    if name in _BLANK_IN_TOMBSTONE:
        null = np.where(head["forgotten"], values == 0, null)
    if name in _NAMES:
        return pa.array(_NAMES[name]).take(pa.array(values, mask=null))
    return pa.array(values, SCHEMA.field(name).type, mask=null)


def _head(columns: dict[str, pa.Array]) -> Array:
    head = np.zeros(len(columns["number"]), HEAD)
    for name in _HEAD_FIELDS:
        column = columns[name]
        if name == "key":
            head[name] = np.frombuffer(column.buffers()[1], "V16", len(column), column.offset * 16)
            continue
        if name in _NAMES:
            from pyarrow.compute import index_in  # slow to import

            column = index_in(column, pa.array(_NAMES[name]))
        elif column.type == _TIME:
            column = column.view(pa.int64())
        if column.null_count:
            column = column.fill_null(pa.scalar(0).cast(column.type))
        head[name] = column.to_numpy(zero_copy_only=False)
    never = columns["expires_at"].is_null().to_numpy(zero_copy_only=False) & ~head["forgotten"]
    head["expires_at"][never] = NEVER
    head["passages"] = columns["vectors"].value_lengths().fill_null(0).to_numpy()
    return head


def _label_columns(labels: Ragged) -> dict[str, pa.Array]:
    present = np.diff(labels.offsets) > 0
    decoded = decode_labels([value for value in labels.values() if len(value)])
    fields: dict[str, Sequence[Any]] = {
        name: [row[at] for row in decoded] for at, name in enumerate(Labels._fields)
    }
    fields["metadata"] = [to_json(metadata) if metadata else "{}" for metadata in fields["metadata"]]
    rows = pa.array(np.cumsum(present) - 1, mask=~present)
    return {name: pa.array(values, SCHEMA.field(name).type).take(rows) for name, values in fields.items()}


def _labels(columns: dict[str, pa.Array]) -> Ragged:
    values = zip(*(columns[name].to_pylist() for name in Labels._fields), strict=True)
    rows = ((row[:4], row[4], row[5:]) for row in values)
    return Ragged.of(
        [
            b"" if names[0] is None else f"{to_json(names)[:-1]},{metadata},{_ending(*last)}".encode()
            for names, metadata, last in rows
        ]
    )


def _ending(superseded_by: str | None, speaker: str | None, sources: list[str] | None) -> str:
    """What follows the metadata, as `Labels.encode` spells it."""
    by = "null" if superseded_by is None else to_json(superseded_by)
    if sources:
        return f"{by},{to_json(speaker)},{to_json(sources)}]"
    return f"{by}]" if speaker is None else f"{by},{to_json(speaker)}]"


def _text_column(events: Events) -> pa.Array:
    offsets, data = events.text.trimmed()
    present = np.packbits(~events.head["forgotten"] | (np.diff(offsets) > 0), bitorder="little")
    buffers = [pa.py_buffer(buffer) for buffer in (present, offsets.tobytes(), data)]
    return pa.Array.from_buffers(pa.large_string(), len(events), buffers)


def _text(column: pa.Array) -> Ragged:
    _, offsets, data = column.buffers()
    return Ragged(np.frombuffer(offsets, np.int64, len(column) + 1, column.offset * 8), data.to_pybytes())


def _vector_column(events: Events) -> pa.Array:
    offsets, data = events.vectors.trimmed()
    passages = events.head["passages"]
    dimensions = np.repeat(np.diff(offsets) // 4 // np.maximum(passages, 1), passages)
    vectors = pa.ListArray.from_arrays(_offsets(dimensions), pa.array(np.frombuffer(data, "<f4")))
    return pa.ListArray.from_arrays(_offsets(passages), vectors)


def _vectors(column: pa.Array) -> Ragged:
    floats = column.values.offsets.to_numpy()[column.offsets.to_numpy()]
    return Ragged(floats.astype(np.int64) * 4, column.values.values.to_numpy(zero_copy_only=False).tobytes())


def _offsets(lengths: Array) -> pa.Array:
    return pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
