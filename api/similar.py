"""Finds the memories that a new text repeats or may replace."""

from datetime import UTC

from longhold.actors.client.reader import Reader
from longhold.adapters.text.analysis import analyse_question
from longhold.calibration import Calibration
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks
from longhold.domain.query.queries import Scope
from longhold.hits import Asked, Hit


def similar(reader: Reader, calibration: Calibration, scope: Scope, text: object, k: int) -> list[Hit]:
    k = checks.check_integer(k, "k", 1, checks.MAX_K)
    if not (text := checks.check_string(text, "text", checks.MAX_TEXT_BYTES)).strip():
        raise InvalidInput("text must not be blank")
    [vector] = calibration.query_vectors([text])
    query = analyse_question(text, scope.now, UTC, vector)._replace(intents=0, periods=[])
    matches = [
        match for match in reader.read(scope, lambda at: at.shortlist(query, max(k, 40))) if match.score
    ]
    hits = []
    for match, closeness in zip(matches, calibration.closeness(vector, matches), strict=True):
        score = match.coverage if closeness is None else closeness
        if score > 0.8:
            hits.append(Hit(match.memory, score, {"meaning": score}, Asked(query.terms, vector, None)))
    return sorted(hits, key=lambda hit: -hit.score)[:k]
