"""A store never mixes the vectors of two models that share a name."""

import os
import subprocess
import sys

import numpy as np
import pytest
import stores
from samples import Letters

import longhold
from longhold.adapters.models import DEFAULT_MODEL, fetch_model
from longhold.adapters.storage import settings_file


class Noisy:
    """One model as several CPUs compute it."""

    name = "noisy"

    def __init__(self, cpu):
        self._noise = np.random.default_rng(cpu).normal(0, 0.1, 384)

    def embed(self, texts):
        return [np.random.default_rng([1, len(text)]).normal(size=384) + self._noise for text in texts]


def test_a_model_that_changed_under_its_name_is_refused(open_store, tmp_path):
    open_store(embedder=Letters(letters="aeq")).remember("a", id="a")
    for _ in ("running", "stopped"):
        store = open_store(embedder=Letters(letters="qae"))
        for call in (store.remember, store.recall, store.remember):
            with pytest.raises(longhold.EmbeddingFailed, match="no longer gives"):
                call("e")
        assert store.count() == 1
        stores.stop()
    with (
        longhold.restore(
            tmp_path / "copy", f"parquet:{store.path}/cold", embedder=Letters(letters="qae")
        ) as copy,
        pytest.raises(longhold.EmbeddingFailed, match="no longer gives"),
    ):
        copy.recall("a")


def test_of_two_handles_on_a_new_store_the_first_to_embed_decides(open_store):
    first, second = open_store(embedder=Letters(letters="aeq")), open_store(embedder=Letters(letters="qae"))
    first.remember("a")
    with pytest.raises(longhold.EmbeddingFailed, match="no longer gives"):
        second.remember("a")


def test_small_differences_between_cpus_pass(open_store):
    for cpu in range(5):
        store = open_store(embedder=Noisy(cpu))
        store.remember("a")
    assert store.count() == 5


def test_reembedding_saves_the_new_models_probe(open_store, tmp_path):
    with open_store(embedder=Letters(letters="qae")) as store:
        store.remember("a")
    longhold.reembed(store.path, Letters("new", "aeq")).close()
    with pytest.raises(longhold.EmbeddingFailed, match="no longer gives"):
        open_store(embedder=Letters("new", "qae")).recall("a")
    assert len(open_store(embedder=Letters("new", "aeq")).recall("a")) == 1


def test_an_embedder_that_knows_only_some_texts_still_serves(open_store):
    class Table:
        name = "table"

        def embed(self, texts):
            return [{"a": [1, 0]}[text] for text in texts]

    store = open_store(embedder=Table())
    store.remember("a")
    assert len(store.recall("a")) == 1


@pytest.mark.parametrize("name", ["not a/model/name", "./no-such-folder"])
def test_a_new_store_does_not_save_a_model_that_does_not_load(open_store, tmp_path, name):
    with pytest.raises(longhold.EmbeddingFailed, match=name):
        open_store(embedder=name)
    assert settings_file.read_settings(tmp_path / "store") is None
    open_store().remember("a")


def test_the_default_model_does_not_follow_the_caches_main(tmp_path):
    pinned, cache = fetch_model(), tmp_path / f"models--{DEFAULT_MODEL.replace('/', '--')}"
    (cache / "snapshots").mkdir(parents=True)
    for revision in (pinned.name, moved := "f" * 40):
        (cache / "snapshots" / revision).symlink_to(pinned)
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text(moved)
    names = None, f"{DEFAULT_MODEL}@{moved}"
    code = f"import longhold\nfor name in {names}: print(longhold.fetch_model(name).name)"
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == [pinned.name, moved], done.stderr
