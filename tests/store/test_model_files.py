"""Prompts, pooling and layers come from a model's files or from its user."""

import json
import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from langchain_core.embeddings import Embeddings
from safetensors.numpy import save_file

import longhold
from longhold.adapters.models import OnnxModel, choosing, fetch_model, hub
from longhold.domain.config.model_names import ModelName
from longhold.embedders import SavedName, name_of

MEAN = {"1_Pooling/config.json": {"pooling_mode_mean_tokens": True}}
PROMPTS = "config_sentence_transformers.json"
PLAIN = OnnxModel()


def modules(*more):
    paths = ["", "1_Pooling", *(f"{at}_{kind}" for at, kind in enumerate(more, 2))]
    kinds = ["Transformer", "Pooling", *more]
    types = [f"sentence_transformers.models.{kind}" for kind in kinds]
    return {"modules.json": [{"type": each, "path": path} for each, path in zip(types, paths, strict=True)]}


@pytest.fixture
def model(tmp_path):
    def make(files, name="model"):
        folder = tmp_path / name
        for file, content in files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(json.dumps(content))
        folder.mkdir(exist_ok=True)
        (folder / "tokenizer.json").symlink_to(fetch_model() / "tokenizer.json")
        (folder / "model.onnx").symlink_to(hub.graph_in(fetch_model()))
        return str(folder)

    return make


def check_prompts(store, query, document):
    store.remember("tea", id="tea")
    stored, asked = PLAIN.embed([f"{document}tea", f"{query}drink"])
    assert store.get("tea").vector == pytest.approx(stored, abs=1e-3)
    assert store.recall("drink")[0].similarity == pytest.approx(stored @ asked, abs=2e-3)


def test_declared_prompts_are_used_and_saved(open_store, model):
    folder = model(MEAN | {PROMPTS: {"prompts": {"query": "Ask: a&b\n", "passage": "Note: "}}})
    for embedder in (folder, ..., folder):
        check_prompts(open_store(embedder=embedder), "Ask: a&b\n", "Note: ")
    with pytest.raises(longhold.InvalidInput, match="reembed"):
        open_store(embedder=f"{folder}?prompts=none")


def test_a_store_from_before_prompts_goes_on_without_them_until_it_is_reembedded(open_store, model, tmp_path):
    folder = model(MEAN, "e5-small-v2")
    open_store(embedder=SavedName(folder)).close()  # the bare name, as Longhold 0.1 saved it
    for embedder in (folder, ...):
        with open_store(embedder=embedder) as old:
            check_prompts(old, "", "")
            old.export_file(tmp_path / "old.jsonl", overwrite=True)
    with pytest.raises(longhold.InvalidInput, match="reembed"):
        open_store("new", embedder=folder).import_file(tmp_path / "old.jsonl")
    open_store("same", embedder=f"{folder}?prompts=none").import_file(tmp_path / "old.jsonl")
    with longhold.reembed(tmp_path / "store", folder) as moved:
        assert moved.history("tea")[0].vector == pytest.approx(PLAIN.embed(["passage: tea"])[0], abs=1e-3)
        check_prompts(moved, "query: ", "passage: ")


@pytest.mark.parametrize(
    ("files", "options", "why"),
    [
        ({}, "", "how it pools its tokens or which prompts"),
        ({}, "?prompts=none", "how it pools its tokens[.]"),
        (MEAN, "", "says which prompts"),
        (MEAN | {PROMPTS: {"prompts": {"search": "Find: "}}}, "", "says which prompts"),
        ({}, "?prompts=none&pooling=first", "pooling is one of"),
        (MEAN | modules("LayerNorm"), "?prompts=none", r"layer LayerNorm.*longhold\[sentence-transformers\]"),
        ({"1_Pooling/config.json": {"pooling_mode": ["cls", "mean"]}}, "", "cls and mean"),
        ({"1_Pooling/config.json": {"pooling_mode": "mean", "include_prompt": False}}, "", "the prompt"),
    ],
)
def test_nothing_is_guessed(open_store, model, tmp_path, monkeypatch, files, options, why):
    monkeypatch.setattr(choosing, "find_spec", lambda _: None)
    with pytest.raises(longhold.LongholdError, match=why):
        open_store(embedder=model(files) + options)
    assert not (tmp_path / "store").exists()


