"""The built wheel, installed outside the checkout beside this environment's dependencies."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import needs
import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = {"api": "longhold", **{name: f"longhold/{name}" for name in ("actors", "adapters", "domain")}}


def sources(pattern):
    """Each file by its name in the wheel."""
    return {
        f"{package}/{file.relative_to(ROOT / folder)}": file
        for folder, package in FOLDERS.items()
        for file in (ROOT / folder).rglob(pattern)
    }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    tree = tmp_path_factory.mktemp("tree")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tree / folder)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tree)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-P", "-c", build], cwd=tree, check=True, capture_output=True)
    with ZipFile(*tree.glob("dist/*.whl")) as wheel:
        yield wheel


@pytest.fixture
def python(wheel, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    [site] = tmp_path.glob("venv/lib/*/site-packages")
    wheel.extractall(site)
    # Python reads no .pth file in a folder that is added this way, so the checkout stays out of sight.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    # numba's cache, which goes by the sources' times, saves 20 seconds.
    for name, file in sources("*.nb[ic]").items():
        (site / name).parent.mkdir(exist_ok=True)
        shutil.copy(file, site / name)
    for name, file in sources("*.py").items():
        shutil.copystat(file, site / name)
    return tmp_path / "venv/bin/python"


def test_it_has_every_source_file_under_the_one_name(wheel):
    files = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert files == {*sources("*.py"), "longhold/py.typed"}


def test_the_readme_example_runs_in_a_users_project_and_stays_on_loopback(python, tmp_path, own_runtime):
    project, trace = tmp_path / "project", tmp_path / "trace"
    for name in FOLDERS:
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("MINE = True")
    example = re.search(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    ending = "import domain, sys\nassert domain.MINE and longhold.__file__.startswith(sys.prefix)"
    (project / "main.py").write_text(example + ending)

    # strace ends with the last process, so it sees the private cluster from its start to its exit.
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    strace = [needs.program("strace"), "-f", "--seccomp-bpf", "-s", "64", "-e", calls, "-o", trace]
    as_a_user = ["env", "-u", "HF_HUB_OFFLINE", "-u", "AWS_EC2_METADATA_DISABLED", python, "main.py"]
    result = subprocess.run(
        [sys.executable, ROOT / "scripts/loopback_only.py", *strace, *as_a_user],
        cwd=project,
        env=os.environ | {"LONGHOLD_IDLE_SECONDS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    if "permits no network namespace" in result.stderr:
        needs.lacking(result.stderr)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(r"[\d.e-]+ Dana is allergic to peanuts\n", result.stdout)

    pattern = r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'
    reached = set(re.findall(pattern, trace.read_text(errors="replace")))
    assert len(reached) > 5, "the trace has Ray's own connections"
    outside = {
        (host, port)
        for port, host in reached
        if port == "53" or not ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    }
    assert not outside
