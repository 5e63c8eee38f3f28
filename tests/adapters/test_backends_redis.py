import pytest
from server_contract import OnASharedServer, assert_no_password
from servers import PASSWORD, RedisServer

from longhold.adapters.backends import redis
from longhold.adapters.backends.contract import BackendContract, BackendFixtures, held_by, store
from longhold.adapters.backends.samples import STORE_ID, manifest_at, numbered, sample_events
from longhold.domain.errors import Damaged, InvalidInput, Unavailable

EVENTS, NUMBERS, LEASE = (f"longhold:{STORE_ID}:{name}" for name in ("events", "numbers", "lease"))


@pytest.fixture(scope="module")
def server():
    with RedisServer(password=PASSWORD) as server:
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def url(server, client):
    client.flushall()
    client.config_set("maxmemory", 0)
    return server.url


class TestContract(BackendContract):
    pass


class TestOnAServer(OnASharedServer):
    module = redis


class TestRedis(BackendFixtures):
    def test_reading_makes_no_key(self, connect, client):
        assert held_by(connect()) == []
        assert client.keys() == []

    def test_a_flush_is_noticed(self, backend, client):
        store(backend, sample_events([1]))
        client.flushall()
        assert not backend.holds_all()
        with pytest.raises(Unavailable, match="position"):
            backend.persist(sample_events([2]), manifest_at(2), manifest_at(1).position)
        assert client.keys() == []

    def test_lost_fields_are_missed_until_they_are_stored_or_deleted(self, backend, client):
        store(backend, sample_events([1, 2, 3]))
        client.hdel(EVENTS, 1, 2)
        store(backend, sample_events([4, 5]))
        assert not backend.holds_all()
        assert held_by(backend) == [3, 4, 5]
        store(backend, sample_events([2]))
        assert not backend.holds_all()
        backend.delete(numbered(1))
        assert backend.holds_all()

    @pytest.mark.parametrize(
        "command", [("DEL", EVENTS), ("DEL", NUMBERS), ("HDEL", EVENTS, "manifest")], ids=" ".join
    )
    def test_a_lost_key_is_damage(self, backend, client, command):
        store(backend, sample_events([1, 2]))
        client.execute_command(*command)
        assert not backend.holds_all()
        for call in (backend.manifest, lambda: held_by(backend)):
            with pytest.raises(Damaged):
                call()
        backend.clear()
        store(backend, sample_events([1]))
        assert backend.holds_all()

    def test_a_key_of_another_type_is_damage(self, backend, client):
        client.set(EVENTS, "text")
        with pytest.raises(Damaged, match="another type"):
            backend.manifest()
        backend.clear()
        assert backend.manifest() is None

    def test_a_lost_lease_is_taken_again(self, backend, client):
        client.delete(LEASE)
        store(backend, sample_events([1]))
        backend.claim("writer")
        assert client.pttl(LEASE) > 0

    def test_garbled_events_are_left_out(self, backend, client):
        store(backend, sample_events([1, 2, 3, 4]))
        client.hset(EVENTS, mapping={1: client.hget(EVENTS, 1)[:-1], 2: client.hget(EVENTS, 4), 3: b""})
        assert held_by(backend) == [4]

    def test_full_memory_refuses_a_batch_whole_and_still_lets_go(self, backend, client, connect):
        client.config_set("maxmemory", client.info()["used_memory"] + 2**21)
        stored = 0
        with pytest.raises(Unavailable, match="maxmemory"):
            while stored < 10_000:
                store(backend, sample_events(range(stored + 1, stored + 101), dimensions=384))
                stored += 100
        assert backend.manifest() == manifest_at(stored)
        assert held_by(backend) == list(range(1, stored + 1))
        client.config_set("maxmemory", 1)
        successor = connect("writer")
        successor.delete(numbered(1))
        assert successor.holds_all()
        successor.clear()
        assert successor.manifest() is None

    def test_a_restart_brings_back_the_snapshot(self, connect):
        with RedisServer() as server, server.client() as client:
            store(backend := connect("writer", url=server.url), sample_events([1]))
            client.save()
            store(backend, sample_events([2]))
            server.kill()
            server.start()
            assert (again := connect("writer", url=server.url)).manifest() == manifest_at(1)
            assert held_by(again) == [1]

    def test_tls_checks_the_certificate(self, connect):
        with RedisServer(password=PASSWORD, tls=True) as server:
            store(backend := connect("writer", url=server.url), sample_events([1]))
            assert held_by(backend) == [1]
            with pytest.raises(Unavailable, match="certificate verify failed") as caught:
                connect(url=server.url.partition("?")[0]).manifest()
            assert_no_password(caught)
            with pytest.raises(Unavailable, match="No such file"):
                connect(url=server.url + ".missing").manifest()

    @pytest.mark.parametrize("rest", ["", "127.0.0.1:port", "127.0.0.1:0", "127.0.0.1/name", "127.0.0.1/0/1"])
    def test_a_malformed_url_is_refused(self, connect, rest):
        with pytest.raises(InvalidInput, match="write the URL as"):
            connect(url=f"redis://{rest}")
