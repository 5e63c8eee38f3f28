"""A graph's machine code never runs on another CPU, and its file is no condition for serving."""

import signal

from test_graph import QUERIES, VECTORS, files, full, graphs, prepared  # noqa: F401
from test_vector_search import cosines, recall_of

from longhold.adapters.partition.vectors import graph_file, hnsw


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
