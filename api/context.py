"""From a query, or the last few messages, to a block for a prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import zip_longest

from longhold.actors.client.reader import Reader
from longhold.adapters.text import topics
from longhold.adapters.text.analysis import analyse_question
from longhold.calibration import Calibration
from longhold.domain.context.block import Block, Context
from longhold.domain.context.facts import facts_for_sources, outdated
from longhold.domain.context.packing import pack
from longhold.domain.context.relevance import Judged, relevant
from longhold.domain.conversation.messages import read_messages
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks
from longhold.domain.model.memory import Memory
from longhold.domain.query.filters import Between, Combined, Filter, Terms, parse_filter
from longhold.domain.query.queries import Scope, TextQuery
from longhold.domain.query.terms import ELEMENT, exactly, term_of
from longhold.domain.ranking.shortlist import Match, with_questions

_CORE = parse_filter({"tier": "identity_core"})
_TOKENS_A_MATCH = 32  # about what a turn of a chat takes
_TOKENS_A_FACT = 4  # the least
_FEWEST, _MOST = 16, 2048  # matches to choose from


@dataclass
class ContextCall:
    """One call of `context`, with its options."""

    reader: Reader
    calibration: Calibration
    scope: Scope
    zone: tzinfo
    max_tokens: int
    count_tokens: Callable[[str], int] | None
    exclude_session: object

    def run(self, query: object) -> Context:
        self.max_tokens = checks.check_integer(self.max_tokens, "max_tokens", 0)
        if not (self.count_tokens is None or callable(self.count_tokens)):
            raise InvalidInput("count_tokens must be a function from a text to its number of tokens")
        block = Block(self.max_tokens, self._count if self.count_tokens else None, self.zone)
        scope, k = self.scope, min(max(self.max_tokens // _TOKENS_A_MATCH, _FEWEST), _MOST)
        if self.exclude_session is not None:
            session = checks.check_name(self.exclude_session, "exclude_session")
            scope = _narrowed(scope, parse_filter({"session": {"$ne": session}}))
        texts = _readings(query)
        vectors = self.calibration.query_vectors(texts)
        queries = [
            analyse_question(text, scope.now, self.zone, v) for text, v in zip(texts, vectors, strict=True)
        ]
        core = self._strongest(
            _narrowed(self.scope, _CORE), min(self.max_tokens // _TOKENS_A_FACT + 1, _MOST)
        )
        if not queries or (not queries[-1].periods and topics.asks_for_a_recap(texts[-1])):
            turns = with_questions(self._strongest(scope, 2 * k))
            matches = [Judged(match) for match in turns]
        elif queries[-1].periods and not topics.topic_terms(texts[-1]):
            days = Between("created_at", [(start, end - 1) for start, end in queries[-1].periods])
            turns = with_questions(self._strongest(_narrowed(scope, days), 2 * k))
            matches = [Judged(match) for match in turns]
        else:
            matches, turns = self._matching(scope, queries, k)
        if matches and not (queries and _is_about_the_past(texts[-1], queries[-1], scope.now)):
            stale = outdated(turns, self._made_from(turns))
            matches = [each for each in matches if each.match.number not in stale]
            turns = [turn for turn in turns if turn.number not in stale]
        words = _beginnings(queries[0].terms) if queries else []
        pack(block, core, facts_for_sources(matches), turns, words, queries[0].vector if queries else None)
        return block.finished()

    def _strongest(self, scope: Scope, k: int) -> list[Match]:
        return self.reader.read(scope, lambda at: at.strongest(k))

    def _matching(self, scope: Scope, queries: list[TextQuery], k: int) -> tuple[list[Judged], list[Match]]:
        """The relevant matches of each query in turn, and all that were found."""
        found = self.reader.read(scope, lambda at: [at.shortlist(query, k) for query in queries])
        model = self.calibration
        chosen = [
            relevant(own, model.closeness(query.vector, own), model.generality(query.vector))
            for query, own in zip(queries, found, strict=True)
        ]
        matches = [match for row in zip_longest(*chosen) for match in row if match]
        return matches, [match for own in found for match in own]

    def _made_from(self, sources: list[Match]) -> list[Memory]:
        """The memories that name any of these as a source, superseded ones too."""
        naming = Terms("sources", [exactly(ELEMENT + term_of(match.memory.id)) for match in sources])
        scope = self.scope._replace(where=naming, hidden_too=True)
        return [match.memory for match in self._strongest(scope, _MOST)]

    def _count(self, text: str) -> float:
        assert self.count_tokens
        return checks.check_number(self.count_tokens(text), "what count_tokens returns", 0, float("inf"))


def _readings(query: object) -> list[str]:
    if query is None or isinstance(query, str):
        turns = [query] if query and not query.isspace() else []
    elif isinstance(query, Sequence) and not isinstance(query, bytes):
        messages = [("user", each) if isinstance(each, str) else each for each in query]
        turns = [message.text for message in read_messages(messages)]
    else:
        raise InvalidInput(f"query must be a string or a list of messages, not {type(query).__name__}")
    turns = [checks.check_string(turn, "query", checks.MAX_TEXT_BYTES) for turn in turns[-3:]]
    return topics.readings(turns) if turns else []


def _is_about_the_past(text: str, query: TextQuery, now: int) -> bool:
    return topics.asks_for_the_past(text) or any(end <= now for _, end in query.periods)


def _narrowed(scope: Scope, condition: Filter | None) -> Scope:
    parts = [part for part in (condition, scope.where) if part is not None]
    return scope._replace(where=parts[0] if len(parts) == 1 else Combined("$and", parts))


def _beginnings(terms: list[bytes]) -> list[str]:
    """A stem is how its words begin, but that "allergy" has become "allergi"."""
    return [term.decode(errors="ignore").removesuffix("i") or "i" for term in terms[:64]]
