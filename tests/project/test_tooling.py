"""The project's own checks can fail."""

import runpy
import socket
import subprocess
import sys
from pathlib import Path

import needs
import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
checks = runpy.run_path(str(SCRIPTS / "check_package.py"))


@pytest.mark.parametrize(
    ("file", "imported", "rule"),
    [
        ("domain/errors.py", "pyarrow", "numpy only"),
        ("domain/errors.py", "longhold.adapters.files", "numpy only"),
        ("adapters/files.py", "ray", "the launcher import Ray"),
        ("adapters/files.py", "longhold.actors.host", "Adapters use the domain"),
        ("actors/host.py", "longhold", "Actors use the domain and adapters"),
        ("actors/client/reader.py", "longhold.actors.partition", "only by their protocols"),
        ("actors/runtime/threads.py", "longhold.domain.model.memory", "knows nothing of memories"),
        ("recall.py", "longhold.adapters.partition.search", "loads no search code"),
        ("adapters/backends/sqlite.py", "longhold.adapters.backends.parquet", "No backend knows another"),
    ],
)
def test_a_forbidden_import_is_caught(tmp_path, file, imported, rule):
    checks["assemble"](tmp_path)
    with (tmp_path / "longhold" / file).open("a") as source:
        source.write(f"import {imported}\n")
    passed, report = checks["check_imports"](tmp_path)
    assert not passed and f"{rule} BROKEN" in report  # `make lint` shows that it is kept without this


def test_loopback_only_hides_every_other_network():
    with socket.create_server(("127.0.0.1", 0)) as outside:
        program = f"""
import socket
assert socket.socket().connect_ex({outside.getsockname()}) != 0
inside = socket.create_server(("127.0.0.1", 0))
socket.create_connection(inside.getsockname())
"""
        command = [sys.executable, SCRIPTS / "loopback_only.py", sys.executable, "-c", program]
        result = subprocess.run(command, capture_output=True, text=True)
    if "permits no network namespace" in result.stderr:
        needs.lacking(result.stderr)
    assert result.returncode == 0, result.stderr
