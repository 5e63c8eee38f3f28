"""The built wheel, installed outside the checkout beside this environment's dependencies."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest
from network import addresses_in, run_traced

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
    return tmp_path / "venv/bin/python"


def test_it_has_every_source_file_under_the_one_name(wheel):
    files = {name for name in wheel.namelist() if ".dist-info/" not in name}
    page = sources("page/**/*.*")
    assert "longhold/http/page/lib/api.js" in page
    assert files == {*sources("*.py"), *page, "longhold/py.typed"}


def test_the_readme_example_runs_in_a_users_project_and_uses_no_network(python, tmp_path):
    project, trace = tmp_path / "project", tmp_path / "trace"
    for name in FOLDERS:
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("MINE = True")
    example = re.search(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    ending = "import domain, sys\nassert domain.MINE and longhold.__file__.startswith(sys.prefix)"
    (project / "main.py").write_text(example + ending)

    variables = os.environ | {"LONGHOLD_IDLE_SECONDS": "1"}
    result = run_traced([python, "main.py"], trace, cwd=project, env=variables)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(r"(?s)<memories>\n.*Odile.*\n- user: Mussels\.\n</memories>\n", result.stdout)

    assert re.search(r"bind\(.*AF_UNIX", trace.read_text(errors="replace")), "the trace has the store's host"
    assert not addresses_in(trace)
