"""Embeds text with a local ONNX model."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from longhold.adapters.forks import no_fork
from longhold.adapters.models import hub
from longhold.adapters.models.hub import DEFAULT_MODEL, fetch_model
from longhold.domain.errors import EmbeddingFailed, LongholdError
from longhold.domain.ragged import Array

MAX_TOKENS = 512
MAX_THREADS = 8
TEXTS_PER_THREAD = 4  # fewer are not worth starting one

POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_lasttoken": "lasttoken",
    "pooling_mode_max_tokens": "max",
}


class OnnxModel:
    """A model of the hub, or in a folder, loaded on first use. Any number of threads may share it.

    Each text runs through the model alone. An int8 model scales its activations by the whole batch, so a
    batch would make a text's vector depend on its company, and on a CPU it is no faster.
    """

    def __init__(self, name: str = DEFAULT_MODEL, *, threads: int | None = None) -> None:
        self.name = name
        self._threads = threads or min(os.cpu_count() or 1, MAX_THREADS)
        self._loading = threading.Lock()
        self._encoder: _Encoder | None = None

    def embed(self, texts: Sequence[str]) -> Array:
        """One float32 vector of length 1 for each text. What is past the model's window is left out."""
        try:
            return self._embed(self._loaded(), texts)
        except LongholdError:
            raise
        except Exception as error:
            raise EmbeddingFailed(f"the model {self.name!r} failed: {error}") from error

    def _loaded(self) -> "_Encoder":
        with no_fork, self._loading:
            if self._encoder is None:
                self._encoder = _Encoder(fetch_model(self.name))
            return self._encoder

    def _embed(self, encoder: "_Encoder", texts: Sequence[str]) -> Array:
        vectors = np.empty((len(texts), encoder.dimensions), np.float32)
        rows = iter(range(len(texts)))

        def work() -> None:
            try:
                for row in rows:
                    with no_fork:
                        vectors[row] = encoder.encode(texts[row])
            finally:
                for _ in rows:  # an error or Ctrl-C stops the other threads too
                    pass

        helpers = min(self._threads, len(texts) // TEXTS_PER_THREAD) - 1
        with ThreadPoolExecutor(max(helpers, 1)) as pool:
            jobs = [pool.submit(work) for _ in range(helpers)]
            work()
        for job in jobs:
            job.result()
        return vectors


class _Encoder:
    def __init__(self, folder: Path) -> None:
        # ONNX Runtime reports to its maker unless this is set before it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self._token_ids = _tokenizer(folder)

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # no pool of its own, so nothing spins after a call
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            hub.graph_in(folder), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = [node.name for node in self._session.get_outputs()]
        self._outputs = ["sentence_embedding" if "sentence_embedding" in outputs else outputs[0]]
        self._pooling = _pooling(folder)
        self.dimensions = len(self.encode("a"))

    def encode(self, text: str) -> Array:
        ids = np.array([self._token_ids(text)], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size)[None],
        }
        output = self._session.run(self._outputs, {name: known[name] for name in self._inputs})[0][0]
        vector = output if output.ndim == 1 else pooled(output, self._pooling)
        unit: Array = vector / np.linalg.norm(vector)
        return unit


def _tokenizer(folder: Path) -> Callable[[str], Any]:
    """Gives a text's token ids. Transformers needs a `tokenizers` before 1.0, which has other calls."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(folder / hub.TOKENIZER))
    if tokenizers.__version__.startswith("0."):
        tokenizer.no_padding()
        tokenizer.enable_truncation(_window(folder))
        tokenizer.encode_special_tokens = True
        return lambda text: tokenizer.encode(text).ids
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(max_length=_window(folder))
    compiled = tokenizer.compile()
    return lambda text: compiled.encode(text, encode_special_tokens=True).ids


def pooled(tokens: Array, mode: str) -> Any:
    """One vector from one for each token, by a pooling mode of Sentence Transformers."""
    match mode:
        case "mean" | "mean_sqrt_len_tokens":
            return tokens.mean(axis=0)
        case "cls":
            return tokens[0]
        case "lasttoken":
            return tokens[-1]
        case "max":
            return tokens.max(axis=0)
    raise EmbeddingFailed(f"the model's pooling mode {mode!r} is not supported")


def _pooling(folder: Path) -> str:
    declared = _settings(folder / hub.POOLING_SETTINGS)
    flagged = next((mode for flag, mode in POOLINGS.items() if declared.get(flag)), "mean")
    return str(declared.get("pooling_mode", flagged))


def _window(folder: Path) -> int:
    limits = (
        _settings(folder / hub.SENTENCE_SETTINGS).get("max_seq_length"),
        _settings(folder / hub.TOKENIZER_SETTINGS).get("model_max_length"),
        MAX_TOKENS,
    )
    return int(min(limit for limit in limits if limit))


def _settings(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
