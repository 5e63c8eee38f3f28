"""The graph of a full partition gives the scan's answers, and is only a cache."""

import signal
from types import SimpleNamespace

import numpy as np
import pytest
import stores
from vectors import ROWS, clustered, cosines, load, recall_of

from longhold.adapters.partition.vectors import graph, graph_file, hnsw

VECTORS, QUERIES = np.split(clustered(np.random.default_rng(3), 32).astype(np.float32), [ROWS])


@pytest.fixture
def graphs(monkeypatch):
    """Those that partitions make. They are due at once, and count as reading nothing."""
    made, init = [], graph.Graph.__init__
    monkeypatch.setattr(graph.Graph, "__init__", lambda self, *given: made.append(self) or init(self, *given))
    at_once = {"LEAST_ROWS": 1000, "LOAD_AFTER": 1, "BUILD_AFTER": 1, "HEAVY_SCAN": 0, "LINKS": 0}
    for name, value in at_once.items():
        monkeypatch.setattr(graph, name, value)
    return made


def prepared(store, graphs):
    store.recall_many(vectors=QUERIES)
    graphs[-1].preparing.join()
    return graphs[-1].ready


def files(store):
    return sorted(store.path.glob("partitions/*/graph-*"))


@pytest.fixture
def full(open_store, graphs):
    store = open_store(partition_capacity=ROWS)
    load(store, VECTORS, metadata=[{"tenth": row % 10} for row in range(ROWS)])
    store.remember("rolls the partition")
    return store


def test_it_serves_broad_queries_and_leaves_narrow_ones_to_the_scan(full, graphs):
    ready, scores = prepared(full, graphs), cosines(QUERIES, VECTORS)
    answers = full.recall_many(vectors=QUERIES)
    assert recall_of(answers, scores) >= 0.98
    assert answers[0][0].parts["meaning"] == pytest.approx(scores[0].max(), abs=1e-5)
    for below, by_graph in ((7, True), (2, False)):
        before, scores[:, np.arange(ROWS) % 10 >= below] = ready.queries, -9
        answers = full.recall_many(vectors=QUERIES, where={"metadata.tenth": {"$lt": below}})
        assert recall_of(answers, scores) >= 0.98
        assert (ready.queries > before) == by_graph


def test_what_it_cannot_settle_goes_to_the_scan(open_store, graphs):
    store, importance = open_store(partition_capacity=ROWS, strength_weight=0.5), np.arange(ROWS) % 97 == 0
    load(store, VECTORS, importance=importance.astype(float), tier=["identity_core"] * ROWS)
    ready, scores = prepared(store, graphs), cosines(QUERIES, VECTORS) + 0.5 * importance
    assert recall_of(store.recall_many(vectors=QUERIES), scores) >= 0.98
    nearest = np.argsort(-cosines(QUERIES, VECTORS)[0])[:300]
    scores[0, nearest] = -9
    hits = store.recall(vector=QUERIES[0], where={"id": {"$nin": list(map(str, nearest))}})
    assert recall_of([hits], scores[:1]) == 1
    assert ready.unsettled


def test_a_saved_graph_is_loaded_and_a_damaged_one_built_again(full, graphs, open_store):
    prepared(full, graphs)
    [file] = files(full)
    sound, written = file.read_bytes(), file.stat().st_mtime_ns
    assert file.stat().st_mode & 0o077 == 0
    stores.put_away(full)
    store = open_store()
    assert prepared(store, graphs) and file.stat().st_mtime_ns == written

    stores.put_away(store)
    file.write_bytes(damaged := sound[:40] + b"\xff" * 8 + sound[48:])
    store = open_store()
    assert prepared(store, graphs)
    assert [each.read_bytes() != damaged for each in files(store)] == [True]
    assert recall_of(store.recall_many(vectors=QUERIES), cosines(QUERIES, VECTORS)) >= 0.98


def test_a_forgotten_vector_is_hidden_at_once_and_erased_with_the_graph(full, graphs):
    prepared(full, graphs)
    full.forget("7")
    assert "7" not in [hit.memory.id for hit in full.recall(vector=VECTORS[7])]
    full.compact()
    assert files(full) == []
    assert prepared(full, graphs).hnsw.element_count == ROWS - 1
    assert full.recall(vector=VECTORS[8])[0].memory.id == "8"


def test_a_graph_that_reads_more_than_the_scan_is_let_go(full, graphs, monkeypatch):
    assert prepared(full, graphs)
    monkeypatch.setattr(graph, "LINKS", 1000)
    full.recall(vector=QUERIES[0])
    assert graphs[-1].ready is None


def test_a_graph_pays_less_the_fewer_queries_it_settles():
    ready = graph.Ready(SimpleNamespace(dim=384), 64, np.zeros(0), 0, queries=900)
    assert ready.pays(64, graph.HEAVY_SCAN) and not ready.pays(512, graph.HEAVY_SCAN)
    ready.unsettled = 900
    assert not ready.pays(64, graph.HEAVY_SCAN)


def test_one_is_built_only_for_vectors_that_make_the_scan_read_much(open_store, graphs, monkeypatch):
    """A scan of these rows reads one tile of planes, of 262 kB, and then what that does not rule out."""
    monkeypatch.setattr(graph, "HEAVY_SCAN", 500_000)
    alike = VECTORS[0] + 1e-4 * VECTORS[: ROWS // 2]
    for name, vectors in {"light": VECTORS, "heavy": np.vstack([alike, VECTORS[ROWS // 2 :]])}.items():
        load(store := open_store(name, partition_capacity=ROWS), vectors)
        store.recall_many(vectors=vectors[:5])
        assert (graphs[-1].preparing is not None) == (name == "heavy")
    graphs[-1].preparing.join()


def test_hnswlib_for_another_cpu_leaves_recall_to_the_scan(full, graphs, tmp_path, monkeypatch):
    (tmp_path / "hnswlib.py").write_text(f"import os; os.kill(os.getpid(), {int(signal.SIGILL)})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(hnsw, "_suits_this_cpu", hnsw._suits_this_cpu.__wrapped__)
    assert prepared(full, graphs) is None
    assert "another CPU" in graphs[-1].health.status.last_error
    assert recall_of(full.recall_many(vectors=QUERIES), cosines(QUERIES, VECTORS)) >= 0.98


def test_a_graph_that_cannot_be_saved_serves_and_is_saved_later(full, graphs, monkeypatch):
    def no_space(*_):
        raise OSError("no space")

    with monkeypatch.context() as patch:
        patch.setattr(graph_file, "digest_of", no_space)
        ready = prepared(full, graphs)
    assert ready and files(full) == [] and "no space" in graphs[-1].health.status.last_error
    graphs[-1].health._retry_at = 0
    assert prepared(full, graphs) is ready
    assert len(files(full)) == 1 and not graphs[-1].health.status.failing
