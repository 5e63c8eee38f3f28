"""What a recall returns."""

import math
from collections import Counter
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from longhold.adapters.text.keywords import keywords
from longhold.domain.model.json_form import plain
from longhold.domain.model.memory import Memory
from longhold.domain.model.passages import passages_behind
from longhold.domain.ragged import Array

_ALL_TERMS = 0.3  # what a passage gains, beside its cosine, if it alone has the question's words


class Asked(NamedTuple):
    """What a hit needs of its question, to find its passage."""

    terms: list[bytes]
    vector: Array | None  # of unit length
    min_similarity: float | None


@dataclass
class Hit:
    """A memory that a recall found, with its score."""

    DERIVED: ClassVar = ("passage", "similarity")  # shown with the fields

    memory: Memory
    score: float
    parts: dict[str, float]  # they sum to the score
    asked: InitVar[Asked | None] = None

    def __post_init__(self, asked: Asked | None) -> None:
        self._asked = asked or Asked([], None, None)

    @property
    def passage(self) -> str:
        """The part of the text that matched best. A short text is its own passage."""
        return self._match[0]

    @property
    def similarity(self) -> float | None:
        """The cosine of the passage and the question. None if either has no vector."""
        return self._match[1]

    def to_dict(self) -> dict[str, Any]:
        """Its memory, score, parts, passage and similarity in JSON's types."""
        as_json: dict[str, Any] = plain(self)
        return as_json

    @cached_property
    def _match(self) -> tuple[str, float | None]:
        """Found on demand, since cutting a long text takes longer than the recall."""
        (terms, vector, least), vectors = self._asked, self.memory.vectors
        count = 0 if vectors is None else len(vectors)
        texts, has_vectors = passages_behind(self.memory.text, count)
        if has_vectors and count == 1 and vector is not None and vectors is not None:  # the usual, and quick
            own = vectors[0]
            return texts[0], min(float(own.dot(vector)) / math.sqrt(own.dot(own)), 1.0)
        scores = _ALL_TERMS * _shares_of(terms, texts)
        if vector is None or vectors is None:
            return texts[scores.argmax()], None
        cosines = np.minimum(vectors @ vector / np.linalg.norm(vectors, axis=1), 1)
        if not has_vectors:  # the caller gave one vector for the whole text
            return texts[scores.argmax()] if scores.any() else self.memory.text, float(cosines.max())
        if least is not None:
            scores[cosines < least] = 0
        best = (cosines + scores).argmax()
        return texts[best], float(cosines[best])


def _shares_of(terms: list[bytes], texts: list[str]) -> Array:
    """For each text, its share of the terms that any has. One that several have counts less."""
    if len(texts) == 1:
        return np.zeros(1)
    wanted = set(terms)
    shared = [wanted.intersection(keywords(text)) for text in texts]
    having = Counter(term for own in shared for term in own)
    worth = {term: np.log(len(texts) / count) for term, count in having.items()}
    shares: Array = np.array([sum(map(worth.__getitem__, sorted(own))) for own in shared], float)
    return shares / (sum(worth.values()) or 1)
