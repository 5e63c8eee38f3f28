"""Gives texts their vectors in the caller's process, with the store's model and no other."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from longhold.adapters.models import DEFAULT_MODEL, OnnxModel
from longhold.domain.config.probes import PROBE_TEXT, probe_of, probes_agree
from longhold.domain.errors import EmbeddingFailed, InvalidInput, LongholdError, WriteFailed
from longhold.domain.model import checks
from longhold.domain.model.drafts import Draft
from longhold.domain.model.passages import passages
from longhold.domain.ports import Embedder
from longhold.domain.ragged import Array

_OWN = "object:"  # marks the saved name of a user's own embedder, which no hub has
_TEXTS_AT_ONCE = 256
_model_named = lru_cache(maxsize=4)(OnnxModel)


def name_of(embedder: object) -> str | None:
    """As it is saved in the settings."""
    if embedder is None or isinstance(embedder, str):
        return None if embedder is None else checks.check_id(embedder, "embedder")
    if isinstance(embedder, OnnxModel):
        return embedder.name
    name = getattr(embedder, "name", None)
    if not callable(getattr(embedder, "embed", None)) or not isinstance(name, str):
        raise InvalidInput(
            "embedder must be a model's name, None, or an object with a `name` and `embed(texts)`"
        )
    return _OWN + name


def check_loads(embedder: object) -> None:
    """Tries a model before a new store saves its name, which may be mistyped."""
    name = name_of(embedder)
    if name and name != DEFAULT_MODEL and not name.startswith(_OWN):
        Embedding(name, embedder, None).embed([PROBE_TEXT])


class Embedding:
    """`probe` is the store's. If it has none, `keep` is offered the model's, and returns the saved one."""

    def __init__(
        self, name: str | None, given: object, dimensions: int | None, probe: str | None = None,
        keep: Callable[[str], str | None] | None = None,
    ) -> None:  # fmt: skip
        self.name, self.dimensions, self.probe = name, dimensions, probe
        self._keep, self._is_checked = keep, not (probe or keep)
        self.is_by_name = bool(name and not name.startswith(_OWN))  # so another process can load it
        self._model: Embedder | None = None
        if hasattr(given, "embed"):
            self._model = given  # type: ignore[assignment]
        elif self.is_by_name:
            self._model = _model_named(name)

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
        batches = (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))
        vectors = np.array([vector for batch in batches for vector in self._embed(batch)])
        if len(vectors):
            self.check_model()
        return vectors

    def embed_queries(self, texts: Sequence[str]) -> Array:
        """For what is searched for, where `embed` is for what is stored."""
        return self.embed(texts)

    def check_model(self) -> None:
        """Refuses a model that has changed under its name. Once it has passed, this does nothing."""
        if self._is_checked or not self._model:
            return
        try:
            probe = probe_of(self._model.embed([PROBE_TEXT])[0])
        except Exception as error:
            if self.probe:
                raise EmbeddingFailed(f"the embedder {self.name!r} failed: {error!r}") from error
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

    def _embed(self, texts: Sequence[str]) -> list[Array]:
        if not self._model:
            raise EmbeddingFailed(f"the store's embedder is {self.name!r}: pass that object to longhold.open")
        try:
            vectors = [checks.check_vector(vector, "its vector") for vector in self._model.embed(texts)]
            if len(vectors) != len(texts):
                raise InvalidInput(f"it gave {len(vectors)} vectors for {len(texts)} texts")
            for vector in vectors:
                self.dimensions = checks.check_dimensions(len(vector), self.dimensions, "its vector")
        except EmbeddingFailed:
            raise
        except Exception as error:
            cause = str(error) if isinstance(error, LongholdError) else repr(error)
            raise EmbeddingFailed(f"the embedder {self.name!r} failed: {cause}") from error
        return vectors
