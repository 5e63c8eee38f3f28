"""The tests keep to their layout: a folder tells what its tests may touch."""

import ast
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
RAY = ("ray", "longhold.actors.runtime.ray", "longhold.actors.launcher.start_local", "runtimes")
MAY_USE_RAY = (
    "cluster/",
    "faults/",
    "store/test_store.py",
    "support/runtimes.py",
    "support/cluster_guest.py",
)


def imports_of(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def broken_rule(file, name):
    folder, module = file.partition("/")[0], name.partition(".")[0]
    homes = {path.parent.name for path in TESTS.glob(f"*/{module}.py")}
    if module.startswith("test_") or module in ("conftest", "tests") or homes - {folder, "support"}:
        return "what tests share is in support/"
    if is_within(name, *RAY) and not file.startswith(MAY_USE_RAY):
        return "only the tests of clusters, faults and runtimes use Ray"
    if folder == "domain" and (homes or module == "longhold") and not is_within(name, "longhold.domain"):
        return "the domain's tests use the domain alone"
    return None


def test_each_file_imports_only_what_its_folder_may():
    files = [str(path.relative_to(TESTS)) for path in TESTS.glob("*/*.py")]
    assert "domain/test_dates.py" in files
    imports = {(file, name) for file in files for name in imports_of((TESTS / file).read_text())}
    assert sorted((*each, rule) for each in imports if (rule := broken_rule(*each))) == []


@pytest.mark.parametrize(
    ("file", "line", "rule"),
    [
        ("store/test_a.py", "from test_store import fill", "support/"),
        ("store/test_a.py", "import fault_run", "support/"),
        ("adapters/test_a.py", "def later(): import ray.data", "use Ray"),
        ("adapters/test_a.py", "from longhold.actors.launcher import start_local", "use Ray"),
        ("recall/test_a.py", "from runtimes import quiet_ray", "use Ray"),
        ("domain/test_a.py", "from longhold import adapters", "domain alone"),
        ("domain/test_a.py", "import stores", "domain alone"),
    ],
)
def test_a_forbidden_import_is_caught(file, line, rule):
    [name] = imports_of(line)
    assert rule in broken_rule(file, name)
