import sqlite3
from contextlib import closing, suppress

import pytest
from file_contract import InFiles

from longhold.adapters.backends import manifests
from longhold.adapters.backends.contract import BackendContract, held_by, store
from longhold.adapters.backends.rows import encode_rows
from longhold.adapters.backends.samples import numbered, sample_events
from longhold.domain.errors import Damaged, InvalidInput, NewerFormat


@pytest.fixture
def url():
    return "sqlite:memories.db"


class TestContract(BackendContract):
    pass


class TestSqlite(InFiles):
    def test_another_programs_database_is_left_alone(self, connect, tmp_path):
        with closing(sqlite3.connect(path := tmp_path / "memories.db")) as db:
            db.execute("CREATE TABLE invoices (total)")
        before = path.read_bytes()
        with pytest.raises(InvalidInput, match="another program's"):
            store(connect("writer"), sample_events([1]))
        assert path.read_bytes() == before

    def test_a_repair_of_keys_out_of_order_holds_or_is_refused(self, backend, connect, tmp_path):
        store(backend, events := sample_events(range(1, 41)))
        backend.close()
        sound = (path := tmp_path / "memories.db").read_bytes()
        for row in encode_rows(events):
            at = sound.index(row) - 5  # its slot's number, before the record's header
            path.write_bytes(sound[:at] + bytes([sound[at] ^ 64]) + sound[at + 1 :])
            with closing(connect("writer")) as mender, suppress(Damaged):
                store(mender, events)
                assert held_by(mender) == list(range(1, 41))

    def test_compact_gives_space_back(self, backend, tmp_path):
        store(backend, sample_events(range(1, 1000), dimensions=384))
        backend.delete(numbered(*range(2, 1000)))
        backend.compact()
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 100_000

    def test_a_newer_format_is_not_taken_for_damage(self, backend, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(manifests, "FORMAT", manifests.FORMAT + 1)
            store(backend, sample_events([1]))
        with pytest.raises(NewerFormat):
            backend.manifest()
