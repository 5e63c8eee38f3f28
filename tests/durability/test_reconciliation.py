"""Routing and reconciliation against a plain model, with every step's order up to Hypothesis."""

from copy import copy
from dataclasses import replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from model_array import ModelArray

from longhold.domain.config.settings import Settings
from longhold.domain.errors import Unavailable
from longhold.domain.history.commands import Forget, Remember
from longhold.domain.model.drafts import new_draft, to_events
from longhold.domain.model.labels import key_of

NAMES, TIERS = ("a", "b", "c"), ("identity_core", "long_term", "archive")
names, ids, tiers = st.sampled_from(NAMES), st.sampled_from("xyz"), st.sampled_from(TIERS)
strategies = st.one_of(
    st.fixed_dictionaries({"strategy": st.just("selective"), "to": st.lists(names, min_size=1, max_size=2)}),
    st.fixed_dictionaries({"strategy": st.sampled_from(["write-through", "primary-replicate"])}),
)
routings = st.dictionaries(tiers, strategies, min_size=2)
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def make_array(routing):
    rules = [{"where": {"tier": tier}, **strategy} for tier, strategy in routing.items()]
    return ModelArray(Settings("store", backends=dict.fromkeys(NAMES, ""), routing=rules))


def remember(id, tier):
    return Remember(to_events([new_draft({"id": id, "text": id, "tier": tier}, "default", 1)]))


@seeded
@given(routings, tiers, st.sets(names))
def test_a_write_waits_for_the_backends_that_its_strategy_names(routing, tier, down):
    array = make_array(routing)
    array.run(1)
    for name in down:
        array.backends[name].up = False
    up, strategy = [name for name in NAMES if name not in down], routing.get(tier, {})
    named = strategy.get("to", NAMES if strategy.get("strategy") == "write-through" else ())
    expected = set(named) - down or set(up[:1])
    assert array.write(remember("x", tier)) == expected
    assert {name for name, backend in array.backends.items() if backend.events} == expected


class Reconciling(RuleBasedStateMachine):
    @initialize(routing=routings)
    def start(self, routing):
        self.routing, self.array = routing, make_array(routing)
        self.lives = {}  # the numbers of each id's present life
        self.tiers = {}  # by number: the tier of its life's last version
        self.orders, self.outcomes, self.snapshots = {}, {}, {}
        self.copied, self.stolen = set(), set()
        self.array.run(1)

    @rule(id=ids, tier=tiers)
    def remember(self, id, tier):
        self.array.write(remember(id, tier))
        self.lives.setdefault(id, []).append(self.array.ledger.size)
        self.tiers |= dict.fromkeys(self.lives[id], tier)

    @rule(id=ids, erase=st.booleans())
    def forget(self, id, erase):
        self.array.write(Forget([key_of("default", id)]))
        self.lives.pop(id, None)
        if erase:
            self.array.erase()

    @rule(name=names, steps=st.sampled_from([1, 2, 4, 5, 8, 12, 18]), seconds=st.sampled_from([0, 0.5, 3]))
    def reconcile(self, name, steps, seconds):
        """A operation is ordered, carried out and reported in three steps. Anything may come between them."""
        self.array.now += seconds
        for _ in range(steps):
            if name in self.outcomes:
                self.array.plan.done(name, *self.outcomes.pop(name), self.array.now)
            elif order := self.orders.pop(name, None):
                self.outcomes[name] = order.operation, self.array.carry_out(name, order)
            else:
                self.orders[name] = self.array.next_order(name)

    @rule()
    def reconcile_undisturbed(self):
        for name in NAMES:
            while self.orders.get(name) or name in self.outcomes:
                self.reconcile(name, 1, 0)
        self.array.run(3)

    @rule(name=names, is_noticed=st.booleans())
    def lose_an_answer(self, name, is_noticed):
        if (lost := self.outcomes.pop(name, None)) and is_noticed:
            self.array.plan.done(name, lost[0], Unavailable("no answer"), self.array.now)

    @rule(name=names)
    def go_down_or_come_back(self, name):
        self.array.backends[name].up ^= True

    @rule(name=names, harm=st.sampled_from(["flush", "lose one", "snapshot", "roll back"]))
    def rob(self, name, harm):
        backend = self.array.backends[name]
        before = set(backend.events)
        if harm == "snapshot":
            self.snapshots[name] = {key: copy(value) for key, value in vars(backend).items()}
        elif harm == "flush":
            backend.clear()
        elif harm == "lose one":
            backend.events.pop(min(backend.events, default=0), None)
        else:
            vars(backend).update(self.snapshots.pop(name, {}))
            self.array.backend_pool[name].close()
        self.stolen |= before - backend.events.keys()

    @rule()
    def restart_the_router(self):
        self.orders, self.outcomes = {}, {}
        self.array.restart()

    @rule()
    def converge_or_stop(self):
        self.array.settings = replace(self.array.settings, converging=not self.array.settings.converging)
        self.array.array.reconfigure(self.array.settings)

    @invariant()
    def the_last_copy_is_never_dropped(self):
        held = set().union(*(backend.events for backend in self.array.backends.values()))
        assert self.copied <= held | self.stolen
        self.copied = held

    @invariant()
    def what_the_log_may_drop_is_in_a_backend(self):
        assert set(self.array.plan.durably_held().nonzero()[0].tolist()) <= self.copied | self.stolen

    @invariant()
    def a_manifest_that_says_complete_is_right(self):
        for backend in self.array.backends.values():
            if backend.stored and backend.stored.complete:
                assert backend.events.keys() | self.stolen >= set(
                    range(1, backend.stored.position.number + 1)
                )

    def teardown(self):
        """Left alone, each backend ends with exactly what the rules give it."""
        if not (array := getattr(self, "array", None)):
            return
        for backend in array.backends.values():
            backend.up = True
        self.reconcile_undisturbed()
        array.run(12)
        for name, backend in array.backends.items():
            expected = {n: event for n, event in array.log.items() if name in self._homes(n, event)}
            assert _checksums(backend.events) == _checksums(expected), name
            assert backend.stored.position.number == len(array.log)
            assert backend.stored.complete == (len(expected) == len(array.log))
            assert array.plan.replicas[name].healthy

    def _homes(self, number, event):
        if self.array.settings.converging or event.head["forgotten"][0]:
            return NAMES
        return self.routing.get(self.tiers[number], {}).get("to", NAMES)


@seeded
@given(routings, st.permutations(TIERS), st.booleans(), st.permutations(NAMES))
def test_a_memory_leaves_its_old_home_only_once_the_new_one_has_it(routing, tiers, is_forgotten, order):
    machine = Reconciling()
    machine.start(routing=routing)
    machine.remember(id="x", tier=tiers[0])
    machine.reconcile_undisturbed()
    if is_forgotten:  # its first life must then stay where it is
        machine.forget(id="x", erase=False)
    machine.remember(id="x", tier=tiers[1])
    for name in order:
        for _ in range(18):
            machine.reconcile(name=name, steps=1, seconds=0.3)
            machine.the_last_copy_is_never_dropped()
    machine.teardown()


def _checksums(events):
    return {number: event.head["checksum"].item() for number, event in events.items()}


TestReconciling = Reconciling.TestCase
TestReconciling.settings = settings(seeded, max_examples=150, stateful_step_count=70)
