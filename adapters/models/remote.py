"""Embeds text at an OpenAI-compatible endpoint, within the limits that OpenAI documents."""

from collections.abc import Sequence
from typing import Any

from longhold.adapters.models.endpoint import Endpoint
from longhold.domain.config.model_names import ModelName
from longhold.domain.errors import EmbeddingFailed

# A token is at least one byte, so these keep within 8,192 tokens a text and 300,000 a request.
MAX_TEXT_BYTES = 8_000
MAX_REQUEST_BYTES = 290_000
MAX_TEXTS = 2_048
_TOO_LARGE = (400, 413, 422)  # how servers with lower limits refuse a batch


class RemoteModel:
    """`name` is as a store saves it. Any number of threads may share this."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name, self._parsed, self._endpoint = name, ModelName.parse(name), endpoint

    def embed(self, texts: Sequence[str]) -> list[Any]:
        return self._embed(texts, self._parsed.option("document"))

    def embed_queries(self, texts: Sequence[str]) -> list[Any]:
        return self._embed(texts, self._parsed.option("query"))

    def _embed(self, texts: Sequence[str], prompt: str) -> list[Any]:
        # An empty text would be refused.
        inputs = [(prompt + text).encode()[:MAX_TEXT_BYTES].decode(errors="ignore") or " " for text in texts]
        size = min(MAX_TEXTS, MAX_REQUEST_BYTES // max((len(text.encode()) for text in inputs), default=1))
        vectors: list[Any] = []
        while batch := inputs[len(vectors) : len(vectors) + size]:
            try:
                vectors += self._request(batch)
            except Exception as error:
                size = len(batch) // 2
                if not size or getattr(error, "status_code", None) not in _TOO_LARGE:
                    # Not chained: the client's error may repeat the key.
                    why = self._endpoint.explain(error)
                    raise EmbeddingFailed(f"the model {self._parsed.model!r} failed: {why}") from None
        return vectors

    def _request(self, batch: list[str]) -> list[Any]:
        dimensions = self._parsed.option("dimensions")
        options: dict[str, Any] = {"dimensions": int(dimensions)} if dimensions else {}
        reply = self._endpoint.client.embeddings.create(model=self._parsed.model, input=batch, **options)
        vectors = {each.index: each.embedding for each in reply.data}
        if len(reply.data) != len(batch) or vectors.keys() != set(range(len(batch))):
            raise ValueError("its answer does not hold one vector for each text")
        if dimensions and len(vectors[0]) != int(dimensions):
            raise ValueError(f"it gave {len(vectors[0])} dimensions, not {dimensions}")
        return [vectors[index] for index in range(len(batch))]
