import pytest
from server_contract import OnASharedServer
from servers import PostgresServer

from longhold.adapters.backends import postgresql
from longhold.adapters.backends.contract import BackendContract, BackendFixtures, held_by, store
from longhold.adapters.backends.samples import manifest_at, numbered, sample_events
from longhold.domain.errors import Damaged, Unavailable


@pytest.fixture(scope="module")
def server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture
def url(server):
    with server.client() as client:
        client.execute("DROP TABLE IF EXISTS longhold_stores, longhold_events")
    return server.url


class TestContract(BackendContract):
    pass


class TestOnAServer(OnASharedServer):
    module = postgresql


class TestPostgres(BackendFixtures):
    def test_reading_makes_no_table(self, connect, client):
        assert held_by(connect()) == []
        assert client.execute("SELECT FROM pg_tables WHERE tablename LIKE 'longhold%'").fetchall() == []

    def test_what_was_acknowledged_survives_a_kill(self, backend, connect, server):
        store(backend, sample_events([1, 2]))
        server.kill()
        server.start()
        assert held_by(connect("writer")) == [1, 2]

    def test_a_batch_that_fails_half_way_changes_nothing(self, backend, client):
        store(backend, sample_events([1]))
        client.execute("ALTER TABLE longhold_events ADD CHECK (number < 3)")
        with pytest.raises(Unavailable, match="check constraint"):
            store(backend, sample_events([1, 2, 3]))
        assert backend.manifest() == manifest_at(1)
        assert held_by(backend) == [1]

    def test_an_emptied_table_is_noticed(self, backend, client):
        store(backend, sample_events([1, 2]))
        client.execute("TRUNCATE longhold_events")
        store(backend, sample_events([3]))
        assert not backend.holds_all()
        store(backend, sample_events([1, 2]))
        assert backend.holds_all()

    @pytest.mark.parametrize(
        "sql", ["DROP TABLE longhold_stores", "UPDATE longhold_stores SET manifest = substr(manifest, 1, 50)"]
    )
    def test_a_lost_manifest_is_damage(self, backend, client, connect, sql):
        store(backend, sample_events([1]))
        client.execute(sql)
        for each in (connect(), successor := connect("writer")):
            with pytest.raises(Damaged):
                each.manifest()
        successor.clear()
        assert successor.manifest() is None

    def test_compact_vacuums(self, backend, client):
        store(backend, sample_events(range(1, 100)))
        backend.delete(numbered(*range(1, 100)))
        size = "SELECT pg_relation_size('longhold_events')"
        assert client.execute(size).fetchone() != (0,)
        backend.compact()
        assert client.execute(size).fetchone() == (0,)
