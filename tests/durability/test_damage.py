"""One copy is harmed while the store is down."""

import shutil
import stat
from contextlib import closing, suppress

import pytest
import stores
from processes import wait_until
from servers import RedisServer
from traces import contents, cut_short, delete, fill, flip, texts

import longhold
from longhold.adapters.backends import manifests
from longhold.adapters.backends.registry import make_backend
from longhold.adapters.storage import event_files, log_frames, settings_file
from longhold.domain.ports import Location

FILES = {
    "log": "log/*.log",
    "partitions": "partitions/*/[0-9]*.arrow",
    "search index": "partitions/*/index-*.arrow",
    "sqlite": "memories.db",
    "cold": "cold/*.parquet",
    "cold manifest": "cold/_longhold.json",
}


def restored(folder, source):
    with longhold.restore(folder, source) as store:
        return contents(store)


def assert_every_copy_holds(store, expected, tmp_path):
    assert contents(store) == expected
    store.sync()
    assert store.verify().faults == []
    stores.put_away(store)
    assert restored(tmp_path / "from-db", f"sqlite:{store.path}/memories.db") == expected
    assert restored(tmp_path / "from-cold", f"parquet:{store.path}/cold") == expected


def stop(store, keep_log):
    """A close that erases, or a graceful stop, leaves the log empty."""
    store.sync()
    (stores.crash if keep_log else stores.put_away)(store)


@pytest.fixture
def filled(open_store):
    store = open_store(partition_capacity=16)
    return store, fill(store)


@pytest.mark.parametrize("harm", [delete, cut_short, flip])
@pytest.mark.parametrize("part", FILES)
def test_harmed_files_are_repaired(filled, open_store, tmp_path, part, harm):
    store, expected = filled
    stop(store, keep_log=part == "log")
    harmed = [path for path in store.path.glob(FILES[part]) if path.stat().st_size]
    assert harmed
    for path in harmed:
        harm(path)
    assert_every_copy_holds(open_store(), expected, tmp_path)


@pytest.mark.parametrize("gracefully", [True, False])
@pytest.mark.parametrize("part", ["log", "partitions", "cold"])
def test_a_deleted_folder_is_rebuilt(filled, open_store, tmp_path, part, gracefully):
    store, expected = filled
    # A write does not wait for a slow backend, so on a busy machine the log may be its only copy for a while.
    wait_until(lambda: not store.status().backends["db"].lag)
    (stores.put_away if gracefully else stores.crash)(store)
    shutil.rmtree(store.path / part, ignore_errors=not gracefully)
    assert_every_copy_holds(open_store(), expected, tmp_path)


@pytest.mark.parametrize("part", ["sqlite", "cold"])
def test_a_flipped_byte_in_a_backend_is_mended_unasked(filled, open_store, tmp_path, part):
    store, expected = filled
    stores.put_away(store)
    path = next(store.path.glob(FILES[part]))
    flip(path, path.read_bytes().index(b"note 7") if part == "sqlite" else None)
    source = f"sqlite:{path}" if part == "sqlite" else f"parquet:{path.parent}"
    with pytest.raises(longhold.Damaged):
        restored(tmp_path / "before", source)
    store = open_store()
    with closing(make_backend(Location(source, tmp_path, None))) as backend:
        wait_until(lambda: len(backend.query(1, 1000).intact()) == store.status().events)
    assert any("had to be mended" in warning for warning in store.status().warnings)
    stores.crash(store)
    assert restored(tmp_path / "after", source) == expected


def test_status_tells_of_a_repair(filled, open_store):
    store, _ = filled
    stores.put_away(store)
    flip(path := min(store.path.glob(FILES["partitions"])))
    assert any(f"{path} is damaged" in warning for warning in open_store().status().warnings)


def test_lost_settings_come_back_from_a_backend(filled, open_store):
    store, expected = filled
    stores.put_away(store)
    (store.path / "longhold.toml").unlink()
    assert contents(open_store()) == expected


