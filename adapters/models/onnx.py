"""Embeds text with a local ONNX model."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from longhold.adapters.forks import no_fork
from longhold.adapters.models import hub, layers
from longhold.domain.config.model_names import ModelName
from longhold.domain.errors import EmbeddingFailed, LongholdError
from longhold.domain.ragged import Array

MAX_THREADS = 8
TEXTS_PER_THREAD = 4  # fewer are not worth starting one


class OnnxModel:
    """A model of the hub, or in a folder, loaded on first use. Any number of threads may share it.

    Each text runs through the model alone. An int8 model scales its activations by the whole batch, so a
    batch would make a text's vector depend on its company, and on a CPU it is no faster.

    `name` is as a store saves it: the model gets the prompts that it holds, and no others.
    """

    def __init__(self, name: str = hub.DEFAULT_MODEL, *, threads: int | None = None) -> None:
        self.name, self._parsed = name, ModelName.parse(name)
        self._threads = threads or min(os.cpu_count() or 1, MAX_THREADS)
        self._loading = threading.Lock()
        self._encoder: _Encoder | None = None

    def embed(self, texts: Sequence[str]) -> Array:
        """One float32 vector of length 1 for each text. What is past the model's window is left out."""
        with self._loaded() as encoder:
            return self._embed(encoder, texts, self._parsed.option("document"))

    def embed_queries(self, texts: Sequence[str]) -> Array:
        with self._loaded() as encoder:
            return self._embed(encoder, texts, self._parsed.option("query"))

    def pools_itself(self) -> bool:
        """Whether the graph gives a vector for the whole text, and not one for each token."""
        with self._loaded() as encoder:
            return encoder.run("a").ndim == 1

    @contextmanager
    def _loaded(self) -> Iterator[_Encoder]:
        try:
            with no_fork, self._loading:
                self._encoder = self._encoder or _Encoder(self._parsed)
            yield self._encoder
        except LongholdError:
            raise
        except Exception as error:
            raise EmbeddingFailed(f"the model {self.name!r} failed: {error}") from error

    def _embed(self, encoder: _Encoder, texts: Sequence[str], prompt: str) -> Array:
        vectors = np.empty((len(texts), encoder.dimensions), np.float32)
        rows = iter(range(len(texts)))

        def work() -> None:
            try:
                for row in rows:
                    with no_fork:
                        vectors[row] = encoder.encode(prompt + texts[row])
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
    def __init__(self, name: ModelName) -> None:
        folder = hub.onnx_folder(name.model)
        if name.option("layers"):
            hub.complete_settings(name.model, folder)
        self._layers = layers.further_layers(folder) if name.option("layers") else []
        self._pooling = name.option("pooling") or layers.usual_pooling(folder)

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
        self.dimensions = len(self.encode("a"))

    def encode(self, text: str) -> Array:
        if (output := self.run(text)).ndim > 1:
            if self._pooling not in layers.POOLINGS:
                raise EmbeddingFailed(
                    f"pooling is one of {', '.join(layers.POOLINGS)}, not {self._pooling!r}"
                )
            for layer in (layers.POOLINGS[self._pooling], *self._layers):
                output = layer(output)
        return layers.unit(output)

    def run(self, text: str) -> Array:
        ids = np.array([self._token_ids(text)], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size)[None],
        }
        output: Array = self._session.run(self._outputs, {name: known[name] for name in self._inputs})[0][0]
        return output


def _tokenizer(folder: Path) -> Callable[[str], Any]:
    """Gives a text's token ids. Transformers needs a `tokenizers` before 1.0, which has other calls."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(folder / hub.TOKENIZER))
    if tokenizers.__version__.startswith("0."):
        tokenizer.no_padding()
        tokenizer.enable_truncation(layers.window(folder))
        tokenizer.encode_special_tokens = True
        return lambda text: tokenizer.encode(text).ids
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(max_length=layers.window(folder))
    compiled = tokenizer.compile()
    return lambda text: compiled.encode(text, encode_special_tokens=True).ids
