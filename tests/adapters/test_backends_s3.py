import uuid

import pytest
from server_contract import OnAServer
from servers import S3Server

from longhold.adapters.backends import s3
from longhold.adapters.backends.contract import BackendContract, BackendFixtures, held_by, store
from longhold.adapters.backends.samples import sample_events
from longhold.domain.errors import Unavailable


@pytest.fixture(scope="module")
def server():
    with S3Server() as server:
        yield server


@pytest.fixture
def url(server):
    return server.url_of(f"cold/{uuid.uuid4()}")


class TestContract(BackendContract):
    def test_it_behaves_like_a_dict(self, connect):
        """One seed: the others run the same code on a local folder, which is quicker."""
        super().test_it_behaves_like_a_dict(connect, 0)


class TestOnAServer(OnAServer):
    module = s3


class TestS3(BackendFixtures):
    def test_a_missing_bucket_is_not_made(self, connect, url):
        with pytest.raises(Unavailable, match="NO_SUCH_BUCKET"):
            connect("writer", url=url.replace("@bucket", "@other"))

    def test_keys_and_endpoint_may_come_from_the_environment(self, connect, server, monkeypatch):
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.endpoint)
        store(connect("writer", url="parquet+s3://bucket/a%20prefix/"), sample_events([1]))
        assert held_by(connect(url=server.url_of("a%20prefix"))) == [1]
