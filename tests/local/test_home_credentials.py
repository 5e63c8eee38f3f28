"""A host's backends find the credentials in the home folder of the program that opens the store."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from servers import HOST, PASSWORD, PostgresServer

import longhold


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "PG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    (tmp_path / "home/.aws").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_postgresql_finds_pgpass(home, open_local):
    with PostgresServer() as server:
        (home / ".pgpass").touch(0o600)
        (home / ".pgpass").write_text(f"{HOST}:{server.port}:*:tester:{PASSWORD}\n")
        with open_local(backends={"db": f"postgresql://tester@{HOST}:{server.port}/postgres"}) as store:
            store.remember("kept")
            store.sync()
            assert [backend.healthy for backend in store.status().backends.values()] == [True]


def test_s3_finds_the_keys_and_the_region(home, open_local):
    signatures = []

    class Refusing(BaseHTTPRequestHandler):
        def refuse(self):
            signatures.append(self.headers["Authorization"])
            self.send_error(403)

        do_GET = do_HEAD = do_PUT = refuse

    (home / ".aws/credentials").write_text("[default]\naws_access_key_id = mine\naws_secret_access_key = s\n")
    (home / ".aws/config").write_text("[default]\nregion = eu-north-1\n")
    with ThreadingHTTPServer((HOST, 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(longhold.Unavailable):
            open_local().attach("s3", f"parquet+s3://bucket/cold?endpoint=http://{HOST}:{server.server_port}")
        server.shutdown()
    assert signatures and all("Credential=mine/" in each and "/eu-north-1/" in each for each in signatures)
