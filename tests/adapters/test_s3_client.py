"""What the S3 backend really sends, seen from a proxy."""

import os
import re
import uuid

import pytest
from proxy import Proxy
from servers import S3Server

from longhold.actors.client import discovery
from longhold.actors.runtime.threads import ThreadRuntime
from longhold.adapters.backends import s3
from longhold.adapters.backends.contract import BackendFixtures, held_by, store
from longhold.adapters.backends.samples import numbered, sample_events
from longhold.domain.errors import Unavailable

CONFIG = (
    "[default]\nregion = eu-west-2\ns3 =\n  max_queue_size = 5\n[profile work]\nregion=ap-south-1 # office\n"
)


@pytest.fixture(scope="module")
def server():
    with S3Server() as server:
        yield server


@pytest.fixture
def proxy(server):
    with Proxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def url(server, proxy):
    return proxy.before(server.url_of(uuid.uuid4()))


def refuse(proxy, status, code, is_refused):
    """Answers the requests that `is_refused` picks by their first line."""

    def answer(sent):
        if (line := re.match(rb"(GET|PUT|HEAD|DELETE|POST) /\S*", sent)) and is_refused(line[0]):
            body = f"<Error><Code>{code}</Code><Message>no</Message></Error>" * bool(
                code and line[1] != b"HEAD"
            )
            head = f"HTTP/1.1 {status} No\r\nConnection: close\r\nContent-Length: {len(body)}"
            return f"{head}\r\n\r\n{body}".encode()

    proxy.answer = answer


def test_actors_with_another_home_are_told_where_the_users_files_are(open_store, tmp_path, monkeypatch):
    (tmp_path / ".aws").mkdir()
    (config := tmp_path / ".aws/config").write_text(CONFIG)
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})  # the actors write to it
    monkeypatch.setattr(discovery, "ThreadRuntime", lambda idle, **_: ThreadRuntime(idle, owns_process=True))
    open_store()
    assert os.environ["AWS_CONFIG_FILE"] == str(config)
    assert "AWS_SHARED_CREDENTIALS_FILE" not in os.environ


class TestS3Client(BackendFixtures):
    @pytest.mark.parametrize(
        ("config", "variables", "option", "region"),
        [
            (CONFIG, {}, "", "eu-west-2"),
            (CONFIG, {"AWS_PROFILE": "work"}, "", "ap-south-1"),
            (CONFIG, {"AWS_DEFAULT_REGION": "eu-north-1"}, "", "eu-north-1"),
            (CONFIG, {"AWS_REGION": "eu-north-1"}, "&region=sa-east-1", "sa-east-1"),
            ('[default]\nregion = "eu-west-3"', {}, "", "eu-west-3"),
            ("", {}, "", "us-east-1"),
        ],
    )
    def test_requests_are_signed_for_the_users_region(
        self, connect, proxy, url, tmp_path, monkeypatch, config, variables, option, region
    ):
        (tmp_path / ".aws").mkdir()
        (tmp_path / ".aws/config").write_text(config)
        for name in ("REGION", "DEFAULT_REGION", "PROFILE", "CONFIG_FILE", "SHARED_CREDENTIALS_FILE"):
            monkeypatch.delenv(f"AWS_{name}", raising=False)
        for name, value in (variables | {"HOME": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)
        seen = set()
        proxy.answer = lambda sent: seen.update(re.findall(rb"/([\w-]+)/s3/aws4_request", sent))
        connect(url=url + option).manifest()
        assert seen == {region.encode()}

    @pytest.mark.parametrize(
        ("status", "code"),
        [(503, "SlowDown"), (503, "ServiceUnavailable"), (503, ""), (500, "InternalError")],
    )
    def test_each_kind_of_request_is_retried(self, backend, proxy, monkeypatch, status, code):
        monkeypatch.setattr(s3, "_PAUSES", (0,) * 4, raising=False)
        refused = []

        def once_a_file(line):
            kind = re.sub(rb"events-.*", b"", line)
            return kind not in refused and not refused.append(kind)

        refuse(proxy, status, code, once_a_file)
        store(backend, sample_events([1, 2]))
        backend.delete(numbered(1))
        assert backend.holds_all() and held_by(backend) == [2]
        assert {line.split()[0] for line in refused} == {b"HEAD", b"GET", b"PUT", b"DELETE"}

    @pytest.mark.parametrize(("status", "code", "tries"), [(503, "SlowDown", 5), (403, "AccessDenied", 1)])
    def test_a_lasting_refusal_ends_the_call(self, backend, proxy, monkeypatch, status, code, tries):
        monkeypatch.setattr(s3, "_PAUSES", (0,) * 4, raising=False)
        seen = []
        refuse(proxy, status, code, lambda line: not seen.append(line))
        with pytest.raises(Unavailable):
            backend.manifest()
        assert len(seen) == tries

    def test_a_file_is_fetched_once_for_a_run_of_small_queries(self, backend, proxy):
        store(backend, sample_events(range(1, 31)))
        fetched = []
        proxy.answer = lambda sent: fetched.extend(re.findall(rb"^GET \S*\.parquet", sent))
        steps = [backend.query(first, first + 9).numbers.tolist() for first in (1, 11, 21, 1)]
        assert steps == [list(range(first, first + 10)) for first in (1, 11, 21, 1)]
        assert len(fetched) == 2  # the second run reads it afresh
