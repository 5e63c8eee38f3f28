"""Which backends hold a memory, and which of them its write waits for.

A set of backends is a bit mask, in the order of the store's settings: bit 0 is the primary.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from longhold.domain.errors import InvalidInput
from longhold.domain.history.events import Events
from longhold.domain.model import checks
from longhold.domain.model.labels import decode_labels
from longhold.domain.query.filters import Between, Filter, Terms, matching, parse_filter
from longhold.domain.query.terms import STRING, field_terms
from longhold.domain.ragged import Array

STRATEGIES = ("write-through", "primary-replicate", "selective")
DEFAULT_RULES = (
    {"where": {"tier": "identity_core"}, "strategy": "write-through"},
    {"strategy": "primary-replicate"},
)
MASK = np.uint16
MAX_BACKENDS = 16


class Route(NamedTuple):
    """Where one memory goes. `homes` has a bit for each backend."""

    homes: int
    waits_for_all: bool  # else for the first healthy one


class Rule(NamedTuple):
    """One routing rule: a filter, a strategy and its backends."""

    where: Filter | None
    route: Route


class Routing:
    """A store's rules, of which the first that matches counts."""

    def __init__(
        self, rules: Sequence[Mapping[str, Any]], backends: Sequence[str], converging: bool = False
    ) -> None:
        self.everywhere = (1 << len(backends)) - 1
        self._rules = [self._parse(rule, backends) for rule in rules]
        if converging:
            self._rules = [Rule(None, Route(self.everywhere, True))]
        self._rules.append(Rule(None, Route(self.everywhere, False)))
        # A forget goes everywhere, and waits as the rule for all other memories does.
        rest = next(rule.route for rule in self._rules if rule.where is None)
        self._forgets = Route(self.everywhere, rest.waits_for_all)
        self.selective = any(rule.route.homes != self.everywhere for rule in self._rules)

    def route(self, events: Events) -> tuple[Array, set[Route]]:
        """Each event's homes, and the routes that were taken."""
        homes, rows = np.zeros(len(events), MASK), _BatchRows(events)
        left = ~events.head["forgotten"]
        homes[~left] = self.everywhere
        taken = set() if left.all() else {self._forgets}
        for where, route in self._rules:
            chosen = left if where is None else left & matching(where, rows)
            if chosen.any():
                homes[chosen] = route.homes
                taken.add(route)
                left = left & ~chosen
            if where is None:
                break
        return homes, taken

    def _parse(self, rule: Mapping[str, Any], backends: Sequence[str]) -> Rule:
        if not isinstance(rule, Mapping) or not rule.keys() <= {"where", "strategy", "to"}:
            raise InvalidInput(f"a routing rule is a dict of where, strategy and to, not {rule!r:.200}")
        strategy = STRATEGIES[checks.check_choice(rule.get("strategy"), "a routing strategy", STRATEGIES)]
        where, names = parse_filter(rule.get("where")), rule.get("to")
        if strategy != "selective":
            if names is not None:
                raise InvalidInput(f"only a selective rule takes 'to': {strategy} goes to every backend")
            return Rule(where, Route(self.everywhere, strategy == "write-through"))
        if not names or not isinstance(names, list | tuple):
            raise InvalidInput("a selective rule needs 'to', a list of the backends' names")
        bits = {1 << checks.check_choice(name, "a selective rule's backend", backends) for name in names}
        return Rule(where, Route(sum(bits), True))


def awaited(routes: set[Route], ready: int) -> int:
    """The backends that a write waits for. If none of a route's homes is ready, another stands in."""
    backends = 0
    for homes, waits_for_all in routes:
        backends |= homes & ready if waits_for_all and homes & ready else first_of(ready)
    return backends


def first_of(backends: int) -> int:
    return backends & -backends


class _BatchRows:
    def __init__(self, events: Events) -> None:
        self._events = events

    def none(self) -> Array:
        return np.zeros(len(self._events), bool)

    def between(self, condition: Between) -> Array:
        return condition.test(self._events.head[condition.column])

    def terms(self, condition: Terms) -> Array:
        if condition.field == "text":
            return np.array([condition.test(STRING + text) for text in self._events.text.values()], bool)
        found = self.none()
        for row, terms in self._terms:
            found[row] = any(field == condition.field and condition.test(term) for field, term in terms)
        return found

    @cached_property
    def _terms(self) -> list[tuple[int, list[tuple[str, bytes]]]]:
        rows = np.flatnonzero(~self._events.head["forgotten"])
        labels = decode_labels(self._events.labels.take(rows).values())
        return [(row, list(field_terms(each))) for row, each in zip(rows.tolist(), labels, strict=True)]
