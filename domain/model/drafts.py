"""From the fields that a caller gives to events that only lack their place in history."""

import os
from collections.abc import Callable, Container, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from longhold.domain.errors import InvalidInput
from longhold.domain.history.events import HEAD, NEVER, Events
from longhold.domain.model import checks
from longhold.domain.model.labels import KINDS, TIERS, Labels, decode_labels, key_of, name_hash, session_hash
from longhold.domain.model.times import to_microseconds
from longhold.domain.ragged import Ragged

# A memory's checked fields, as they are stored. `vector` has one row for each passage.
Draft = dict[str, Any]

_CHECKS: dict[str, Callable[[Any], Any]] = {
    "text": lambda value: checks.check_string(value, "text", checks.MAX_TEXT_BYTES),
    "id": checks.check_id,
    "namespace": lambda value: checks.check_name(value, "namespace"),
    "tier": lambda value: checks.check_choice(value, "tier", TIERS),
    "kind": lambda value: checks.check_choice(value, "kind", KINDS),
    "importance": lambda value: checks.check_number(value, "importance", 0, 1),
    "tags": checks.check_tags,
    "metadata": checks.check_metadata,
    "session": lambda value: None if value is None else checks.check_name(value, "session"),
    "speaker": lambda value: None if value is None else checks.check_name(value, "speaker"),
    "created_at": lambda value: to_microseconds(value, "created_at"),
    "expires_at": lambda value: NEVER if value is None else to_microseconds(value, "expires_at"),
    "vector": lambda value: checks.check_vector(value)[None],
}
FIELDS = tuple(_CHECKS)
_DEFAULTS: Draft = {
    "tier": TIERS.index("long_term"),
    "kind": KINDS.index("episodic"),
    "importance": 0.5,
    "tags": [],
    "metadata": {},
    "session": None,
    "speaker": None,
    "expires_at": NEVER,
    "vector": None,
    "reinforcements": 0,
    "reinforced_at": 0,
    "superseded_by": None,
    "sources": (),
}
_HEAD_FIELDS = ("tier", "kind", "importance", "created_at", "expires_at", "reinforcements", "reinforced_at")
_labels_of = itemgetter(*Labels._fields)
_VECTOR_BYTES_A_BYTE = 7  # about what the passages of a long text take


def check_fields(fields: Mapping[str, Any], clearable: Container[str] = ()) -> Draft:
    """A field that is None is left out, unless it is `clearable`."""
    if not fields.keys() <= _CHECKS.keys():
        unknown = next(name for name in fields if name not in _CHECKS)
        raise InvalidInput(
            f"unknown field {unknown!r:.80}: the fields are {', '.join(FIELDS)}, and your own go in metadata"
        )
    checked = {
        str.__str__(name): _CHECKS[name](value)  # the name may be an enum's member
        for name, value in fields.items()
        if value is not None or name in clearable
    }
    if "text" in checked and "vector" not in checked and not checked["text"].strip():
        raise InvalidInput("text must not be blank")
    return checked


def new_draft(record: object, namespace: str, now: int) -> Draft:
    """A field that is None takes its default."""
    if not isinstance(record, dict | Mapping):
        raise InvalidInput(f"a record must be a dict of fields, not {type(record).__name__}")
    given = check_fields(record)
    if "text" not in given:
        raise InvalidInput("text is missing")
    if "id" not in given:
        given["id"] = os.urandom(16).hex()
    return {**_DEFAULTS, "namespace": namespace, "created_at": now, **given}


def linked_draft(record: object, namespace: str, now: int) -> Draft:
    """As `new_draft`, for a record that may name other memories in `supersedes` and `sources`."""
    if not isinstance(record, dict | Mapping) or ("supersedes" not in record and "sources" not in record):
        return new_draft(record, namespace, now)
    fields = dict(record)
    links = {name: checks.check_ids(fields.pop(name, None), name) for name in ("supersedes", "sources")}
    draft = new_draft(fields, namespace, now)
    if draft["id"] in links["supersedes"]:
        raise InvalidInput("a memory cannot supersede itself: remembering its id again replaces it")
    if draft["id"] in links["sources"]:
        raise InvalidInput("a memory cannot be its own source")
    return draft | links


def reinforced(draft: Draft, now: int) -> Draft:
    return {**draft, "reinforcements": draft["reinforcements"] + 1, "reinforced_at": now}


def size_of(draft: Draft) -> int:
    """About the bytes of its event, with the vectors that it may still get."""
    text, vector = len(draft["text"].encode()), draft["vector"]
    # Never less than their JSON, which takes several times as long to make.
    labels = 2 * len(ascii(_labels_of(draft)))
    vectors: int = text * _VECTOR_BYTES_A_BYTE if vector is None else vector.nbytes
    return HEAD.itemsize + labels + text + vectors


def to_events(drafts: Sequence[Draft]) -> Events:
    labels = [Labels._make(_labels_of(draft)) for draft in drafts]
    vectors = [draft["vector"] for draft in drafts]
    hashes = {namespace: name_hash(namespace) for namespace in {each.namespace for each in labels}}
    head = np.zeros(len(drafts), HEAD)
    for field in _HEAD_FIELDS:
        head[field] = [draft[field] for draft in drafts]
    head["key"] = [key_of(each.namespace, each.id) for each in labels]
    head["namespace_hash"] = [hashes[each.namespace] for each in labels]
    head["session_hash"] = [session_hash(each.namespace, each.session) for each in labels]
    head["superseded"] = [each.superseded_by is not None for each in labels]
    head["passages"] = [0 if vector is None else len(vector) for vector in vectors]
    return Events(
        head,
        Ragged.of([each.encode() for each in labels]),
        Ragged.of([draft["text"].encode() for draft in drafts]),
        Ragged.of([b"" if vector is None else vector.tobytes() for vector in vectors]),
    )


def to_draft(event: Events) -> Draft:
    """The fields of one event, to be changed into the memory's next version."""
    [head], [labels] = event.head, decode_labels(event.labels.values())
    vector = np.frombuffer(event.vectors.value(0), "<f4")
    return {
        **labels._asdict(),
        **{field: head[field].item() for field in _HEAD_FIELDS},
        "text": str(event.text.value(0), "utf-8"),
        "vector": vector.reshape(head["passages"], -1) if head["passages"] else None,
    }


def dimensions_of(events: Events) -> set[int]:
    passages = events.head["passages"]
    embedded = passages > 0
    return set((np.diff(events.vectors.offsets)[embedded] // (4 * passages[embedded])).tolist())
