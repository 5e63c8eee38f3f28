"""Learns, at first need, what a store's model means by near and far."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from longhold.domain.context.generality import GENERAL_QUESTIONS, Generality
from longhold.domain.context.matters import MATTERS, Matters
from longhold.domain.context.scale import QUESTIONS, STATEMENTS, Scale, units
from longhold.domain.ragged import Array
from longhold.domain.ranking.shortlist import Match
from longhold.embedding import Embedding


class Calibration:
    """Belongs to a handle. It embeds a few fixed sentences once, and stores nothing."""

    def __init__(self, embedding: Embedding) -> None:
        self.embedding = embedding

    def query_vectors(self, texts: Sequence[str]) -> list[Array | None]:
        """Of unit length, or None with no model."""
        if not (texts and self.embedding.name):
            return [None] * len(texts)
        return list(units(self.embedding.embed_queries(texts)))

    def closeness(self, vector: Array | None, matches: Sequence[Match]) -> list[float | None]:
        """Of each one's nearest passage to a query, on the model's `Scale`. None if either has no vector."""
        owned = [match.memory.vectors for match in matches]
        if vector is None or all(own is None for own in owned):
            return [None] * len(matches)
        nearest = [nearest_passage(own, vector) for own in owned if own is not None]
        found = iter(self._scale.closeness(vector, np.array(nearest)).tolist())
        return [None if own is None else next(found) for own in owned]

    def generality(self, vector: Array | None) -> float:
        """Above 0 for a query of general knowledge, and below it for one about someone's life or work."""
        return 0 if vector is None else self._generality.place(vector)

    @cached_property
    def matters(self) -> Matters:
        return Matters.of(self._scale, self.embedding.embed(MATTERS))

    @cached_property
    def _scale(self) -> Scale:
        return Scale.of(self._questions, self.embedding.embed(STATEMENTS))

    @cached_property
    def _generality(self) -> Generality:
        return Generality.of(self._questions, self.embedding.embed_queries(GENERAL_QUESTIONS))

    @cached_property
    def _questions(self) -> Array:
        return self.embedding.embed_queries(QUESTIONS)


def nearest_passage(passages: Array, vector: Array) -> Array:
    nearest: Array = passages[(passages @ vector).argmax() if len(passages) > 1 else 0]
    return nearest