def test_settings_that_were_cut_short_are_refused_and_not_filled_with_defaults(filled, open_store):
    store, _ = filled
    stores.put_away(store)
    path = store.path / "longhold.toml"
    path.write_text(path.read_text().partition("[backends]")[0])
    with pytest.raises(longhold.Damaged, match="backends"):
        open_store()


@pytest.mark.parametrize("lost", [["partitions"], ["log"], ["log", "partitions"]])
def test_with_every_other_copy_gone_it_is_refused_and_not_read_as_empty(filled, open_store, lost):
    store, _ = filled
    stores.put_away(store)
    for part in [*lost, "cold"]:
        shutil.rmtree(store.path / part)
    (store.path / "memories.db").write_bytes(b"no database" * 1000)
    for _ in range(2):
        with pytest.raises(longhold.Damaged):
            open_store()


def test_a_lost_log_is_not_read_as_shorter_while_the_primary_is_down(open_store):
    with RedisServer() as redis:
        store = open_store(backends={"hot": redis.url, "cold": "parquet:cold"})
        store.remember("early", id="a")
        store.sync()
        shutil.copytree(store.path / "cold", store.path.with_name("lagging"))
        store.remember("late", id="b")
        stores.crash(store)
        for part in ("log", "cold"):
            shutil.rmtree(store.path / part)
        store.path.with_name("lagging").rename(store.path / "cold")
        redis.pause()
        with pytest.raises(longhold.Damaged, match="hot"):
            open_store()
        redis.resume()
        assert texts(open_store()) == {"a": "early", "b": "late"}


def test_what_only_redis_holds_stays_in_the_log(open_store):
    with RedisServer() as redis:
        routing = [{"strategy": "selective", "to": ["hot"]}]
        store = open_store(backends={"db": "sqlite:db", "hot": redis.url}, routing=routing)
        expected = fill(store)
        store.compact()
        stores.put_away(store)
    shutil.rmtree(store.path / "partitions")
    assert contents(open_store()) == expected


@pytest.mark.parametrize("part", ["log", "partitions", "cold"])
def test_verify_finds_and_repairs_damage_in_a_running_store(filled, part):
    store, expected = filled
    if part != "log":
        store.compact()
    flip(max(store.path.glob(FILES[part]), key=lambda path: path.stat().st_size))
    if part == "partitions":
        assert store.verify().partitions
    assert store.verify(repair=True).ok
    assert contents(store) == expected


def test_erasing_never_gives_a_damaged_file_a_fresh_checksum(filled):
    store, expected = filled
    store.compact()
    path = min(store.path.glob(FILES["partitions"]))
    flip(path, path.read_bytes().index(b"note 7"))
    store.forget("m0")
    store.compact()
    del expected["default", "m0"]
    assert contents(store) == expected


def test_a_running_store_never_hands_out_or_builds_on_a_damaged_event(filled):
    store, _ = filled
    store.compact()
    path = min(store.path.glob(FILES["partitions"]))
    flip(path, path.read_bytes().index(b"note 7"))
    assert store.update("m7", importance=1).text == "note 7 é"
    assert store.verify().ok


def test_partition_files_deleted_under_a_running_store_come_back(filled):
    store, expected = filled
    store.compact()
    shutil.rmtree(store.path / "partitions")
    store.remember("after", id="after", namespace="later")
    store.compact()
    assert contents(store).items() > expected.items()
    assert store.verify(repair=True).ok


@pytest.mark.parametrize("module", [log_frames, event_files, settings_file, manifests])
def test_a_newer_format_is_refused_and_left_alone(open_store, monkeypatch, module):
    with monkeypatch.context() as patch:
        patch.setattr(module, "FORMAT", module.FORMAT + 1)
        store = open_store()
        expected = fill(store)
        stop(store, keep_log=module is log_frames)
    with pytest.raises(longhold.NewerFormat, match="upgrade Longhold"):
        open_store()
    monkeypatch.setattr(module, "FORMAT", module.FORMAT + 1)
    assert contents(open_store()) == expected


def test_only_the_owner_can_read_the_files(filled):
    store, _ = filled
    for step in (store.sync, store.compact, store.shutdown):
        step()
        for path in [store.path, *store.path.rglob("*")]:
            with suppress(FileNotFoundError):
                assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
