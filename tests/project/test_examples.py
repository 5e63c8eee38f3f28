"""The programs in examples/ do what they say."""

import io
import json
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(in_threads, monkeypatch, capsys):
    def run(name, *arguments, stdin):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def chat_server():
    """Answers "Noted.", and keeps the system prompts that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.prompts.append(request["messages"][0]["content"])
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"choices": [{"message": {"role": "assistant", "content": "Noted."}}]}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.prompts = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_chat_agent_remembers_a_users_earlier_conversation(example, chat_server, open_store):
    store, url = open_store(), f"http://127.0.0.1:{chat_server.server_port}/v1"
    options = "--store", store.path, "--url", url, "--model", "any"
    assert example("chat_agent.py", "dana", *options, stdin="I keep bees\n\nbees!\n") == "Noted.\n" * 2
    for user in ("dana", "sam"):
        example("chat_agent.py", user, *options, stdin="Do I keep bees?\n")
    assert ["user: I keep bees" in prompt for prompt in chat_server.prompts] == [False, False, True, False]
    assert store.count(namespace="dana") == 6


def test_the_hook_prints_the_memories_of_the_project_and_the_person(example, store, tmp_path):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(tmp_path / "shop" / "src")})
    assert example("session_start.py", store.path, stdin=event) == ""
    for namespace in (tmp_path / "shop", Path("me"), tmp_path / "blog"):
        store.remember(f"A note of {namespace.name}", namespace=str(namespace))
    printed = example("session_start.py", store.path, stdin=event).splitlines()
    assert [line for line in printed if line[0] == "-"] == ["- A note of shop", "- A note of me"]
