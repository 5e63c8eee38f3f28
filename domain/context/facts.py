"""Chooses between a fact and the memories that it was made from."""

from collections.abc import Iterable, Sequence

from longhold.domain.context.relevance import Judged
from longhold.domain.model.memory import Memory
from longhold.domain.ranking.shortlist import Match

Name = tuple[str, str]  # a namespace and an id

# A source that is much more relevant than its fact was found for something that the fact does not tell.
_LEAST_SHARE = 0.6


def name_of(memory: Memory) -> Name:
    return memory.namespace, memory.id


def outdated(matches: Iterable[Match], facts: Iterable[Memory]) -> set[float]:
    """The numbers of the episodes behind superseded facts. A fact that one of those drew on still holds."""
    names = {(fact.namespace, id) for fact in facts if fact.superseded_by is not None for id in fact.sources}
    return {it.number for it in matches if it.memory.kind == "episodic" and name_of(it.memory) in names}


def facts_for_sources(judged: Sequence[Judged]) -> list[Match]:
    """The matches, with each episode replaced by those of its facts that answer as well."""
    facts: dict[Name, list[Judged]] = {}
    for each in judged:
        for id in each.match.memory.sources:
            facts.setdefault((each.match.memory.namespace, id), []).append(each)
    chosen = []
    for match, relevance in judged:
        own = facts.get(name_of(match.memory), ()) if match.memory.kind == "episodic" else ()
        chosen += [fact.match for fact in own if fact.relevance >= _LEAST_SHARE * relevance] or [match]
    return chosen
