"""Finds an embedding model's files in a folder or in the hub's cache, and downloads them if need be."""

import os
from pathlib import Path

from longhold.domain.errors import EmbeddingFailed

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_PINNED = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}  # any program may move a cache's `main`

TOKENIZER = "tokenizer.json"
TOKENIZER_SETTINGS = "tokenizer_config.json"
SENTENCE_SETTINGS = "sentence_bert_config.json"
POOLING_SETTINGS = "1_Pooling/config.json"
# In order of preference: int8 ranks as well as float32, in a third of the time.
GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


def fetch_model(name: str | None = None) -> Path:
    """Downloads a model, unless it is a folder or is cached, and returns its folder.

    A name may end in `@` and a revision. Only a download uses the network. Its progress goes to stderr.
    """
    name = DEFAULT_MODEL if name is None else name
    if name.startswith(("/", ".", "~")) or _is_model(Path(name)):
        folder = Path(name).expanduser()
        if not _is_model(folder):
            raise EmbeddingFailed(f"the folder {name!r} needs {TOKENIZER} and one of {', '.join(GRAPHS)}")
        return folder
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        repository, _, revision = name.partition("@")
        source = repository, revision or _PINNED.get(repository)
        return _cached(*source) or _download(*source)
    except EmbeddingFailed:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise EmbeddingFailed(
            f"the model {name!r} is not on this machine and could not be downloaded. Check its name and run "
            f"`longhold fetch-model` with a network, or name a model's folder as the embedder ({cause})"
        ) from error


def graph_in(folder: Path) -> Path | None:
    return next((folder / graph for graph in GRAPHS if (folder / graph).is_file()), None)


def _is_model(folder: Path) -> bool:
    return os.path.isfile(folder / TOKENIZER) and graph_in(folder) is not None  # noqa: PTH113


def _cache() -> Path:
    """Where the hub's library keeps its files. Importing it to ask would take longer than loading a model."""
    setting = os.environ.get
    home = setting("HF_HOME", f"{setting('XDG_CACHE_HOME', '~/.cache')}/huggingface")
    named = setting("HF_HUB_CACHE", setting("HUGGINGFACE_HUB_CACHE", f"{home}/hub"))
    return Path(os.path.expandvars(os.path.expanduser(named)))  # noqa: PTH111


def _cached(name: str, revision: str | None) -> Path | None:
    repository, commit = _cache() / f"models--{name.replace('/', '--')}", revision or "main"
    if (branch := repository / "refs" / commit).is_file():
        commit = branch.read_text()
    return folder if _is_model(folder := repository / "snapshots" / commit) else None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    # Without a network this fails at once, where a download would retry for half a minute.
    offered = {file.rfilename for file in model_info(name, revision=revision, timeout=10).siblings or ()}
    graph = next((graph for graph in GRAPHS if graph in offered), None)
    if graph is None or TOKENIZER not in offered:
        raise EmbeddingFailed(f"the model {name!r} needs {TOKENIZER} and one of {', '.join(GRAPHS)}")
    for file in (TOKENIZER_SETTINGS, SENTENCE_SETTINGS, POOLING_SETTINGS, f"{graph}_data", graph):
        if file in offered:
            hf_hub_download(name, file, revision=revision, cache_dir=_cache())
    # Last, so that an interrupted download is not taken for a whole model.
    return Path(hf_hub_download(name, TOKENIZER, revision=revision, cache_dir=_cache())).parent
