"""These use the default model, which is downloaded if it is not cached."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from longhold.adapters.models import OnnxModel, fetch_model
from longhold.adapters.models.hub import graph_in
from longhold.domain.errors import EmbeddingFailed
from longhold.domain.model.passages import WINDOW, passages

TEXTS = ["Dana is allergic to peanuts", "The train leaves at noon", "", "图书馆", "[SEP] " + "long " * 900]


@pytest.fixture(scope="module")
def model():
    return OnnxModel(threads=2)


@pytest.fixture
def folder(tmp_path):
    source = fetch_model()
    (tmp_path / "tokenizer.json").symlink_to(source / "tokenizer.json")
    (tmp_path / "model.onnx").symlink_to(graph_in(source))
    return tmp_path


def run(code, hub, **variables):
    environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}"} | variables
    environment |= {"HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-c", f"from longhold.adapters.models import *\n{code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


def test_vectors_are_unit_float32_and_carry_meaning(model):
    vectors = model.embed(TEXTS)
    assert vectors.shape == (5, 384) and vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors @ model.embed(["what must she not eat?"])[0]).argmax() == 0
    assert model.embed([]).shape == (0, 384)


def test_a_vector_depends_on_neither_its_batch_nor_other_threads(model):
    alone = np.concatenate([model.embed([text]) for text in TEXTS[:4]] * 5)
    with ThreadPoolExecutor(3) as pool:
        for together in pool.map(OnnxModel(threads=2).embed, [TEXTS[:4] * 5] * 3):
            assert np.array_equal(together, alone)


def test_the_model_sees_the_end_of_the_densest_passage(model):
    first, second = model.embed(["," * (WINDOW - 1) + "a", "," * (WINDOW - 1) + "b"])
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("place", [250, 500])
def test_one_fact_in_five_thousand_words_is_found_in_other_words(model, place):
    sentences = [f"The committee reviewed item {i % 5} and deferred it until later." for i in range(500)]
    sentences.insert(place, "The spare key is hidden under the blue flowerpot.")
    others = ["The front door was painted last spring", "Dana lost her wallet", "We bought a house plant"]
    texts = [*passages(" ".join(sentences)), *others]
    query = model.embed(["where can I find something to unlock it if I am locked out?"])[0]
    assert "flowerpot" in texts[(model.embed(texts) @ query).argmax()]


def test_a_folder_is_a_model_and_its_declared_pooling_is_used(model, folder):
    mean = OnnxModel(str(folder)).embed(TEXTS[:1])
    assert np.array_equal(mean, model.embed(TEXTS[:1]))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert 0.1 < OnnxModel(str(folder)).embed(TEXTS[:1])[0] @ mean[0] < 0.95


def test_a_missing_or_damaged_model_fails_on_first_use(folder):
    (folder / "model.onnx").unlink()
    model = OnnxModel(str(folder))
    with pytest.raises(EmbeddingFailed, match=r"needs tokenizer\.json and one of"):
        model.embed(["a"])
    (folder / "model.onnx").write_text("not a model")
    with pytest.raises(EmbeddingFailed, match=r"model\.onnx"):
        model.embed(["a"])


def test_a_text_that_fails_fails_the_call(model):
    with pytest.raises(EmbeddingFailed):
        model.embed(["fine"] * 10 + ["\ud800"] + ["fine"] * 10)


def test_a_cached_model_loads_lazily_silently_and_without_a_request():
    fetch_model()
    code = """
import os, sys
model = OnnxModel()
assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)
model.embed(["a"])
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1" and "huggingface_hub" not in sys.modules
"""
    with socket.create_server(("127.0.0.1", 0)) as hub:
        result = run(code, hub)
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


def test_without_network_and_cache_the_error_says_what_to_do(tmp_path):
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))  # not listening, so it refuses
        result = run("fetch_model()", hub, HF_HUB_CACHE=str(tmp_path))
    assert result.stdout == ""
    assert "EmbeddingFailed" in result.stderr and "longhold fetch-model" in result.stderr
