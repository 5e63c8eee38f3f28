import needs
import processes
import psutil
import pytest
from guests import Guest
from processes import wait_until


@pytest.fixture
def guest(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    needs.own_mounts()
    guest = Guest("small_disk_guest.py", disk / "store", tmp_path, {})
    yield guest
    kill_host(guest)
    guest.kill()


def kill_host(guest):
    processes.kill([psutil.Process(guest("store.status().actors[0].pid"))])


def test_writes_are_refused_reads_go_on_and_it_recovers(guest):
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
    kill_host(guest)
    assert_reads_work_and_writes_do_not()

    guest("(store.path.parent / 'ballast').unlink()")
    assert guest("store.remember('there is room again', id='later').version") == 1
    is_whole = "all(b.healthy and b.complete and not b.lag for b in store.status().backends.values())"
    wait_until(lambda: guest(is_whole) is True)
    assert guest("store.compact(), store.count(), store.verify().faults") == [None, 400, []]
