"""Backends keep up over a slow link."""

import random
from contextlib import closing, suppress

import pytest
from model_array import ModelArray
from processes import wait_until
from proxy import Proxy
from server_contract import with_option
from servers import PostgresServer, RedisServer, S3Server

from longhold.adapters.backends.contract import BackendFixtures, held_by, store
from longhold.adapters.backends.samples import sample_events
from longhold.domain.config.settings import Settings
from longhold.domain.errors import LongholdError, Unavailable
from longhold.domain.history.commands import Remember
from longhold.domain.model.drafts import new_draft, to_events

WRITES = 120


def remember(text):
    return Remember(to_events([new_draft({"text": text}, "default", 1)]))


def narrow(backend, most):
    """Fails each call that moves more than this many bytes."""
    persist, query = backend.persist, backend.query

    def within(events):
        if events.nbytes > most:
            raise Unavailable("it timed out")
        return events

    backend.persist = lambda events, *rest: persist(within(events), *rest)
    backend.query = lambda *span: within(query(*span))


def step(array, name, seconds=0.0):
    """As the reconciler does it. A step that takes 3 s neither grows the budget nor shrinks it."""
    array.now += 0.25
    if order := array.next_order(name):
        outcome = array.carry_out(name, order)
        array.plan.timed(name, order.operation, seconds, isinstance(outcome, Exception))
        array.plan.done(name, order.operation, outcome, array.now)


@pytest.fixture
def behind():
    """An array whose primary, "far", was down for 2.4 MB of writes."""
    array = ModelArray(Settings("store", backends={"far": "", "near": ""}))
    array.run(1)
    array.backends["far"].up = False
    for _ in range(WRITES):
        array.write(remember("x" * 20_000))
    array.backends["far"].up = True
    return array


def test_steps_that_fail_shrink_until_it_catches_up_and_passes_its_audit(behind):
    narrow(behind.backends["far"], 125_000)
    for _ in ("catching up", "audit after a restart"):
        for _ in range(400):
            step(behind, "far", seconds=3)
        far = behind.plan.replicas["far"]
        assert (far.healthy, far.settled[1], len(behind.backends["far"].events)) == (True, WRITES, WRITES)
        behind.restart()


def test_the_budget_follows_the_link_both_ways(behind):
    budget = behind.plan.replicas["far"].budget
    for rate, least, most in ((125_000, 125_000, 500_000), (10**8, 8 << 20, 8 << 20)):
        for _ in range(10):
            budget.learn(budget.size, budget.size / rate, failed=False)
        assert least <= budget.size <= most


def test_cold_storage_keeps_its_steps_large_until_one_fails(behind):
    budget = behind.plan.replicas["far"].budget
    budget.learn(1 << 20, 30, failed=False, cold=True)
    assert budget.size == 1 << 20
    budget.learn(1 << 20, 30, failed=True, cold=True)
    assert budget.size == 1 << 18


def test_a_step_that_cannot_shrink_gets_more_time(behind):
    budget = behind.plan.replicas["far"].budget
    budget.learn(100, budget.patience, failed=True)
    assert budget.patience == 240


def test_a_write_does_not_wait_for_a_backend_that_is_many_bytes_behind(behind):
    while not behind.plan.replicas["far"].healthy:
        step(behind, "far", seconds=3)
    assert behind.write(remember("a")) == {"near"}


class TestThroughAProxy(BackendFixtures):
    @pytest.fixture(params=[RedisServer, PostgresServer, S3Server])
    def link(self, request):
        with request.param() as server, Proxy(server.port) as proxy:
            yield server, proxy

    @pytest.fixture
    def url(self, link):
        server, proxy = link
        return with_option(proxy.before(server.url), "timeout=1")

    def test_one_event_may_take_longer_than_the_timeout(self, connect, link):
        events = sample_events([1], text=random.Random(0).randbytes(1_500_000).hex())
        link[1].rate = 1_000_000 if isinstance(link[0], S3Server) else 2_000_000  # it compresses to half

        def goes_through():
            """A busy machine may silence the server for a second. A limit on the total fails each time."""
            with suppress(LongholdError), closing(connect("writer")) as backend:
                if not backend.manifest():
                    store(backend, events)
                return held_by(backend) == [1]

        wait_until(goes_through, 300)
