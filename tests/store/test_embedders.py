"""A store keeps to one model, and moves to another without loss."""

import pytest
import stores
from samples import Letters

import longhold
from longhold.actors.router.router import Router
from longhold.actors.runtime.protocol import Gone


def test_a_failing_embedder_writes_nothing(open_store):
    store = open_store(embedder=Letters())
    with pytest.raises(longhold.EmbeddingFailed, match="out of credit"):
        store.remember_many([{"text": text} for text in ("a", "b", "poison", "c", "d")])
    assert store.status().events == 0


def test_another_model_of_the_same_size_is_refused(open_store):
    open_store(embedder=Letters("first")).close()
    for _ in ("running", "stopped"):
        with pytest.raises(longhold.InvalidInput, match=r"first.*second"):
            open_store(embedder=Letters("second"))
        stores.stop()


def test_a_first_vector_must_fit_the_model(open_store):
    with pytest.raises(longhold.InvalidInput, match="2 dimensions"):
        open_store(embedder=Letters()).remember("a", vector=[1, 2])


def test_without_its_embedder_a_store_does_all_but_embed(open_store):
    open_store(embedder=Letters()).remember("a")
    store = open_store(embedder=...)
    assert store.count() == 1
    with pytest.raises(longhold.EmbeddingFailed, match="pass that object"):
        store.recall("a")


def test_reembedding_resumes_and_loses_nothing(open_store, tmp_path):
    with open_store(embedder=Letters(), partition_capacity=10) as store:
        store.remember_many([{"id": str(n), "text": "a" * n + "z" * (30 - n)} for n in range(30)])
        store.update("3", text="yyy")
        store.forget("4")
        before = {each.id: (each.text, each.version, each.recorded_at) for each in store.browse()}
    with pytest.raises(longhold.EmbeddingFailed):
        longhold.reembed(tmp_path / "store", Letters("new", "wxyz", calls_left=2))
    with open_store(embedder=Letters()) as store:
        assert store.recall(vector=[1, 0, 0], k=1)[0].memory.id == "29"

    model, steps = Letters("new", "wxyz"), []
    with longhold.reembed(tmp_path / "store", model, progress=steps.append) as store:
        assert model.embedded == 11 + 1  # and the probe text
        assert ("embedding", 21, 32) in steps
        assert {each.id: (each.text, each.version, each.recorded_at) for each in store.browse()} == before
        assert store.recall(vector=[0, 0, 1, 0], k=1)[0].memory.id == "3"
        assert [len(each.vector) for each in store.history("3")] == [4, 4]
        assert store.verify().ok
        store.shutdown()
    with longhold.restore(tmp_path / "copy", f"parquet:{tmp_path}/store/cold", embedder=model) as copy:
        assert [len(each.vector) for each in copy.browse()] == [4] * 29


def test_reembedding_waits_for_other_handles_to_close(open_store, tmp_path):
    other = open_store(embedder=Letters())
    other.remember("a")
    with pytest.raises(longhold.Held, match="open elsewhere"):
        longhold.reembed(tmp_path / "store", Letters("new"))
    other.remember("b")
    other.close()
    with longhold.reembed(tmp_path / "store", Letters("new")) as store:
        assert store.count() == 2


def test_reembedding_ends_well_when_the_router_dies_just_after_the_switch(open_store, tmp_path, monkeypatch):
    def switch_and_die(*arguments):
        assert switch(*arguments)
        raise Gone("the router died before it answered")

    with open_store(embedder=Letters()) as store:
        store.remember("a", id="a")
    switch = Router.switch_model
    monkeypatch.setattr(Router, "switch_model", switch_and_die)
    with longhold.reembed(tmp_path / "store", Letters("new", "wxyz")) as store:
        assert len(store.get("a").vector) == 4
