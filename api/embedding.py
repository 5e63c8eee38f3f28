"""Gives texts their vectors in the caller's process, with the store's model and no other."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from longhold import embedders
from longhold.domain.config.probes import PROBE_TEXT, probe_of, probes_agree
from longhold.domain.errors import EmbeddingFailed, InvalidInput, LongholdError, WriteFailed
from longhold.domain.model import checks
from longhold.domain.model.drafts import Draft
from longhold.domain.model.passages import passages
from longhold.domain.ports import Embedder
from longhold.domain.ragged import Array

_TEXTS_AT_ONCE = 256
_Embed = Callable[[Sequence[str]], Any]


class Embedding:
    """The model of a saved `name`, found on first use. `given` is what the caller passed as the embedder.

    `probe` is the store's. If it has none, `keep` is offered the model's, and returns the saved one.
    `store` and `timeout` matter to a model at an endpoint.
    """

    def __init__(
        self, name: str | None, given: object, dimensions: int | None, probe: str | None = None,
        keep: Callable[[str], str | None] | None = None, *, store: Path | None = None, timeout: float = 120.0,
    ) -> None:  # fmt: skip
        self.name, self.dimensions, self.probe = name, dimensions, probe
        self._keep, self._is_checked = keep, not (probe or keep)
        self._given, self._store, self._timeout = given, store, timeout
        self._model: Embedder | None = None

    @property
    def is_by_name(self) -> bool:
        """Whether any node of a cluster can load the model by its name, with no key or extra."""
        return bool(self.name and embedders.is_onnx(self.name))

    def fill(self, drafts: Sequence[Draft]) -> None:
        """Embeds the text of each that has no vector, passage by passage."""
        lacking = [draft for draft in drafts if draft.get("vector") is None and "text" in draft]
        if self.name and lacking:
            cut = [passages(draft["text"]) for draft in lacking]
            vectors = self.embed([passage for each in cut for passage in each])
            for draft, own in zip(
                lacking, np.split(vectors, np.cumsum(list(map(len, cut)))[:-1]), strict=True
            ):
                draft["vector"] = own

    def check(self, vector: Array) -> None:
        """A caller's vector must fit the model's, also when it is the store's first."""
        if self.dimensions is None and self.name:
            self.embed(["a"])
        checks.check_dimensions(vector.shape[-1], self.dimensions)

    def embed(self, texts: Sequence[str]) -> Array:
        """For what is stored."""
        return self._in_batches(self._loaded().embed, texts)

    def embed_queries(self, texts: Sequence[str]) -> Array:
        """For what is searched for, which some models treat differently."""
        model = self._loaded()
        return self._in_batches(getattr(model, "embed_queries", model.embed), texts)

    def check_model(self) -> None:
        """Refuses a model that has changed under its name. Once it has passed, this does nothing."""
        if self._is_checked or not self.name:
            return
        try:
            probe = probe_of(self._loaded().embed([PROBE_TEXT])[0])
        except Exception as error:
            if self.probe:
                raise self._failure(error) from error
            return  # a user's own may know only certain texts
        if self._keep and not self.probe:
            with suppress(WriteFailed):  # a full disk must not stop reads
                self.probe = self._keep(probe)
        if not probes_agree(self.probe, probe):
            raise EmbeddingFailed(
                f"the embedder {self.name!r} no longer gives the vectors that this store holds: bring back "
                "the model that it was, or give the new one another name and move to it with "
                "longhold.reembed (a hub's model may be named NAME@REVISION)"
            )
        self._is_checked = self.probe is not None

    def _loaded(self) -> Embedder:
        if self.name is None:
            raise EmbeddingFailed("the store has no embedder")
        if self._model is None:
            self._model = embedders.model_for(self.name, self._given, self._store, self._timeout)
        return self._model

    def _in_batches(self, embed: _Embed, texts: Sequence[str]) -> Array:
        batches = (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))
        vectors = np.array([vector for batch in batches for vector in self._checked(embed, batch)])
        if len(vectors):
            self.check_model()
        return vectors

    def _checked(self, embed: _Embed, texts: Sequence[str]) -> list[Array]:
        try:
            vectors = [checks.check_vector(vector, "its vector") for vector in embed(texts)]
            if len(vectors) != len(texts):
                raise InvalidInput(f"it gave {len(vectors)} vectors for {len(texts)} texts")
            for vector in vectors:
                self.dimensions = checks.check_dimensions(len(vector), self.dimensions, "its vector")
        except EmbeddingFailed:
            raise
        except Exception as error:
            raise self._failure(error) from error
        return vectors

    def _failure(self, error: Exception) -> EmbeddingFailed:
        cause = str(error) if isinstance(error, LongholdError) else repr(error)
        return EmbeddingFailed(f"the embedder {self.name!r} failed: {cause}")
