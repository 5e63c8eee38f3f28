"""Every field counts towards the size of a batch."""

import pytest

from longhold import bulk
from longhold.actors.client.connection import Connection

LIMIT = 20_000
ESCAPED = "\x01" * 500  # six bytes each as JSON


@pytest.mark.parametrize(
    "fields",
    [
        {"tags": ["t" * 500] * 8},
        {"tags": [ESCAPED]},
        {"id": "明" * 170},
        {"id": ESCAPED},
        {"namespace": "n" * 512},
        {"session": "s" * 512},
        {"speaker": "s" * 512},
        {"metadata": {"k": "🚉" * 500}},
        {"text": "🚉" * 500, "vector": [1.0]},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_batch_exceeds_its_limit_by_one_record_at_most(store, monkeypatch, fields):
    batches, write = [], Connection.write_counting

    def watched(self, command, **options):
        batches.append(command.drafts.sizes)
        return write(self, command, **options)

    monkeypatch.setattr(bulk, "BATCH_BYTES", LIMIT)
    monkeypatch.setattr(Connection, "write_counting", watched)
    store.remember_many([{"text": "a", **fields}] * 60)
    assert sum(map(len, batches)) == 60 and max(sizes[:-1].sum() for sizes in batches) <= LIMIT
