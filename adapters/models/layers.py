"""What follows a transformer: pooling and dense layers, read from the files of Sentence Transformers."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from longhold.adapters.models.hub import MODULES
from longhold.domain.errors import EmbeddingFailed
from longhold.domain.ragged import Array

MAX_TOKENS = 512
Layer = Callable[[Array], Any]

# Each makes one vector from one for each token.
POOLINGS: dict[str, Layer] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
}
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_lasttoken": "lasttoken",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
}
_POOLING = "1_Pooling"
_ACTIVATIONS: dict[str, Layer] = {"Identity": lambda vector: vector, "Tanh": np.tanh}


def settings_in(path: Path) -> Any:
    """A model's JSON file. One that is missing says nothing."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise EmbeddingFailed(f"cannot read the model's {path}: {error}") from error


def window(folder: Path) -> int:
    """How many tokens the model takes."""
    limits = (
        settings_in(folder / "sentence_bert_config.json").get("max_seq_length"),
        settings_in(folder / "tokenizer_config.json").get("model_max_length"),
        MAX_TOKENS,
    )
    return int(min(limit for limit in limits if limit))


def declared_poolings(folder: Path) -> list[str]:
    declared = settings_in(folder / _POOLING / "config.json")
    modes = declared.get("pooling_mode") or [
        mode for flag, mode in _POOLING_FLAGS.items() if declared.get(flag)
    ]
    return [modes] if isinstance(modes, str) else list(modes)


def usual_pooling(folder: Path) -> str:
    """What a saved name means if it has no `pooling`, as the names that Longhold 0.1 saved have none."""
    mode = next(iter(declared_poolings(folder)), "mean")
    return "mean" if mode == "weightedmean" else mode


def has_dense_layers(folder: Path) -> bool:
    return any(kind == "Dense" for kind, _ in _modules(folder))


def needs_pytorch(folder: Path) -> str | None:
    """What the model's files ask for that only Sentence Transformers can do, if anything."""
    if len(modes := declared_poolings(folder)) > 1 or set(modes) - POOLINGS.keys():
        return f"the pooling {' and '.join(modes)}"
    if not settings_in(folder / _POOLING / "config.json").get("include_prompt", True):
        return "pooling without the prompt"
    if settings_in(folder / "sentence_bert_config.json").get("do_lower_case"):
        return "text in lower case"
    for kind, path in _modules(folder):
        is_usual = (kind, path) in (("Transformer", folder), ("Pooling", folder / _POOLING))
        if not (is_usual or kind == "Normalize" or (kind == "Dense" and _activation(path))):
            return f"the layer {kind}"
    return None


def further_layers(folder: Path) -> list[Layer]:
    """Those after the pooling, in order."""
    return [
        _dense(path) if kind == "Dense" else unit
        for kind, path in _modules(folder)
        if kind in ("Dense", "Normalize")
    ]


def unit(vector: Array) -> Array:
    scaled: Array = vector / np.linalg.norm(vector)
    return scaled


def _modules(folder: Path) -> list[tuple[str, Path]]:
    def kind(name: str) -> str:
        return name.rpartition(".")[2] if name.startswith("sentence_transformers.") else name

    return [(kind(module["type"]), folder / module["path"]) for module in settings_in(folder / MODULES)]


def _activation(dense: Path) -> Layer | None:
    """None if the layer is more than a matrix and a function that we have."""
    declared = settings_in(dense / "config.json")
    if declared.get("use_residual") or not (dense / "model.safetensors").is_file():
        return None
    return _ACTIVATIONS.get(declared.get("activation_function", "").rpartition(".")[2])


def _dense(path: Path) -> Layer:
    from safetensors.numpy import load_file

    if not (activation := _activation(path)):
        raise EmbeddingFailed(f"the model's layer {path} is incomplete, or not supported")
    weights = load_file(path / "model.safetensors")
    return lambda vector: activation(weights["linear.weight"] @ vector + weights.get("linear.bias", 0))
