"""Turns the name that a user gives into the one that a new store saves, with nothing left to guess."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from longhold.adapters.models import hub, layers
from longhold.adapters.models.onnx import OnnxModel
from longhold.adapters.models.prompts import prompts_of
from longhold.adapters.models.pytorch import NEEDS_EXTRA
from longhold.domain.config.model_names import ONNX, PROMPTS, SENTENCE_TRANSFORMERS, ModelName
from longhold.domain.errors import EmbeddingFailed, InvalidInput


def fetch_model(name: str | None = None) -> Path:
    """Downloads a model, unless it is a folder or is cached, and returns its folder.

    A name may end in `@` and a revision. Only a download uses the network. Its progress goes to stderr.
    """
    parsed = ModelName.parse(hub.DEFAULT_MODEL if name is None else name)
    if parsed.is_endpoint:
        raise InvalidInput(f"{name!r} runs at an endpoint, so there is nothing to download")
    return _located(parsed)[1]


def completed(name: ModelName) -> ModelName:
    """With what runs the model, and the prompts, pooling and layers that it asks for."""
    if str(name) == hub.DEFAULT_MODEL:
        return name
    name, folder = (name, None) if name.is_endpoint else _located(name)
    lacking = {}
    if folder and name.provider == ONNX:
        if not name.option("pooling") and not _is_pooling_known(name.model, folder):
            lacking["how it pools its tokens"] = "pooling=mean (or cls, max, lasttoken)"
        if name.option("pooling") == layers.usual_pooling(folder):  # equal vectors get equal names
            name = name.with_options(pooling="")
        name = name.with_options(layers="all" if layers.has_dense_layers(folder) else "")
    if not name.options.keys() & PROMPTS:
        if prompts := prompts_of(name.model, folder):
            name = name.with_options(**dict(zip(PROMPTS, prompts, strict=True)))
        else:
            lacking["which prompts it wants"] = "prompts=none (or as in query=query:+&document=passage:+)"
    if lacking:
        raise InvalidInput(
            f"nothing in the model {name.model!r} says {' or '.join(lacking)}. See its description, and add "
            f"{' and '.join(lacking.values())} to its name, as in MODEL?OPTION=VALUE&OPTION=VALUE"
        )
    return name


def _located(name: ModelName) -> tuple[ModelName, Path]:
    """A model runs on ONNX if it can, since that needs no PyTorch."""
    reason = ""
    if name.provider == ONNX:
        try:
            return name, _onnx_folder(name)
        except EmbeddingFailed as error:
            may_do = isinstance(error, hub.WrongFiles) or hub.has_pytorch_files(name.model)
            if not may_do or name.options.keys() - PROMPTS:
                raise
            reason = f"{error}. To run it on PyTorch instead, "
    if not find_spec("sentence_transformers"):
        raise EmbeddingFailed(reason + NEEDS_EXTRA)
    try:
        return replace(name, provider=SENTENCE_TRANSFORMERS), hub.pytorch_folder(name.model)
    except hub.WrongFiles as error:
        raise EmbeddingFailed(f"{reason}{error}") from error


def _onnx_folder(name: ModelName) -> Path:
    folder = hub.onnx_folder(name.model)
    if not _is_default(name.model):
        hub.complete_settings(name.model, folder)
    if (need := layers.needs_pytorch(folder)) and not OnnxModel(name.model).pools_itself():
        raise hub.WrongFiles(f"the model {name.model!r} asks for {need}, which its ONNX graph leaves out")
    return folder


def _is_pooling_known(model: str, folder: Path) -> bool:
    return _is_default(model) or bool(layers.declared_poolings(folder)) or OnnxModel(model).pools_itself()


def _is_default(model: str) -> bool:
    """At any revision. It pools by the mean, though it has no files that say so."""
    return model.partition("@")[0] == hub.DEFAULT_MODEL
