"""A plain program and a Ray driver share one store."""

import time

import pytest
from processes import host_of, kill, wait_until
from steering import run


def is_ray_actor(process):
    return process.cmdline()[0].startswith("ray::")


@pytest.mark.parametrize("first", ["plain", "driver"])
def test_they_share_a_store_in_either_order_also_while_the_router_is_killed(client, guest, shared, first):
    plain = guest()
    programs = {"plain": plain, "driver": client}
    run(programs[first], f"store := open_store({first!r}), fill(store)")
    for name, program in programs.items():
        run(program, f"store := open_store({first!r}), traffic := Traffic(store, {name!r})")
    assert is_ray_actor(host_of(shared / first)) == (first == "driver")
    assert plain("pid_of_router(store)") == client("pid_of_router(store)")

    def await_both(since):
        wait_until(
            lambda: all(each(f"traffic.has_gone_on({since})") is True for each in (plain, client)), 150
        )

    await_both(0)
    for _ in range(2):  # either may start the next one
        kill([host_of(shared / first)])
        await_both(time.time())
    outcomes = [each("traffic.stop()") for each in (plain, client)]
    assert [(each["lost"], each["twice"]) for each in outcomes] == [([], [])] * 2
    for program in (plain, client):
        assert program("store.count(namespace='traffic')") == sum(each["written"] for each in outcomes)
    assert plain("'ray' in sys.modules") is False
    assert client("store.sync(), store.verify().faults")[1] == []
    run(plain, "store.shutdown()")
    assert client("store.count()").startswith("Closed")


def test_an_idle_host_gives_way_to_a_driver(client, guest, shared):
    run(guest(LONGHOLD_IDLE_SECONDS="600"), "store := open_store('idle'), store.remember('a'), store.close()")
    assert client("(store := open_store('idle')).count()") == 1
    assert is_ray_actor(host_of(shared / "idle"))
    run(client, "store.shutdown()")


def test_a_forked_child_of_a_driver_uses_its_handle_and_leaves_it_whole(cluster, guest):
    driver = guest(**cluster.environment)
    run(driver, "ray().init(logging_level='error'), store := open_store('fork'), store.remember('parent')")
    router = driver("pid_of_router(store)")
    in_child = "store.remember('child').text, store.count(), pid_of_router(open_store('fork'))"
    assert driver(f"in_a_fork(lambda: [{in_child}])") == ["child", 2, router]
    assert "does not survive a fork" in driver("in_a_fork(lambda: open_store('other', runtime='ray'))")
    assert driver("store.count(), pid_of_router(store)") == [2, router]
    run(driver, "store.shutdown()")
    assert driver.leave() == (0, "", "")
