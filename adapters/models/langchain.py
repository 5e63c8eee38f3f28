"""Lets a LangChain `Embeddings` object serve as an embedder."""

from collections.abc import Sequence
from typing import Any

from longhold.domain.ports import LangChainEmbeddings

_MODEL_FIELDS = ("model", "model_name", "model_id")  # LangChain's classes do not agree on one


class LangChainModel:
    """It is named for its class and model. The object adds any prompts itself."""

    def __init__(self, embeddings: LangChainEmbeddings) -> None:
        self._embeddings = embeddings
        fields = (getattr(embeddings, field, None) for field in _MODEL_FIELDS)
        model = next((f":{each}" for each in fields if isinstance(each, str)), "")
        self.name = type(embeddings).__name__ + model

    def embed(self, texts: Sequence[str]) -> Any:
        return self._embeddings.embed_documents(list(texts))

    def embed_queries(self, texts: Sequence[str]) -> Any:
        return [self._embeddings.embed_query(text) for text in texts]
