"""Machine code that was made for other sources, or for another CPU, never runs."""

import os
import signal
import subprocess
import sys

import pytest
from test_graph import QUERIES, VECTORS, files, full, graphs, prepared  # noqa: F401
from test_vector_search import cosines, recall_of

from longhold.adapters.partition.vectors import graph_file, hnsw

PROGRAM = """
import longhold
longhold.__path__.append({folder!r})
{before}
from longhold.trial_kernel import answer
print(answer(1), len(answer.stats.cache_hits))
"""
KERNEL = """
from numba import types
from longhold.adapters.partition.kernels.native import kernel
from longhold.trial_helper import more
from longhold.trial_constant import STEP

@kernel(types.int64)
def answer(number):
    return more(number) + STEP
"""
HELPER = "from longhold.adapters.partition.kernels.native import helper\n@helper\ndef more(n):\n    return n + {}\n"


@pytest.fixture
def run(tmp_path):
    """Gives a kernel's answer in a new process, and whether its code came from the cache."""
    (tmp_path / "trial_kernel.py").write_text(KERNEL)

    def run(helper=10, constant=100, before="", **variables):
        (tmp_path / "trial_helper.py").write_text(HELPER.format(helper))
        (tmp_path / "trial_constant.py").write_text(f"STEP = {constant}")
        program = PROGRAM.format(folder=str(tmp_path), before=before)
        environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
        done = subprocess.run([sys.executable, "-B", "-c", program], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return tuple(map(int, done.stdout.split()))

    return run


def test_a_kernel_is_compiled_again_when_what_it_uses_has_changed(run):
    assert [run(), run(), run(helper=20), run(helper=20, constant=200)] == [
        (111, 0),
        (111, 1),
        (121, 0),
        (221, 0),
    ]


def test_kernels_need_no_writable_folder(run, tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # a file where a folder should be stops even root
    assert run(XDG_CACHE_HOME=str(blocked), HOME=str(blocked)) == (111, 0)


def test_kernels_need_no_free_space(run):
    assert run(before="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))") == (111, 0)


def test_hnswlib_for_another_cpu_leaves_recall_to_the_scan(full, graphs, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "hnswlib.py").write_text(f"import os; os.kill(os.getpid(), {int(signal.SIGILL)})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(hnsw, "_suits_this_cpu", hnsw._suits_this_cpu.__wrapped__)
    assert prepared(full, graphs) is None
    assert "another CPU" in graphs[-1].health.status.last_error
    assert recall_of(full.recall_many(vectors=QUERIES), cosines(QUERIES, VECTORS)) >= 0.98


def test_a_graph_that_cannot_be_saved_serves_and_is_saved_later(full, graphs, monkeypatch):  # noqa: F811
    def no_space(*_):
        raise OSError("no space")

    with monkeypatch.context() as patch:
        patch.setattr(graph_file, "digest_of", no_space)
        ready = prepared(full, graphs)
    assert ready and files(full) == [] and "no space" in graphs[-1].health.status.last_error
    graphs[-1].health._retry_at = 0
    assert prepared(full, graphs) is ready
    assert len(files(full)) == 1 and not graphs[-1].health.status.failing
