import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from longhold.adapters.backends.samples import contents, sample_events, sample_tombstones
from longhold.adapters.transfer.tables import SCHEMA, from_table, to_table
from longhold.domain.errors import InvalidInput
from longhold.domain.history.events import NEVER, Events
from longhold.domain.model.labels import TIERS, decode_labels


@pytest.mark.parametrize("seed", range(20))
def test_any_part_of_a_table_gives_its_events_back(seed):
    rng = random.Random(seed)
    dead = sample_tombstones(rng.sample(range(1, 41), rng.choice([0, 10, 40])))
    events = Events.concat([dead, sample_events(range(1, 41), seed=seed)]).in_order()
    start, stop = sorted(rng.choices(range(41), k=2))
    part, table = events.slice(start, stop), to_table(events)
    table.validate(full=True)
    pq.write_table(to_table(part), file := io.BytesIO(), row_group_size=7)
    for each in (to_table(part), table.slice(start, stop - start), pq.read_table(file)):
        assert contents(from_table(each)) == contents(part)


def test_no_events_make_a_table_with_every_column():
    assert to_table(Events.empty()) == SCHEMA.empty_table()


def test_columns_hold_plain_values():
    events = sample_events(range(1, 30))
    labels = decode_labels(events.labels.values())
    for at, row in enumerate(to_table(events).to_pylist()):
        head = events.head[at]
        assert (row["id"], row["tags"]) == (labels[at].id, labels[at].tags)
        assert json.loads(row["metadata"]) == labels[at].metadata
        assert row["text"].encode() == events.text.value(at)
        assert row["tier"] == TIERS[head["tier"]]
        assert (row["expires_at"] is None) == (head["expires_at"] == NEVER)
        assert list(map(len, row["vectors"])) == [4] * head["passages"]


def test_a_tombstone_says_nothing_of_its_memory():
    (row,) = to_table(sample_tombstones([1])).to_pylist()
    assert row["forgotten"]
    assert {row[name] for name in ("id", "namespace", "text", "tags", "metadata", "tier")} == {None}


def test_an_edited_row_fails_its_checksum():
    rows = to_table(sample_events([1, 2], dimensions=0)).to_pylist()
    rows[0]["text"] = "edited"
    assert from_table(pa.Table.from_pylist(rows, SCHEMA)).intact().numbers.tolist() == [2]


def test_another_table_is_refused():
    table = to_table(sample_events([1]))
    with pytest.raises(InvalidInput, match="lacks text"):
        from_table(table.drop_columns("text"))
    with pytest.raises(InvalidInput, match="not one of events"):
        from_table(table.set_column(0, "number", pa.array(["one"])))
