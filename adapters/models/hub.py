"""Finds an embedding model's files in a folder or in the hub's cache, and downloads them if need be."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from longhold.domain.errors import EmbeddingFailed

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_PINNED = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}  # any program may move a cache's `main`

TOKENIZER = "tokenizer.json"
MODULES = "modules.json"
# In order of preference: int8 ranks as well as float32, in a third of the time.
GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_WEIGHTS = (
    "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json",
)  # fmt: skip
_SETTINGS = re.compile(
    r"(tokenizer_config|sentence_bert_config|config_sentence_transformers)\.json"
    r"|\d+_\w+/(config\.json|model\.safetensors)"
)
_FOR_PYTORCH = re.compile(r"(\w*\d_\w+/)?[\w.-]+\.(json|txt|model|safetensors|bin)")


class WrongFiles(EmbeddingFailed):
    """The model exists, but not in the form that was asked for."""


def onnx_folder(name: str) -> Path:
    """The folder of a model that has an ONNX graph. A name may end in `@` and a revision."""
    return _folder(name, _is_onnx, _onnx_files, f"{TOKENIZER} and one of {', '.join(GRAPHS)}")


def pytorch_folder(name: str) -> Path:
    """The folder of a model that Sentence Transformers has saved."""
    return _folder(name, _is_pytorch, _pytorch_files, f"{MODULES} and the weights of Sentence Transformers")


def has_pytorch_files(name: str) -> bool:
    """Whether they are on this machine."""
    return _is_pytorch(Path(name).expanduser()) or _is_pytorch(_snapshot(name))


def complete_settings(name: str, folder: Path) -> None:
    """A cache that another program filled, or Longhold 0.1, may lack files that say how to run the model."""
    if folder == _snapshot(name) and not (folder / MODULES).is_file() and not _mark(folder).exists():
        with _downloading(name):
            _download(name.partition("@")[0], folder.name, _settings_files)


def graph_in(folder: Path) -> Path | None:
    return next((folder / graph for graph in GRAPHS if (folder / graph).is_file()), None)


def _folder(
    name: str, is_whole: Callable[[Path], bool], choose: Callable[[set[str]], list[str]], needs: str
) -> Path:
    if name.startswith(("/", ".", "~")) or _is_onnx(Path(name)) or _is_pytorch(Path(name)):
        if not is_whole(folder := Path(name).expanduser()):
            raise WrongFiles(f"the folder {name!r} needs {needs}")
        return folder
    with _downloading(name):
        if not is_whole(_snapshot(name)):
            _download(*_source(name), choose)
    if not is_whole(folder := _snapshot(name)):
        raise WrongFiles(f"the model {name!r} needs {needs}")
    return folder


def _is_onnx(folder: Path) -> bool:
    return os.path.isfile(folder / TOKENIZER) and graph_in(folder) is not None  # noqa: PTH113


def _is_pytorch(folder: Path) -> bool:
    return os.path.isfile(folder / MODULES) and any((folder / each).is_file() for each in _WEIGHTS)  # noqa: PTH113


# Each list ends with a file whose presence is tested, so that half a download is not taken for a whole one.
def _settings_files(offered: set[str]) -> list[str]:
    return [*filter(_SETTINGS.fullmatch, offered), *offered & {MODULES}]


def _onnx_files(offered: set[str]) -> list[str]:
    graph = next((graph for graph in GRAPHS if graph in offered), None)
    if graph is None or TOKENIZER not in offered:
        return []
    return [*_settings_files(offered), *offered & {f"{graph}_data"}, TOKENIZER, graph]


def _pytorch_files(offered: set[str]) -> list[str]:
    weights = next((each for each in _WEIGHTS if each in offered), None)
    if weights is None or MODULES not in offered:
        return []
    unused = "pytorch_model" if "safetensors" in weights else "model."
    rest = (file for file in offered - {weights} if not file.startswith(unused))
    return [*filter(_FOR_PYTORCH.fullmatch, rest), weights]


def _cache() -> Path:
    """Where the hub's library keeps its files. Importing it to ask would take longer than loading a model."""
    setting = os.environ.get
    home = setting("HF_HOME", f"{setting('XDG_CACHE_HOME', '~/.cache')}/huggingface")
    named = setting("HF_HUB_CACHE", setting("HUGGINGFACE_HUB_CACHE", f"{home}/hub"))
    return Path(os.path.expandvars(os.path.expanduser(named)))  # noqa: PTH111


def _source(name: str) -> tuple[str, str]:
    repository, _, revision = name.partition("@")
    return repository, revision or _PINNED.get(repository, "main")


def _snapshot(name: str) -> Path:
    repository, commit = _source(name)
    cached = _cache() / f"models--{repository.replace('/', '--')}"
    if os.path.isfile(branch := cached / "refs" / commit):  # noqa: PTH113
        commit = branch.read_text()
    return cached / "snapshots" / commit


def _mark(snapshot: Path) -> Path:
    """The hub's own way to note that a model has no such file."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / MODULES


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise EmbeddingFailed(
            f"the model {name!r} is not on this machine and could not be downloaded. Check its name and run "
            f"`longhold fetch-model` with a network, or name a model's folder as the embedder ({cause})"
        ) from error


def _download(repository: str, revision: str, choose: Callable[[set[str]], Iterable[str]]) -> None:
    from huggingface_hub import hf_hub_download, model_info

    # Without a network this fails at once, where a download would retry for half a minute.
    listed = model_info(repository, revision=revision, timeout=10).siblings or ()
    offered = {file.rfilename for file in listed}
    for file in choose(offered):
        hf_hub_download(repository, file, revision=revision, cache_dir=_cache())
    if MODULES not in offered and (snapshot := _snapshot(f"{repository}@{revision}")).is_dir():
        _mark(snapshot).parent.mkdir(parents=True, exist_ok=True)
        _mark(snapshot).touch()
