"""Runs mypy and import-linter, which need to see the four source folders as the one package they become."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ("actors", "adapters", "domain")


def assemble(tree: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "api", tree / "longhold", ignore=ignore)
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, tree / "longhold" / layer, ignore=ignore)


def check_types(tree: Path) -> tuple[bool, str]:
    cache = ROOT / ".mypy_cache"
    cache.mkdir(exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Runs take turns at the cache.
        passed, report = _run(tree, "mypy", "--config-file", ROOT / "pyproject.toml", "--cache-dir", cache)
    report = re.sub(rf"(?m)^longhold/(?=({'|'.join(LAYERS)})/)", "", report)
    return passed, re.sub(r"(?m)^longhold/", "api/", report)


def check_imports(tree: Path) -> tuple[bool, str]:
    return _run(tree, "lint-imports", ROOT / ".importlinter", "--no-cache", "--no-logo")


def _run(tree: Path, tool: str, *arguments: str | Path) -> tuple[bool, str]:
    result = subprocess.run(
        [Path(sys.executable).with_name(tool), *arguments],
        cwd=tree,
        env=os.environ | {"PYTHONPATH": str(ROOT / "scripts")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return result.returncode == 0, result.stdout


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        assemble(Path(temporary))
        results = [check(Path(temporary)) for check in (check_types, check_imports)]
    print(*(report for _, report in results), sep="\n")
    sys.exit(not all(passed for passed, _ in results))
