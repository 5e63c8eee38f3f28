"""A store whose model is at an OpenAI-compatible endpoint."""

import shutil
import traceback
from functools import partial

import numpy as np
import pytest
from embedding_server import EmbeddingServer, vector_of

import longhold
from longhold.adapters.models import endpoint
from longhold.domain.config.model_names import ModelName
from longhold.embedders import SavedName

KEY = "sk-secret-of-the-user"
NOTES = [{"id": str(n), "text": f"note {n}"} for n in range(300)]


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for variable in ("OPENAI_BASE_URL", "LONGHOLD_MODEL_KEY"):
        monkeypatch.delenv(variable, raising=False)
    with EmbeddingServer() as server, EmbeddingServer() as server.other:
        monkeypatch.setattr(endpoint, "OPENAI", server.other.url)
        server.name = f"openai:e5-small-v2?url={server.url}"
        yield server


def cosine(one, other):
    return np.dot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)


def test_each_text_gets_its_vector_from_a_slow_limiting_reordering_and_failing_server(open_store, server):
    store = open_store(embedder=server.name)
    server.most_texts = 100
    server.faults.extend([429, 429, 500, 503, 429, None, "slow", "drop", 429])
    store.remember_many(NOTES)
    assert not server.faults and store.count() == len(NOTES)
    for memory in store.browse():
        assert cosine(memory.vector, vector_of(f"passage: {memory.text}")) > 0.999
    assert store.recall("note 77", k=1)[0].memory.id == "77"
    assert "query: note 77" in server.texts


def test_a_request_that_hangs_is_sent_again(server):
    server.faults.append("hang")
    client = endpoint.Endpoint(ModelName.parse(server.name), timeout=0.5).client
    assert len(client.embeddings.create(model="any", input=["a"]).data) == 1
    assert len(server.requests) >= 2


def test_a_failure_writes_nothing_and_says_why_without_the_key(open_store, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    store = open_store(embedder="openai:text-embedding-3-small")
    store.remember("first")
    server.redirect_to = f"{server.other.url}/embeddings"
    tries = 1 + endpoint.RETRIES
    for faults, why in [
        ([429] * tries, "answered 429"),
        ([500] * tries, "answered 500.*no luck"),
        ([400] * 6, "answered 400"),  # down to one text
        ([401], "OPENAI_API_KEY"),
        ([307], "answered 307"),
        (["short"], "one vector for each"),
        (["twice"], "one vector for each"),
        (["nan"], "its vector"),
        (["page"], "the call to .* failed"),
    ]:
        server.faults.extend([None, *faults])  # the first batch gets through
        with pytest.raises(longhold.EmbeddingFailed, match=why) as failure:
            store.remember_many(NOTES)
        assert KEY not in "".join(traceback.format_exception(failure.value))
        assert not server.faults and store.status().events == 1
    assert server.other.requests == []
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"
    store.shutdown()
    files = [path for path in store.path.parent.rglob("*") if path.is_file()]
    assert files and not any(KEY.encode() in path.read_bytes() for path in files)


def test_requests_keep_within_the_limits(open_store, server):
    store = open_store(embedder=f"openai:any?url={server.url}&prompts=none&dimensions=8")
    store.remember("a", id="a")
    assert len(store.get("a").vector) == 8
    before = len(server.requests)
    store._embedding.embed_queries(["", *["€" * 4000] * 50])
    assert [len(request["input"]) for request in server.requests[before:]] == [36, 15]


def test_another_server_gets_nothing_that_is_meant_for_openai(open_store, server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}\nAuthorization: Bearer {KEY}")
    monkeypatch.setenv("http_proxy", server.other.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    open_store(embedder=server.name)
    monkeypatch.setenv("LONGHOLD_MODEL_KEY", "its-own")
    open_store(embedder=server.name).remember("a")
    assert not any(KEY in str(headers) for headers in server.headers)
    assert server.headers[-1]["Authorization"] == "Bearer its-own"
    assert server.other.requests == []


def test_the_command_line_and_mcp_use_the_endpoint_that_was_named_once(run, served, open_store, server):
    assert run("init --embedder", server.name).code == 0
    assert run("remember 'green tea'").code == 0
    assert run("recall tea --json").rows

    async def script(call):
        assert "green tea" in str(await call("recall", query="green"))

    served(script, open=partial(open_store, embedder=...))
    assert {"passage: green tea", "query: tea", "query: green"} <= set(server.texts)


@pytest.mark.parametrize("url", ["?url={}", ""])
def test_a_store_from_someone_else_sends_nothing_until_the_user_names_its_endpoint(
    run, open_store, server, tmp_path, url
):
    theirs = open_store("theirs", embedder="openai:e5-small-v2" + url.format(server.url))
    theirs.remember("green tea")
    name = theirs.status().embedder
    theirs.shutdown()
    shutil.copytree(tmp_path / "theirs", tmp_path / "store")
    sent = len(server.requests + server.other.requests)

    restored = longhold.restore(tmp_path / "restored", f"parquet:{tmp_path}/theirs/cold")
    with restored:
        for store in (open_store(embedder=...), open_store("new", embedder=SavedName(name)), restored):
            for call in (store.remember, store.recall):
                with pytest.raises(longhold.EmbeddingFailed, match="have not named"):
                    call("private")
        assert restored.count() == 1
    assert len(server.requests + server.other.requests) == sent

    assert run("reembed", name).code == 0
    assert run("recall tea --json").rows


def test_ollama_needs_no_address_and_gets_no_key(open_store, server, monkeypatch):
    monkeypatch.setattr(endpoint, "OLLAMA", server.url)
    open_store(embedder="ollama:nomic-embed-text:v1.5").remember("a")
    assert server.requests[-1]["model"] == "nomic-embed-text:v1.5" and "search_document: a" in server.texts
    assert not any(KEY in str(headers) for headers in server.headers)


def test_naming_the_model_is_not_agreeing_to_a_saved_address(open_store, server):
    open_store(embedder=server.name)
    with pytest.raises(longhold.InvalidInput, match="the store's embedder is"):
        open_store(embedder="openai:e5-small-v2")


def test_a_store_made_for_a_local_server_does_not_fall_back_to_openai(open_store, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    open_store(embedder="openai:nomic-embed-text:latest").remember("a")
    assert "search_document: a" in server.texts
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(longhold.EmbeddingFailed, match="have not named"):
        open_store(embedder=...).recall("a")
    assert server.other.requests == []


def test_an_export_cannot_choose_where_text_goes(run, open_store, server, tmp_path):
    theirs = open_store("theirs", embedder=server.name)
    theirs.remember("green tea")
    theirs.export_file(tmp_path / "theirs.jsonl")
    server.requests.clear()
    run("import theirs.jsonl")
    assert "have not named" in run("remember private").err
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("openai:unknown?url={}", "which prompts"),
        ("openai:?url={}", "name a model"),
        ("openai:m?url={}&pooling=cls", "not an option"),
        ("openai:m?url={}&dimensions=0", "whole number"),
        (f"openai:m?url=http://me:{KEY}@127.0.0.1/v1", "no password"),
        (f"openai:m?url={{}}?key={KEY}", "no password"),
        ("openai:m?url=127.0.0.1:8000", "URL is"),
    ],
)
def test_a_bad_name_makes_no_store(open_store, server, tmp_path, name, why):
    with pytest.raises(longhold.InvalidInput, match=why) as failure:
        open_store(embedder=name.format(server.url))
    assert KEY not in str(failure.value) and not (tmp_path / "store").exists()
