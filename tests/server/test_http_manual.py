"""The manual's `curl` examples run, and it lists every call."""

import json
import os
import re
import subprocess
from pathlib import Path

from needs import program
from serving import serving

PAGE = (Path(__file__).parents[2] / "docs/http.md").read_text()


def test_the_examples_run(tmp_path):
    examples = [each for each in re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S) if "curl" in each]
    strict = (
        f"set -e; curl() {{ {program('curl')} -q --noproxy '*' --silent --fail-with-body \"$@\"; echo; }}\n"
    )
    with serving(tmp_path / "store") as server:
        script = strict + "".join(examples).replace("localhost:8411", server.url)
        variables = os.environ | {"TOKEN": server.token}
        done = subprocess.run(
            ["sh", "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        replies = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        assert replies[1]["hits"][0]["memory"] == replies[0]
        assert any("Ghent" in reply.get("text", "") for reply in replies if "memories" in reply)
        assert "peanuts" in (tmp_path / "dana.jsonl").read_text()
        assert server.call("count", namespace="dana") == {"count": 0}


def test_every_call_is_listed(document):
    names = [path.removeprefix("/v1/") for path in document["paths"] if path.startswith("/v1/")]
    assert names and [name for name in names if f"`{name}`" not in PAGE] == []
