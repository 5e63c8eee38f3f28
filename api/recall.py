"""From a caller's question to hits."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from longhold import cancelling
from longhold.actors.client.reader import Reader, Snapshot
from longhold.adapters.text.analysis import analyse_question
from longhold.domain.errors import EmbeddingFailed, InvalidInput
from longhold.domain.model import checks, times
from longhold.domain.query.filters import parse_filter
from longhold.domain.query.queries import Recalled, Scope, TextQuery
from longhold.domain.ragged import Array
from longhold.embedding import Embedding
from longhold.hits import Asked, Hit

Reranker = Callable[[str, list[str]], Iterable[float]]  # a score for each text, higher for better
RERANKED = 50
_HITS_AT_ONCE = 4096


def scope_of(namespace: object, where: object, as_of: object = None, hidden_too: bool = False) -> Scope:
    names = namespace if isinstance(namespace, list | tuple | set | frozenset) else (namespace,)
    namespaces = tuple(dict.fromkeys(checks.check_name(name, "namespace") for name in names))
    now = times.now()
    if as_of is not None:
        first, last = times.moments_of(as_of, "as_of")  # a bare date takes in all of that day that has passed
        now = times.within_calendar(max(first, min(last, now)))
    return Scope(namespaces, parse_filter(where), now, as_of is not None, bool(hidden_too))


@dataclass
class Recall:
    """One call of `recall` or `recall_many`, with its options."""

    reader: Reader
    embedding: Embedding
    scope: Scope
    k: int
    min_similarity: float | None
    rerank: Reranker | None
    zone: tzinfo

    def hits(self, texts: Sequence[Any] | None, vectors: Sequence[Any] | None) -> list[list[Hit]]:
        k = checks.check_integer(self.k, "k", 1, checks.MAX_K)
        if self.min_similarity is not None:
            self.min_similarity = checks.check_number(self.min_similarity, "min_similarity", -1, 1)
        texts = None if texts is None else list(map(_checked_query, texts))
        count = self._check(texts, vectors)
        wanted = max(k, RERANKED) if self.rerank else k
        step, hits = max(_HITS_AT_ONCE // wanted, 1), []
        for at in range(0, count, step):
            cancelling.check()
            some = None if texts is None else texts[at : at + step]
            units = self._units(some, None if vectors is None else vectors[at : at + step])
            if some is None:
                question = partial(Snapshot.nearest, vectors=units)
                asked = [Asked([], unit, None) for unit in units]
            else:
                queries = self._queries(some, units)
                question = partial(Snapshot.recall, queries=queries)
                asked = [Asked(query.terms, query.vector, self.min_similarity) for query in queries]
            question = partial(question, k=wanted, min_similarity=self.min_similarity)
            hits += _to_hits(self.reader.read(self.scope, question), asked)
        if self.rerank and texts:
            return [_reranked(self.rerank, text, own)[:k] for text, own in zip(texts, hits, strict=True)]
        return hits

    def _check(self, texts: Sequence[Any] | None, vectors: Sequence[Any] | None) -> int:
        if texts is None:
            if vectors is None:
                raise InvalidInput(
                    "recall needs a query, a vector or both; browse lists memories without one"
                )
            if self.rerank:
                raise InvalidInput("a reranker needs a query in words")
            return len(vectors)
        if vectors is not None and len(vectors) != len(texts):
            raise InvalidInput(f"there are {len(texts)} queries and {len(vectors)} vectors")
        if vectors is None and not self.embedding.name and self.min_similarity is not None:
            raise InvalidInput("min_similarity needs a vector, and this store has no embedder")
        return len(texts)

    def _units(self, texts: Sequence[str] | None, vectors: Sequence[Any] | None) -> Any:
        if vectors is not None:
            checked = list(map(checks.check_vector, vectors))
            self.embedding.check(checked[0])
            for vector in checked[1:]:
                checks.check_dimensions(len(vector), len(checked[0]))
            matrix = np.array(checked)
        elif texts and self.embedding.name:
            matrix = self.embedding.embed_queries(texts)
        else:
            return None
        return matrix / np.sqrt(np.vecdot(matrix, matrix))[:, None]

    def _queries(self, texts: Sequence[str], units: Array | None) -> list[TextQuery]:
        return [
            analyse_question(text, self.scope.now, self.zone, None if units is None else units[at])
            for at, text in enumerate(texts)
        ]


def _checked_query(query: object) -> str:
    if not (text := checks.check_string(query, "query", checks.MAX_TEXT_BYTES)).strip():
        raise InvalidInput("query must not be blank; browse lists memories without one")
    return text


def _to_hits(found: Recalled, asked: list[Asked]) -> list[list[Hit]]:
    names, rows = found.names, zip(found.memories, found.parts.tolist(), strict=True)
    return [
        [
            Hit(memory, sum(parts), dict(zip(names, parts, strict=True)), own)
            for memory, parts in islice(rows, count)
        ]
        for count, own in zip(found.counts, asked, strict=True)
    ]


def _reranked(rerank: Reranker, query: str, hits: list[Hit]) -> list[Hit]:
    try:
        scores = rerank(query, [hit.memory.text for hit in hits]) if hits else []
        for hit, score in zip(hits, scores, strict=True):
            score = checks.check_number(score, "a score", -1e300, 1e300)
            hit.parts["rerank"], hit.score = score - hit.score, score
    except Exception as error:
        raise EmbeddingFailed(f"the reranker failed, or did not give one score a text: {error!r}") from error
    return sorted(hits, key=lambda hit: -hit.score)