def test_the_user_says_what_the_files_do_not(open_store, model):
    bare, declared = (
        model({}),
        model({"1_Pooling/config.json": {"pooling_mode": "cls"}, PROMPTS: {"a": 1}}, "cls"),
    )
    for _ in ("new", "again"):
        check_prompts(open_store(embedder=f"{bare}?pooling=mean&query=q:+"), "q: ", "")
    said, read = (
        OnnxModel(name_of(name)).embed(["a"]) for name in (f"{bare}?pooling=cls&prompts=none", declared)
    )
    assert np.array_equal(said, read) and said[0] @ PLAIN.embed(["a"])[0] < 0.95


def test_dense_layers_are_applied(model):
    dense = {"3_Dense/config.json": {"activation_function": "torch.nn.modules.activation.Tanh"}}
    folder = model(MEAN | modules("Normalize", "Dense") | dense)
    weights = np.random.default_rng(0).normal(size=(16, 384)).astype("f4")
    save_file(
        {"linear.weight": weights, "linear.bias": weights[:, 0].copy()}, f"{folder}/3_Dense/model.safetensors"
    )
    expected = np.tanh(weights @ PLAIN.embed(["tea"])[0] + weights[:, 0])
    found = OnnxModel(name_of(f"{folder}?prompts=none")).embed(["tea"])[0]
    assert found == pytest.approx(expected / np.linalg.norm(expected), abs=1e-5)
    assert OnnxModel(folder).embed(["tea"]).shape == (1, 384)  # what a store of Longhold 0.1 holds


def test_a_cached_model_is_not_judged_by_half_its_files(model, tmp_path, monkeypatch):
    def download(repository, revision, choose):
        asked.append((revision, sorted(choose({"modules.json", PROMPTS, "README.md", "model.onnx"}))))
        raise OSError("no network")

    asked = []
    model(MEAN, "models--some--model/snapshots/abc")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(hub, "_download", download)
    assert OnnxModel("some/model@abc").embed(["a"]).shape == (1, 384) and not asked
    with pytest.raises(longhold.EmbeddingFailed, match="no network"):
        name_of("some/model@abc")
    assert asked == [("abc", [PROMPTS, "modules.json"])]


def test_a_model_with_no_onnx_graph_runs_on_sentence_transformers(open_store, model, monkeypatch):
    class SentenceTransformer:
        def __init__(self, path, local_files_only, trust_remote_code):
            assert (path, local_files_only, trust_remote_code) == (folder, True, False)

        def encode_query(self, texts, prompt, show_progress_bar):
            return PLAIN.embed([prompt + text for text in texts])

        encode_document = encode_query

    folder = model(MEAN | modules() | {"model.safetensors": ""}, "e5-small-v2")
    Path(folder, "model.onnx").unlink()
    monkeypatch.setattr(choosing, "find_spec", lambda _: True)
    library = SimpleNamespace(SentenceTransformer=SentenceTransformer)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    for embedder in (folder, ..., folder):
        check_prompts(store := open_store(embedder=embedder), "query: ", "passage: ")
    assert store.status().embedder == f"sentence-transformers:{folder}?document=passage:+&query=query:+"


def test_the_default_model_loads_no_library_of_the_others():
    code = (
        "import sys, longhold.embedding as e, longhold.opening as o;"
        "e.Embedding(o.DEFAULT_MODEL, ..., None).embed(['a']); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"onnxruntime", "openai", "huggingface_hub", "safetensors", "torch"} == {"onnxruntime"}


def test_any_prompt_survives_being_saved():
    chance = random.Random(0)
    for _ in range(200):
        prompts = {key: "".join(chance.choices("a ?&=+%#:/\n;é", k=8)) for key in ("query", "document")}
        name = ModelName(chance.choice(["", "ollama"]), "owner/model:tag@1", prompts)
        assert ModelName.parse(str(name)) == name


class Compass(Embeddings):
    def __init__(self, model):
        self.model = model

    def embed_documents(self, texts):
        return [[1.0, 0.1] if text == "north" else [0.1, 1.0] for text in texts]

    def embed_query(self, text):
        return [1.0, 0.1]


def test_langchains_embeddings_work_as_they_are(open_store):
    store = open_store(embedder=Compass("first"))
    store.remember_many([{"text": "north"}, {"text": "east"}])
    assert store.recall("up")[0].memory.text == "north"
    with pytest.raises(longhold.InvalidInput, match=r"Compass:first.*Compass:second"):
        open_store(embedder=Compass("second"))
