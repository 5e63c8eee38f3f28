"""Embeds text with Sentence Transformers, which is an extra."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from longhold.adapters.forks import no_fork
from longhold.adapters.models import hub
from longhold.domain.config.model_names import ModelName
from longhold.domain.errors import EmbeddingFailed

NEEDS_EXTRA = "Sentence Transformers is needed: pip install 'longhold[sentence-transformers]'"


class PyTorchModel:
    """A model of the hub, or in a folder, loaded on first use. Code that comes with a model is never run."""

    def __init__(self, name: str) -> None:
        self.name, self._parsed = name, ModelName.parse(name)
        self._turn = threading.Lock()  # its tokenizer serves one thread at a time
        self._model: Any = None

    def embed(self, texts: Sequence[str]) -> Any:
        with self._loaded() as model:
            prompt = self._parsed.option("document")
            return model.encode_document(list(texts), prompt=prompt, show_progress_bar=False)

    def embed_queries(self, texts: Sequence[str]) -> Any:
        with self._loaded() as model:
            return model.encode_query(
                list(texts), prompt=self._parsed.option("query"), show_progress_bar=False
            )

    @contextmanager
    def _loaded(self) -> Iterator[Any]:
        with no_fork, self._turn:
            if self._model is None:
                try:
                    from sentence_transformers import SentenceTransformer
                except ModuleNotFoundError as error:
                    raise EmbeddingFailed(f"for {self.name!r}, {NEEDS_EXTRA}") from error
                folder = str(hub.pytorch_folder(self._parsed.model))
                self._model = SentenceTransformer(folder, local_files_only=True, trust_remote_code=False)
            yield self._model
