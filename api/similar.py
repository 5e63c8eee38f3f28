"""Finds the memories that a new text repeats or may replace."""

from datetime import UTC

import numpy as np

from longhold.actors.client.reader import Reader
from longhold.adapters.text.analysis import analyse_question
from longhold.adapters.text.keywords import query_keywords
from longhold.adapters.text.subjects import (
    Statement,
    are_of_others,
    comparable,
    read_statement,
    tells_a_change,
)
from longhold.calibration import Calibration, nearest_passage
from longhold.domain.context.matters import least_likeness
from longhold.domain.context.scale import units
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks
from longhold.domain.model.memory import Memory
from longhold.domain.model.passages import WINDOW, passages
from longhold.domain.query.queries import Scope
from longhold.domain.ragged import Array
from longhold.hits import Asked, Hit

_CANDIDATES = 40  # from each search
_COMPARED = 16  # of those, so many are embedded again without their subject
_ALL_WORDS = 2.5  # the likeness of two texts with the same words, if either has no vector


def similar(reader: Reader, calibration: Calibration, scope: Scope, text: object, k: int) -> list[Hit]:
    k = checks.check_integer(k, "k", 1, checks.MAX_K)
    if not (text := checks.check_string(text, "text", checks.MAX_TEXT_BYTES)).strip():
        raise InvalidInput("text must not be blank")
    new = read_statement(passages(text)[0])
    vector = units(calibration.embedding.embed([new.text]))[0] if calibration.embedding.name else None
    query = analyse_question(text, scope.now, UTC, vector)._replace(intents=0, periods=[])
    queries = [query]
    if vector is not None:  # by meaning alone, since an older state has other words
        queries.append(analyse_question("", scope.now, UTC, calibration.matters.widened(vector)))
    found = reader.read(
        scope, lambda at: [m for each in queries for m in at.shortlist(each, max(k, _CANDIDATES))]
    )
    distinct = {match.number: match.memory for match in found}.values()
    memories = [each for each in distinct if not are_of_others(new, read_statement(each.text[:WINDOW]))]

    scored = [(_by_words(text, own.text), own) for own in memories if vector is None or own.vectors is None]
    if vector is not None:
        scored += _by_meaning(calibration, new, vector, memories, max(k, _COMPARED))
    # Texts that differ only past the first passage, or in what a model cannot see, yield to a true repeat.
    scored.sort(key=lambda pair: (pair[1].text != text, -pair[0]))
    least = least_likeness(found[0].among if found else 0, tells_a_change(new))
    asked = Asked(query.terms, vector, None)
    kept = [(score, memory) for score, memory in scored if score >= least or memory.text == text]
    return [Hit(memory, score, {"likeness": score}, asked) for score, memory in kept[:k]]


def _by_meaning(
    calibration: Calibration, new: Statement, vector: Array, memories: list[Memory], most: int
) -> list[tuple[float, Memory]]:
    stored = [(nearest_passage(own.vectors, vector), own) for own in memories if own.vectors is not None]
    if not stored:
        return []
    # Widened, or many texts that only share a name would take every place.
    rough = calibration.matters.likeness(
        calibration.matters.widened(vector), np.array([own for own, _ in stored])
    )
    stored = [stored[at] for at in np.argsort(-rough)[:most]]
    vectors, pairs = {memory.text: own for own, memory in stored} | {new.text: vector}, []
    for _, memory in stored:
        is_short = len(memory.text.encode()) <= WINDOW
        pairs.append(comparable(new, read_statement(memory.text)) if is_short else (new.text, memory.text))
    lacking = list(dict.fromkeys(text for pair in pairs for text in pair if text not in vectors))
    vectors.update(zip(lacking, calibration.embedding.embed(lacking), strict=True))
    news, olds = (np.array([vectors[text] for text in side]) for side in zip(*pairs, strict=True))
    scores = calibration.matters.likeness(news, olds).tolist()
    return [(score, memory) for score, (_, memory) in zip(scores, stored, strict=True)]


def _by_words(new: str, old: str) -> float:
    first, second = (
        set(query_keywords(each)) for each in comparable(read_statement(new), read_statement(old))
    )
    return _ALL_WORDS * 2 * len(first & second) / max(len(first) + len(second), 1)
