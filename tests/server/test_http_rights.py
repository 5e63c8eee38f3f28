"""Every route of the OpenAPI document, with each kind of token that must not get through."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from processes import wait_until

from longhold.http.tokens import Tokens

SECRET = "saffron"  # the id and the text of another's memory


class Route:
    """Makes a valid request from the schema alone, so a new route needs no new test."""

    def __init__(self, document, path, method):
        self.path, self.method, self.operation = path, method.upper(), document["paths"][path][method]
        content = self.operation.get("requestBody", {}).get("content", {})
        self.is_upload = "application/octet-stream" in content
        name = content.get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
        self.schema = document["components"]["schemas"].get(name, {})
        self.fields = self.schema.get("properties", {})
        in_query = [each["name"] for each in self.operation.get("parameters", ())]
        self.has_namespace = "namespace" in (*self.fields, *in_query)

    def send(self, server, token, namespace=None):
        if self.is_upload:
            query = f"?namespace={namespace}" if namespace else ""
            return server.request(self.method, self.path + query, b'{"text": "imported"}', token)
        values = {"records": [{"text": SECRET}], "messages": [{"role": "user", "content": SECRET}]}
        values |= {"queries": [SECRET]}
        names = {*self.schema.get("required", ()), *self.fields.keys() & {"query", "queries", "text"}}
        body = {name: values.get(name, SECRET) for name in names}
        body |= {"namespace": namespace} if namespace is not None and self.has_namespace else {}
        return server.request(self.method, self.path, json.dumps(body) if self.schema else None, token)


@pytest.fixture(scope="module")
def routes(document):
    found = [
        Route(document, path, method) for path, methods in document["paths"].items() for method in methods
    ]
    assert [route.path for route in found if route.operation.get("security") == []] == ["/health"]
    assert len(found) > 20
    return [route for route in found if route.path != "/health"]


@pytest.fixture
def theirs(server, namespace):
    server.call("remember", id=SECRET, text=f"{SECRET} is their secret", namespace=f"theirs-{namespace}")
    return f"theirs-{namespace}"


def state_of(server):
    return server.call("status")["store"]["events"], server.call("list_tokens")


def test_no_route_answers_without_a_good_token(server, routes, theirs):
    soon = datetime.now(UTC) + timedelta(seconds=1)
    expired, _ = server.tokens.create("expired", admin=True, expires_at=soon)
    revoked, kept = server.tokens.create("revoked", admin=True)
    assert server.call("whoami", token=revoked)["admin"]
    assert server.call("revoke_token", name="revoked") == {"revoked": True}
    wait_until(lambda: datetime.now(UTC) > soon)
    before, hash = state_of(server), server.tokens.find(server.token).hash
    for token in (None, revoked, expired, server.token[:-1], hash, kept.salt):
        assert {route.path: route.send(server, token, theirs).status for route in routes} == {
            route.path: 401 for route in routes
        }
        assert server.request("POST", "/mcp", b"{}", token).status == 401
    assert state_of(server) == before


@pytest.mark.parametrize("path", ["/v1/remember", "/v1/import_file", "/mcp"])
def test_a_token_that_is_revoked_while_its_body_comes_stores_nothing(server, token, namespace, path):
    body = b'{"text": "too late"}'
    line, status = server.begin(path, len(body), token)
    with line:
        server.tokens.revoke(namespace)
        line.sendall(body)
        assert (status, line.recv(4096)[:12]) == (100, b"HTTP/1.1 401")
    assert server.call("count", namespace=namespace) == {"count": 0}


def test_no_route_lets_a_read_only_token_write(server, routes, theirs):
    token, _ = server.tokens.create("reader", read_only=True)
    before = state_of(server)
    for route in routes:
        may = route.operation.get("tags", ["reading"]) == ["reading"]
        assert route.send(server, token, theirs).status == (200 if may else 403), route.path
    assert state_of(server) == before


def test_no_route_lets_a_token_into_another_namespace(server, routes, theirs, token, call):
    before = state_of(server)
    for route in routes:
        reply = route.send(server, token, theirs)
        assert reply.status == 403 or not route.has_namespace, route.path
        assert theirs.encode() not in reply.body
        assert reply.body == route.send(server, token, "no-such-namespace").body
    records = [{"text": "own"}, {"text": "smuggled", "namespace": theirs}]
    assert server.post("remember_many", {"records": records}, token).status == 403
    assert server.post("count", {"namespace": [call("whoami")["namespaces"][0], theirs]}, token).status == 403
    assert call("count", where={"namespace": theirs}) == {"count": 0}
    assert state_of(server) == before

    for route in routes:  # with no namespace, each keeps to the token's own
        for none in (None, []):
            assert b"their secret" not in route.send(server, token, none).body
    assert len(server.call("history", id=SECRET, namespace=theirs)["versions"]) == 1


def test_what_others_write_changes_no_reply(server, routes, theirs, token, call):
    call("remember_many", records=[{"id": SECRET, "text": f"{SECRET} rice"}, {"text": "plain rice"}])
    call("reinforce", id=SECRET)

    def replies():
        server.call("status")
        reading = [route for route in routes if route.operation.get("tags") != ["writing"]]
        # Strength moves with the clock, and a backend may be catching up.
        moving = rb'"strengths":\[.*?\]|"backends":\{.*?\}'
        bodies = {route.path: re.sub(moving, b"", route.send(server, token).body) for route in reading}
        return {
            path: re.sub(rb"\d\.\d+", lambda it: b"%.3f" % float(it[0]), it) for path, it in bodies.items()
        }

    before = replies()
    server.call("remember_many", records=[{"text": f"{SECRET} {n}"} for n in range(50)], namespace=theirs)
    server.call("remember", text="rice", namespace=f"{theirs}-new")
    assert replies() == before and b"rice" in before["/v1/recall"]
    assert call("inspect", id=SECRET)["address"] is None


def test_an_admin_hands_out_tokens_that_are_kept_only_as_hashes(server, namespace):
    made = server.call("create_token", name=f"for {namespace}", namespaces=[namespace])
    assert server.call("remember", token=made["token"], text="tea")["namespace"] == namespace
    assert server.post("create_token", {"name": "another"}, made["token"]).status == 403
    assert server.post("create_token", {"name": "nowhere", "namespaces": []}).status == 400
    assert server.post("whoami", token=made["token"] + "x").status == 401
    for file in [server.log, *filter(lambda path: path.is_file(), server.folder.glob("*"))]:
        assert not any(secret.encode() in file.read_bytes() for secret in (made["token"], server.token))
    assert (server.folder / "tokens.json").stat().st_mode & 0o077 == 0


def test_the_token_commands(run, tmp_path):
    token = run("token create app -n dana -n bo --read-only --expires-at 2999-01-01").out.removesuffix("\n")
    tokens = Tokens(tmp_path / "store")
    assert (tokens.find(token).namespaces, tokens.find(token).read_only) == (["dana", "bo"], True)
    assert "already a token" in run("token create app").err
    assert "namespace" in run("token create all -n ''").err  # as an unset variable gives
    assert run("token list").out.split()[4:] == ["app", "read", "2999-01-01", "00:00", "UTC", "dana,", "bo"]
    assert [run("token revoke app").code for _ in "12"] == [0, 1]
    assert tokens.find(token) is None and run("token list --json").rows == []
    (tmp_path / "store/tokens.json").write_text("{")
    assert "is damaged" in run("token list").err
