"""The TypeScript example compiles against types from the server's OpenAPI document, and runs."""

import os
import shutil
import subprocess
from pathlib import Path

import needs
from serving import serving

EXAMPLE = Path(__file__).parents[2] / "examples/typescript"
# The compiler refuses this file unless the types catch each mistake.
MISTAKES = """
// @ts-expect-error: the text is missing
void (() => longhold.POST("/v1/remember", { body: { namespace } }));
// @ts-expect-error: a hit has no such field
void hits[0].memory.txet;
"""


def test_the_example_runs_and_its_types_catch_mistakes(tmp_path):
    npm, packages = needs.program("npm"), EXAMPLE / "node_modules"
    if not packages.is_dir():
        needs.lacking("the example's packages are not installed: `make test` does that")
    folder = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns(packages.name))
    (folder / packages.name).symlink_to(packages)
    with (folder / "main.ts").open("a") as source:
        source.write(MISTAKES)

    with serving(tmp_path / "store") as server:
        variables = {"LONGHOLD_URL": server.url, "LONGHOLD_TOKEN": server.token}
        command = [npm, "start", "--silent", "--no-update-notifier"]
        result = subprocess.run(
            command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert server.call("get", id="allergy", namespace="dana")["tier"] == "identity_core"
    assert result.stdout.count("Dana is allergic to peanuts") == 2  # as a hit, and in the context
