"""The calls, over real HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

import longhold


def test_a_memory_from_birth_to_forgetting(server, call, token, namespace):
    made = call("remember", text="likes tea", tags=["drink"], metadata={"n": 1}, expires_at="2999-01-01")
    id = made["id"]
    with longhold.open(server.folder) as store:  # other programs share the server's store
        assert made == store.get(id, namespace=namespace).to_dict() == call("get", id=id)
        [own], [hit] = store.recall("tea", namespace=namespace), call("recall", query="tea")["hits"]
    assert (hit.keys(), hit["memory"], hit["passage"]) == (own.to_dict().keys(), made, "likes tea")
    assert call("update", id=id, text="loves tea", expires_at=None)["expires_at"] is None
    assert server.post("update", {"id": id, "text": "x", "if_version": 1}, token).status == 409
    assert call("reinforce", id=id)["reinforcements"] == 1
    new = call("remember", text="likes coffee", supersedes=id)
    assert [each["version"] for each in call("history", id=id)["versions"]] == [1, 2, 3, 4]
    hidden = server.post("get", {"id": id}, token)
    assert hidden.status == 404 and f"superseded by {new['id']!r}" in hidden.cause
    old, inspection = call("get", id=id, include_hidden=True), call("inspect", id=new["id"])
    assert inspection["supersedes"] == [old] and old["superseded_by"] == new["id"]
    assert inspection["strengths"][0]["strength"] == 0.5 > 3 * inspection["strengths"][-1]["strength"]
    assert call("namespaces")["namespaces"] == [{"name": namespace, "count": 1, "total": 2}]
    assert [call("forget", id=id)["forgotten"] for _ in "12"] == [True, False]
    assert call("inspect", id=new["id"])["supersedes"] == []
    assert call("forget_all", namespace=namespace) == {"forgotten": 1}


def test_messages_in_and_context_out(call):
    messages = [{"role": "user", "content": "I moved to Ghent"}, {"role": "assistant", "content": "Nice"}]
    assert [len(call("remember_messages", messages=messages, session="s")["ids"]) for _ in "12"] == [2, 0]
    assert "I moved to Ghent" in call("context", query=[{"role": "user", "content": "Ghent?"}])["text"]
    assert call("context", query="Ghent", exclude_session="s") == {"text": "", "memories": []}
    assert call("similar", text="I moved to Ghent")["hits"][0]["memory"]["speaker"] == "user"


@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_neither_repeat_nor_skip_while_memories_come_and_go(server, call, newest_first):
    records = [{"id": str(n), "text": "x", "created_at": f"2020-01-0{1 + n // 5}"} for n in range(14)]
    ids, seen, cursor = call("remember_many", records=records)["ids"], [], None
    while not seen or cursor:
        page = call("browse", limit=3, newest_first=newest_first, cursor=cursor)
        seen, cursor = seen + [each["id"] for each in page["memories"]], page["next_cursor"]
        call("forget", id=seen[-1])
        call("remember", text="behind the cursor", created_at="2021-01-01" if newest_first else "2019-01-01")
        if cursor:
            assert "this token was given" in server.post("browse", {"cursor": cursor}).cause
    assert seen == ids[:: -1 if newest_first else 1]


def test_a_write_that_is_sent_again_takes_effect_once(server, call, token, namespace):
    with ThreadPoolExecutor(4) as threads:
        made, *others = threads.map(lambda _: call("remember", key="a", text="tea"), range(4))
    assert others == [made] * 3
    for name, arguments in {
        "remember_many": {"records": [{"text": "one"}, {"text": "two"}]},
        "reinforce": {"id": made["id"]},
        "update": {"id": made["id"], "importance": 1, "if_version": 2},
    }.items():
        assert call(name, key=name, **arguments) == call(name, key=name, **arguments)
    assert (call("count")["count"], call("get", id=made["id"])["version"]) == (3, 3)
    assert server.post("remember", {"text": "coffee"}, token, key="a").status == 422
    assert server.call("remember", key="a", text="tea", namespace=namespace)["id"] != made["id"]

    assert call("forget_all", key="b", namespace=namespace) == {"forgotten": 4}
    again = server.post("remember", {"text": "tea"}, token, key="a")
    assert again.status == 404 and "since been forgotten" in again.cause
    call("remember", text="stored afterwards")
    assert call("forget_all", key="b", namespace=namespace) == {"forgotten": 4}
    assert call("count") == {"count": 1}


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_an_export_is_streamed_and_imports_elsewhere(server, call, token, namespace, format, store, tmp_path):
    call("remember_many", records=[{"text": f"{n} " + "long " * 400} for n in range(200)])
    export = server.post("export_file", {"format": format}, token)
    assert export.headers["Transfer-Encoding"] == "chunked"
    (file := tmp_path / f"export.{format}").write_bytes(export.body)
    assert store.import_file(file).namespaces == {namespace: 200}
    store.remember("added elsewhere", namespace=namespace)
    store.export_file(file, overwrite=True)
    done = server.request("POST", f"/v1/import_file?format={format}", iter([file.read_bytes()]), token).json
    assert (done["rows"], done["stored"], call("count")["count"]) == (201, 1, 201)


def test_an_import_is_whole_once_and_within_the_tokens_namespaces(server, call, token):
    def send(body, query="format=csv&text_column=note"):
        return server.request("POST", f"/v1/import_file?{query}", body, token, {"Idempotency-Key": "k"})

    assert send(b"note,importance\nfine,1\nbad,7\n").cause.startswith("the body, line 3")
    assert send(b"note,namespace\nfine,\nnot mine,other\n").status == 403
    assert send(b"", "file=notes.csv").cause.startswith("there is no argument 'file'")
    assert [send("\ufeffnote\r\ncafé\r\n".encode()).json["stored"] for _ in "12"] == [1, 1]
    assert [each["text"] for each in call("browse")["memories"]] == ["café"]
    chat = json.dumps([{"role": "user", "content": "hello"}]).encode()
    path = "/v1/import_file?format=transcript&session=s"
    replies = [server.request("POST", path, chat, token, {"Idempotency-Key": "chat"}).json for _ in "12"]
    assert [(each["source"], each["stored"]) for each in replies] == [("transcript", 1), ("transcript", 0)]


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("POST /v1/recall", b"{", 400, "invalid JSON"),
        ("POST /v1/recall", b"[" * 100_000, 400, "invalid JSON"),
        ("POST /v1/remember", b"{}", 400, "text is missing"),
        ("POST /v1/remember", b'{"text": "x", "importance": "high"}', 400, "importance: input should be"),
        ("POST /v1/remember", b'{"text": "x", "metadata": {"n": NaN}}', 400, "metadata"),
        ("POST /v1/forget_all", b'{"namespace": "n", "filter": {}}', 400, "no argument 'filter'"),
        ("POST /v1/forget_all", b"", 400, "namespace is missing"),
        ("POST /v1/count?namespace=n", b"{}", 400, "none in the URL"),
        ("POST /v1/count", b'{"where": {"colour": 1}}', 400, "unknown field"),
        ("POST /v1/export_file", b'{"file": "out.jsonl"}', 400, "no argument 'file'"),
        ("POST /v1/export_file", json.dumps({"namespace": "n" * 5000}), 400, "namespace"),
        ("POST /v1/remember", b'{"text": "x", "namespace": ""}', 400, "must not be blank"),
        ("POST /v1/recall", b'{"query": "x", "k": 10001}', 400, "10000"),
        ("POST /v1/remember_many", json.dumps({"records": [{"text": "x"}] * 10_001}), 400, "at most 10000"),
        ("POST /v1/import_file?encoding=%00", b"x", 400, "encoding"),
        ("POST /v1/attach", b"{}", 404, "/openapi.json"),
        ("GET /page/../tokens.py", None, 404, "no route"),
        ("GET /v1/recall", None, 405, "takes POST"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_failure_is_json_with_its_status_and_cause(server, request_line, body, status, cause):
    reply = server.request(*request_line.split(), body)
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json")
    assert cause in reply.cause


def test_health_and_metrics(server, call, namespace):
    call("remember", text="tea")
    assert server.request("GET", "/health", token=None).json == {"healthy": True}
    text = server.request("GET", "/metrics").body.decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(each.name, *each.labels.values()): each.value for each in samples}
    assert values["longhold_http_request_seconds_count", "remember", "200"] >= 1
    assert values["longhold_events",] == server.call("status")["store"]["events"]
    assert values["longhold_backend_healthy", "db"] == 1 and namespace not in text


def test_recalls_that_come_at_once_each_get_their_own_answer(server, namespace):
    vectors = [[1, n / 10] for n in range(30)]
    for name in (namespace, f"{namespace}-other"):
        records = [{"id": str(n), "text": name, "vector": vector} for n, vector in enumerate(vectors)]
        server.call("remember_many", records=records, namespace=name)

    def nearest(n):
        vector, name = vectors[n % 5 * 2] if n % 7 else [0, 0], f"{namespace}-other" if n % 2 else namespace
        reply = server.post("recall", {"vector": vector, "namespace": name, "k": 1})
        if n % 7 == 0:
            return "all zeros" in reply.cause
        [hit] = reply.json["hits"]
        return (hit["memory"]["id"], hit["memory"]["text"]) == (str(n % 5 * 2), name)

    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(nearest, range(200)))
