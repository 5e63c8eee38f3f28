"""`longhold consolidate`, against a chat endpoint on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from scripted_llm import restating


class Chat(BaseHTTPRequestHandler):
    """The model's name says how it answers."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model, prompt = request["model"], request["messages"][0]["content"]
        self.server.asked.append((self.path, self.headers["Authorization"], prompt))
        content = {"good": restating(prompt), "silent": None}.get(model, "\x1b[2J nonsense")
        body = (
            {"error": "no such model"}
            if model == "absent"
            else {"choices": [{"message": {"content": content}}]}
        )
        self.send_response(404 if model == "absent" else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_it_asks_the_given_server_and_reports(run, store, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for another server")
    monkeypatch.setenv("LONGHOLD_MODEL_KEY", "key")
    store.remember("tea", id="a", namespace="dana")
    line = f"consolidate -n dana --url http://127.0.0.1:{server.server_port}/v1 --model"
    for model, said in (
        ("absent", "404: 'no such model'"),
        ("silent", "not one JSON"),
        ("bad", "1 episode left"),
    ):
        assert (result := run(line, model)).code == 1 and said in result.err
    assert json.loads(run(line, "bad", "--json").out)["failures"][0]["reply"] == "\x1b[2J nonsense"
    result = run(line, "good", "--dry-run", "--instructions", "-", stdin=b"Only drinks.")
    assert "fact: tea" in result.out and "nothing was changed" in result.out
    path, key, prompt = server.asked[-1]
    assert (path, key) == ("/v1/chat/completions", "Bearer key") and "Only drinks." in prompt
    assert store.count(namespace="dana") == 1
    assert run(line, "good", "--json").rows[0]["added"][0]["sources"] == ["a"]
    assert run(line, "absent") == (0, "Consolidated 0 episodes.\n", "")
    assert run("consolidate --model good").code == 2
