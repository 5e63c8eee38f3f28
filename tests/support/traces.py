"""What a store really holds: as its calls tell it, and as its files and servers do."""

import dataclasses
from pathlib import Path

import pyarrow.parquet as pq


def contents(store):
    """Every field of every version of every memory that shows."""
    return {
        (namespace, memory.id): [plain(each) for each in store.history(memory.id, namespace=namespace)]
        for namespace in store.namespaces()
        for memory in store.browse(namespace=namespace)
    }


def plain(memory):
    fields = {field.name: getattr(memory, field.name) for field in dataclasses.fields(memory)}
    return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in fields.items()}


def texts(store, **options):
    return {memory.id: memory.text for memory in store.browse(**options)}


def stored_bytes(folder, redis=None):
    """By place. Parquet is compressed, so its rows come decoded too."""
    found = {}
    for path in Path(folder).rglob("*"):
        try:
            if path.is_file():
                rows = pq.ParquetFile(path).read().to_pylist() if path.suffix == ".parquet" else []
                found[str(path.relative_to(folder))] = path.read_bytes() + repr(rows).encode()
        except FileNotFoundError:  # merged into another meanwhile
            return stored_bytes(folder, redis)
    if redis:
        with redis.client() as client:
            found["redis"] = b"".join(value for key in client.keys("*:events") for value in client.hvals(key))
    return found


def places_with(word, folder, redis=None):
    return sorted(place for place, data in stored_bytes(folder, redis).items() if word.encode() in data)


def is_whole(store):
    """Asks nothing of the backends, so waiting for this shows that they heal by themselves."""
    return all(each.healthy and each.complete and not each.lag for each in store.status().backends.values())


def fill(store, count=40):
    """Memories with every field set, and with edits, a forget and a supersession among them."""
    tiers = ("identity_core", "active_context", "long_term", "archive")
    for start in range(0, count, 8):
        store.remember_many(
            {
                "id": f"m{n}", "text": f"note {n} é", "namespace": ("default", "other")[n % 5 == 4],
                "tier": tiers[n % 4], "kind": ("episodic", "semantic")[n % 2], "importance": n % 10 / 10,
                "tags": [f"t{n}"], "metadata": {"n": n, "deep": [1.0, None, {"b": True}]}, "session": "s",
                "created_at": "2024-02-29T01:02:03.000004", "expires_at": "2999-01-01", "vector": [1, n, 0.5],
            }
            for n in range(start, start + 8)
        )  # fmt: skip
    store.update("m1", text="edited", tier="archive", vector=[0, 1, 0])
    store.reinforce("m2")
    store.forget("m3")
    store.remember("newer", id="new", supersedes="m5")
    return contents(store)


def delete(path):
    path.unlink()


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 0x10
    path.write_bytes(data)
