import needs
import private_clusters
import pytest
from guests import Guest
from private_clusters import wait_until


@pytest.fixture
def guest(tmp_path, own_runtime):
    (disk := tmp_path / "disk").mkdir()
    needs.own_mounts()
    guest = Guest("small_disk_guest.py", disk / "store", tmp_path, {})
    yield guest
    guest.kill()


def test_writes_are_refused_reads_go_on_and_it_recovers(guest, own_runtime):
    def assert_reads_work_and_writes_do_not():
        assert guest("fill_disk()") is True
        refusal = guest("store.remember('refused ' * 2000, id='refused')")
        assert refusal.startswith("WriteFailed") and "No space left on device" in refusal
        assert guest("store.count(), store.get('m7').text, store.get('refused')") == [399, "word7", None]
        assert guest("[store.recall(word)[0].memory.id for word in ('word7', 'word399')]") == ["m7", "m399"]

    guest("store.remember_many({'id': f'm{n}', 'text': f'word{n}'} for n in range(400))")
    guest("store.forget('m1')")
    assert_reads_work_and_writes_do_not()
    assert "No space left on device" in guest("store.compact()")
    private_clusters.kill_all(own_runtime)
    assert_reads_work_and_writes_do_not()

    guest("(store.path.parent / 'ballast').unlink()")
    assert guest("store.remember('there is room again', id='later').version") == 1
    is_whole = "all(b.healthy and b.complete and not b.lag for b in store.status().backends.values())"
    wait_until(lambda: guest(is_whole) is True)
    assert guest("store.compact(), store.count(), store.verify().faults") == [None, 400, []]
