import pyarrow.parquet as pq
import pytest
from file_contract import InFiles

from longhold.adapters.backends.contract import BackendContract, held_by, store
from longhold.adapters.backends.samples import sample_events
from longhold.domain.errors import Damaged


@pytest.fixture
def url():
    return "parquet:cold"


class TestContract(BackendContract):
    pass


class TestParquet(InFiles):
    def legible(self, path):
        if path.suffix == ".parquet":  # compression would hide the text from a search
            return str(pq.read_table(path)["text"].to_pylist()).encode()
        return path.read_bytes()

    def test_small_writes_make_few_files_that_any_reader_can_read(self, backend, tmp_path):
        for number in range(1, 101):
            store(backend, sample_events([number]))
        assert len(list(tmp_path.glob("cold/*.parquet"))) <= 7
        assert sorted(pq.read_table(tmp_path / "cold")["number"].to_pylist()) == list(range(1, 101))
        backend.compact()
        assert len(list(tmp_path.glob("cold/*.parquet"))) == 1

    def test_a_lost_file_is_missed_until_all_its_events_are_back(self, backend, connect, tmp_path):
        store(backend, sample_events([1, 2, 3]))
        next(tmp_path.glob("cold/*.parquet")).unlink()
        assert not backend.holds_all()
        store(backend, sample_events([2, 4]))
        backend.compact()
        assert not connect().holds_all()
        store(backend, sample_events([1, 3]))
        assert backend.holds_all()
        assert held_by(backend) == [1, 2, 3, 4]

    def test_a_lost_manifest_is_damage(self, backend, tmp_path):
        store(backend, sample_events([1]))
        (tmp_path / "cold/_longhold.json").unlink()
        with pytest.raises(Damaged, match="manifest is missing"):
            backend.manifest()

    def test_only_its_own_leftovers_are_removed(self, backend, tmp_path):
        store(backend, sample_events([1]))
        for name in ("notes.parquet", f"events-{2:012}-{2:012}-{0:016}.parquet", ".x.unfinished"):
            (tmp_path / "cold" / name).write_text("left over")
        backend.compact()
        assert [path.name for path in tmp_path.glob("cold/*") if path.read_bytes() == b"left over"] == [
            "notes.parquet"
        ]
