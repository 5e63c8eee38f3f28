"""What the server refuses before any call: strange hosts and origins, too much, and unsafe set-ups."""

import asyncio
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from http.client import HTTPSConnection

import pytest
import uvicorn
from needs import program
from processes import wait_until
from serving import serving, without_embedder
from starlette.requests import Request

from longhold.access import EVERYTHING, Access
from longhold.domain.errors import Damaged
from longhold.http import bodies, limits
from longhold.http.errors import response_to
from longhold.http.protocol import LimitedProtocol


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "memory.test:443", "Origin": "https://memory.test:443"}, 200),
        ({"Host": "LOCALHOST:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8411"}, 200),
        ({"Origin": "https://app.test"}, 200),
        ({"Host": "rebound.test", "Origin": "http://rebound.test"}, 403),
        ({"Host": "localhost.rebound.test"}, 403),
        ({"Host": "rebound.test@localhost"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "https://app.test.other.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
    ids=str,
)
def test_host_and_origin(server, headers, status):
    for method, path in (("POST", "/v1/whoami"), ("GET", "/")):
        reply = server.request(method, path, headers=headers)
        named = headers.get("Origin") if headers.get("Origin") == "https://app.test" else None
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (status, named)


def test_only_a_named_origin_passes_a_preflight(server):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin, status in (("https://app.test", 200), ("https://other.test", 403)):
        assert (
            server.request("OPTIONS", "/v1/recall", None, None, asking | {"Origin": origin}).status == status
        )


def test_too_much_is_refused_before_it_is_sent(server):
    for name, size in (("remember", limits.BODY_BYTES), ("import_file", limits.IMPORT_BYTES)):
        for more, status in ((0, 100), (1, 413)):
            line, found = server.begin(f"/v1/{name}", size + more)
            line.close()
            assert found == status
    assert server.request("POST", "/v1/remember", iter([b" " * (1 << 20)] * 17)).status == 413
    refusal = server.request("GET", "/health", headers={"X": "x" * limits.HEAD_BYTES})
    assert refusal.status == 400 and "64 KiB" in refusal.cause


def test_a_token_with_too_many_requests_leaves_room_for_others(server, token, namespace):
    second, _ = server.tokens.create(f"second {namespace}")
    with ExitStack() as lines:
        for each in (token, second):
            assert server.post("whoami").status == 200
            for _ in range(limits.REQUESTS_OF_A_TOKEN):
                line, status = server.begin("/v1/count", 2, each)
                lines.enter_context(line)
                assert status == 100
            refusal = server.post("count", token=each)
            assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
        assert server.post("whoami").status == 503
    wait_until(lambda: server.post("count", token=token).status == 200)


@pytest.mark.parametrize(
    "sent", [b"", b"GET / HT", b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n1"], ids=len
)
def test_a_client_that_falls_silent_is_dropped(sent, monkeypatch):
    monkeypatch.setattr(limits, "SILENCE_SECONDS", 0.05)

    async def app(scope, receive, send):
        try:
            await bodies.whole(Request(scope, receive))
        except Exception as error:
            await response_to(error)(scope, receive, send)

    async def run(bound):
        server = uvicorn.Server(uvicorn.Config(app, http=LimitedProtocol, lifespan="off", log_config=None))
        serving = asyncio.create_task(server.serve([bound]))
        reader, writer = await asyncio.open_connection(*bound.getsockname())
        writer.write(sent)
        with suppress(ConnectionResetError):
            assert (await reader.read())[:12] in (b"", b"HTTP/1.1 408")
        writer.close()
        server.should_exit = True
        await serving

    with socket.create_server(("127.0.0.1", 0)) as bound:
        asyncio.run(asyncio.wait_for(run(bound), 60))


def test_a_fault_shows_no_traceback_and_nothing_of_others(caplog):
    limited, damage = Access(("dana",), sees_store=False), Damaged("the memory 'of bo' is damaged")
    assert (
        b"of bo" in response_to(damage, EVERYTHING).body and b"of bo" not in response_to(damage, limited).body
    )
    reply = response_to(KeyError("a memory's text"), EVERYTHING)
    assert reply.status_code == 500 and "KeyError" in caplog.text
    assert "memory's text" not in reply.body.decode() + caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--host 0.0.0.0", "unencrypted"),
        ("--host ::", "unencrypted"),
        ("--allow-origin '*'", "one scheme and host"),
        ("--allow-host '*'", "one name"),
        ("--certificate missing.pem", "No such file"),
        ("--key key.pem", "needs --certificate"),
    ],
)
def test_an_unsafe_start_is_refused(run, tmp_path, monkeypatch, options, cause):
    monkeypatch.delattr(socket, "create_server")  # it must not get that far
    assert cause in run(f"serve {options}").err and not (tmp_path / "store").exists()


def test_a_port_that_is_taken_is_named(server, run):
    assert "already in use" in run(f"serve --port {server.address[1]}").err


def test_https(tmp_path):
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test"
    )
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    options = "--certificate", tmp_path / "cert", "--key", tmp_path / "key"
    with serving(without_embedder(tmp_path / "store"), *options) as server:
        connection = HTTPSConnection(*server.address, context=ssl.create_default_context(cafile=options[1]))
        connection.request("POST", "/v1/count", headers={"Authorization": f"Bearer {server.token}"})
        assert connection.getresponse().read() == b'{"count":0}' and server.url.startswith("https://")
        connection.close()
