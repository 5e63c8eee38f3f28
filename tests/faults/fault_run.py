"""A store under the fault harness, its clients, and each thing that can befall it."""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import fault_files
from fault_clients import ROUTING, Client, Model, texts_in
from fault_clock import Clock
from fault_moments import PATIENCE_SECONDS, catch
from fault_processes import ROLES, Victim
from processes import wait_until

import longhold

_OWN = {"namespace": "clock"}
_PAUSE_SECONDS = 3.0


class Run:
    def __init__(self, folder, redis, options):
        self._folder, self._redis, self._capacity = folder, redis, options.capacity
        self._runtime = options.runtime
        self._clock, self._model = Clock(folder / "clock"), Model(0)
        self._clients = [Client(namespace, options.seed) for namespace in ("one", "two")]
        self._open(
            backends={"hot": redis.url, "db": "sqlite:memories.db", "cold": "parquet:cold"},
            routing=ROUTING,
            partition_capacity=options.capacity,
            max_open_partitions=options.partitions,
        )
        self._await_health()
        self._await_steps()

    def inject(self, fault, *arguments):
        """Returns the longest call that ended meanwhile."""
        # The rest of the time, the fault hits the repair of the last one.
        if random.random() < 0.7:
            self._await(lambda: self._store.status().backends["hot"].healthy)
        for client in self._clients:
            client.longest = 0.0
        fault(self, *arguments)
        self._await_steps()
        return max(client.longest for client in self._clients)

    def harm_redis(self, fault):
        with fault(self._redis):
            self._await_steps()

    def kill(self, role, moment):
        victim = Victim(role, self._store)
        with moment(self._store, self._redis, self._capacity):
            victim.kill()

    def stop(self, role):
        """A stopped actor or host must be replaced. A stopped router on Ray goes on after a pause."""
        victim = Victim(role, self._store)
        with victim.stopped():
            if (role, self._runtime) == ("router", "ray"):
                time.sleep(_PAUSE_SECONDS)
            else:
                self._await(victim.is_gone)

    def flip(self, part):
        """One copy is damaged at a time, so all are whole before, and what lies unread is mended after."""
        self._await_health()
        self._await(lambda: _say(fault_files.flip_in(self._store.path, part)))
        self._await_steps(10)
        if part == "the settings":  # only the running router knows better, so they are mended first
            self._await_no_faults(repair=True)
        if role := random.choice((None, *ROLES[self._runtime])):  # its successor reads the file
            Victim(role, self._store).kill()
            self._await_steps()
        self._await_no_faults(repair=True)

    def move_clock(self, offsets):
        """It stays wrong through the faults that follow."""
        store, before = self._store, self._store.remember("before", **_OWN)
        self._clock.move_to(random.choice(offsets))
        earliest = time.time()
        after = store.update(before.id, text="after", **_OWN)
        assert earliest - 1 < after.recorded_at.timestamp() < time.time() + 2, "the store has another clock"
        assert [each.text for each in store.history(before.id, **_OWN)] == ["before", "after"]

        def at_present():
            now = datetime.fromtimestamp(time.time(), UTC)
            hits = store.recall("before after", where={"id": before.id}, as_of=now, **_OWN)
            return [hit.memory.text for hit in hits]

        if (shown := at_present()) != ["after"] and 0 < before.recorded_at.timestamp() - earliest < 1:
            # `as_of` believes a date that has passed, and these may have done so during the call.
            time.sleep(1)
            shown = at_present()
        assert shown == ["after"]

    def begin_reembed(self):
        """It leaves staged files, since it cannot switch while the clients have the store open."""
        model, events = Model(self._model.generation + 1), self._store.status().events

        def give_up(progress):  # or it might follow the clients' writes for ever
            if progress.task == "embedding" and progress.done > events:
                raise longhold.Held("enough")

        self._persist(lambda: self._reembed_until_held(model, give_up))

    def reembed(self, role):
        """With a role, that actor is killed during the switch."""
        self.begin_reembed()
        self._await_steps(10)
        path, victim = self._store.path, role and Victim(role, self._store)
        self._close()
        self._model = Model(self._model.generation + 1)
        with ThreadPoolExecutor() as pool:
            task = pool.submit(self._persist, lambda: longhold.reembed(path, self._model).close())
            if victim and catch(lambda: any(path.glob("reembedding/*/log")), task):
                time.sleep(random.uniform(0, 0.2))
                victim.kill()
            task.result()
        self._open()

    def finish(self):
        """The backends must heal, and forgotten texts go, without being asked."""
        store = self._store
        for client in self._clients:
            client.stop()
        self._await_health()
        for client in self._clients:
            client.compare_all(store)
        self._await(lambda: not store.status().unerased)
        texts = texts_in(store.path, self._redis)
        forgotten = set().union(*(client.forgotten for client in self._clients))
        assert texts and not texts & forgotten, texts & forgotten
        assert not (report := store.verify()).log + report.partitions, report.faults
        self._await_no_faults(repair=False)
        status = store.status()
        self._persist(store.shutdown)
        with longhold.restore(self._folder / "restored", self._redis.url) as restored:
            for client in self._clients:
                client.compare_all(restored)
        return {
            "writes": sum(client.steps for client in self._clients),
            "events": status.events,
            "partitions": len(status.partitions),
            "forgotten_versions": len(forgotten),
            "reembeds": self._model.generation,
        }

    def _open(self, **settings):
        options = {"embedder": self._model, "timeout": PATIENCE_SECONDS, "runtime": self._runtime, **settings}
        self._store, self._other = (longhold.open(self._folder / "store", **options) for _ in "ab")
        self._clients[0].start(self._store, self._other, self._model)
        self._clients[1].start(self._other, self._store, self._model)

    def _close(self):
        for client in self._clients:
            client.stop()
        self._store.close()
        self._other.close()

    def _reembed_until_held(self, model, progress):
        with suppress(longhold.Held):
            longhold.reembed(self._store.path, model, progress=progress).close()
            raise AssertionError("the model was changed under open handles")

    def _persist(self, call):
        """For calls that rightly give up on a backend that is slow to return, or on a handle's old lease."""

        def succeeds():
            try:
                call()
            except (longhold.Unavailable, longhold.Held) as error:
                _say(f"again, after: {error}")
                return False
            return True

        self._await(succeeds)

    def _await_no_faults(self, repair):
        """A backend that a busy machine has slowed is a fault too, until it answers again."""

        def is_sound():
            if faults := self._store.verify(repair=repair).faults:
                _say(f"not yet sound: {faults}")
            return not faults

        self._await(is_sound, pause=1)

    def _await_health(self):
        events = self._store.status().events

        def is_healthy():
            status = self._store.status()
            return all(
                each.healthy and status.events - each.lag >= events for each in status.backends.values()
            )

        self._await(is_healthy)

    def _await_steps(self, count=2):
        goals = {client: client.steps + count for client in self._clients}
        self._await(lambda: all(client.steps >= goal for client, goal in goals.items()))

    def _await(self, condition, pause=0.05):
        def holds():
            for client in self._clients:
                client.check()
            return condition()

        wait_until(holds, PATIENCE_SECONDS, pause)


def _say(detail):
    """Returns whether there was anything to say."""
    if detail:
        print(f"{'':10}{detail}", file=sys.stderr)
    return bool(detail)
