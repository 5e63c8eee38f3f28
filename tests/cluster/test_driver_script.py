"""A program that starts a Ray of its own with the launcher. It runs once, under strace."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from network import addresses_in, outside, run_traced
from traces import places_with

from longhold.actors import launcher


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    as_a_user = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    script = Path(__file__).with_name("driver_script.py")
    result = run_traced([sys.executable, script, folder], folder / "trace", env=as_a_user)
    assert (folder / "seen.json").exists(), result.stderr
    return SimpleNamespace(folder=folder, result=result, seen=json.loads((folder / "seen.json").read_text()))


def test_the_launcher_listens_and_calls_on_loopback_only(run):
    addresses = addresses_in(run.folder / "trace")
    assert len(addresses) > 5, "the trace has Ray's own connections"
    assert not outside(addresses)


def test_the_program_keeps_its_home(run):
    assert run.seen["home"] == str(Path.home())


def test_a_handle_goes_on_in_a_second_cluster(run):
    (first, first_node), (second, second_node) = run.seen["first"], run.seen["second"]
    assert first == first_node != second_node == second
    assert run.seen["texts"] == ["kept"]


def test_closing_erases(run):
    assert run.seen["after close"] == []


def test_an_exit_with_a_handle_open_is_clean_and_erases(run):
    assert (run.result.returncode, run.result.stdout, run.result.stderr) == (0, "", "")
    assert places_with("quixotic", run.folder / "store") == []


def test_the_launcher_refuses_a_ray_that_has_read_other_settings():
    program = f"""import os, sys
os.environ.pop({launcher.LOOPBACK_SWITCH!r}, None)
sys.modules["ray"] = None  # as if imported, and nothing can start it
from longhold.actors.launcher import start_local; start_local()"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Unavailable: Ray is already imported" in result.stderr


def test_the_quiet_environment_keeps_its_token_and_drops_another_clusters(tmp_path):
    first = launcher.quiet_environment(tmp_path, {"RAY_ADDRESS": "auto", "RAY_AUTH_TOKEN": "x", "KEPT": "1"})
    assert first["KEPT"] == "1" and not {"RAY_ADDRESS", "RAY_AUTH_TOKEN"} & set(first)
    assert Path(first["HOME"], "ray_bootstrap_config.yaml").exists()
    token = Path(first["RAY_AUTH_TOKEN_PATH"]).read_text()
    assert Path(launcher.quiet_environment(tmp_path)["RAY_AUTH_TOKEN_PATH"]).read_text() == token
