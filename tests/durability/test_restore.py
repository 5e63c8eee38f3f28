import shutil

import pytest
import stores
from servers import PostgresServer, S3Server
from traces import contents, fill, flip, stored_bytes, texts

import longhold
from longhold import restoring
from longhold.domain.history import absorbing


@pytest.fixture
def source(store):
    """A cold folder on its own, and what it holds."""
    expected = fill(store)
    store.shutdown()
    return (store.path / "cold").rename(store.path.with_name("cold")), expected


def test_it_only_reads_its_source_and_makes_a_store_with_a_new_id(source, store, tmp_path):
    cold, expected = source
    before = stored_bytes(cold)
    with longhold.restore(tmp_path / "copy", f"parquet:{cold}") as copy:
        assert contents(copy) == expected
        assert copy.get("m3") is None
        assert copy.status().store_id not in (store.path / "longhold.toml").read_text()
        assert copy.update("m1", text="goes on").version == 3
        copy.sync()
    assert stored_bytes(cold) == before


@pytest.mark.parametrize("kind", [PostgresServer, S3Server])
def test_a_lost_folder_comes_back_from_a_server(open_store, tmp_path, monkeypatch, kind):
    with kind() as server:
        store = open_store(backends={"db": "sqlite:db", "far": server.url})
        expected = fill(store)
        store.shutdown()
        shutil.rmtree(store.path)
        with longhold.restore(tmp_path / "copy", server.url) as copy:
            assert contents(copy) == expected


def test_a_source_that_was_not_sent_everything_needs_partial(open_store, tmp_path):
    store = open_store(routing=[{"where": {"id": "b"}, "strategy": "selective", "to": ["db"]}])
    store.remember_many({"id": id, "text": id} for id in "abc")
    stores.put_away(store)
    with pytest.raises(longhold.InvalidInput, match="partial=True"):
        longhold.restore(tmp_path / "copy", f"parquet:{store.path}/cold")
    with longhold.restore(tmp_path / "copy", f"parquet:{store.path}/cold", partial=True) as copy:
        assert texts(copy) == {"a": "a", "c": "c"}


def test_a_damaged_source_leaves_no_store_that_looks_whole(source, open_store, tmp_path):
    flip(next(source[0].glob("*.parquet")))
    with pytest.raises(longhold.Damaged, match="partial=True"):
        longhold.restore(tmp_path / "copy", f"parquet:{source[0]}")
    with pytest.raises(longhold.Unavailable, match="has not finished"):
        open_store("copy")


def test_one_of_two_stores_on_a_server_must_be_named(on_redis, redis, tmp_path):
    stores = [on_redis(name) for name in ("one", "two")]
    for store in stores:
        store.remember(store.path.name, id="a")
        store.sync()
    wanted = stores[1].status().store_id
    with pytest.raises(longhold.InvalidInput, match=wanted):
        longhold.restore(tmp_path / "copy", redis.url)
    with longhold.restore(tmp_path / "copy", f"{redis.url}?store={wanted}") as copy:
        assert texts(copy) == {"a": "two"}


def test_one_that_was_cut_short_goes_on(source, tmp_path, monkeypatch):
    cold, expected = source
    monkeypatch.setattr(absorbing, "_ABSORB_EVENTS", 10)

    def read_a_little(backend, first, *rest, read=restoring._read):
        if first > 20:
            raise KeyboardInterrupt
        return read(backend, first, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(restoring, "_read", read_a_little)
        longhold.restore(tmp_path / "copy", f"parquet:{cold}")
    stores.stop(gracefully=False)
    with longhold.restore(tmp_path / "copy", f"parquet:{cold}") as copy:
        assert contents(copy) == expected


def test_it_never_writes_over_a_store_or_its_own_source(source, store, tmp_path):
    cold, before = source[0], stored_bytes(source[0])
    with pytest.raises(longhold.InvalidInput, match="already a store"):
        longhold.restore(store.path, f"parquet:{cold}")
    with pytest.raises(longhold.InvalidInput, match="no store in"):
        longhold.restore(tmp_path / "copy", f"parquet:{tmp_path}/nothing")
    with pytest.raises(longhold.LongholdError, match="is not empty"):
        longhold.restore(tmp_path, f"parquet:{cold}")
    assert stored_bytes(cold) == before
