"""The tests that every backend passes. They need pytest. To run them on yours:

class TestMine(BackendContract):
    @pytest.fixture
    def url(self):
        return "mine://..."  # a place that is empty for each test
"""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from longhold.adapters.backends.registry import make_backend
from longhold.adapters.backends.samples import (
    STORE_ID,
    contents,
    manifest_at,
    numbered,
    sample_events,
    sample_tombstones,
)
from longhold.domain.errors import Held, Unavailable
from longhold.domain.history.events import Events
from longhold.domain.ports import Backend, Location

Connect = Callable[..., Backend]
EVERYTHING = (1, 2**62)


def store(backend: Backend, events: Events, position: int | None = None) -> None:
    """Persists from wherever the backend is, and moves it past the events, or to `position`."""
    found = backend.manifest()
    if position is None:
        position = max([found.position.number if found else 0, *events.numbers.tolist()])
    backend.persist(events, manifest_at(position), found.position if found else None)


def held_by(backend: Backend) -> list[int]:
    return [int(number) for number in backend.query(*EVERYTHING).intact().numbers]


class BackendFixtures:
    """Give it a `url` fixture."""

    def make(self, location: Location) -> Backend:
        """Override it to test a backend that has no entry point yet."""
        return make_backend(location)

    @pytest.fixture
    def connect(self, url: str, tmp_path: Path) -> Iterator[Connect]:
        """Makes backends at the URL, claimed if given a writer's name, and closes them afterwards."""
        made = []

        def connect(writer: str | None = None, *, store_id: str | None = STORE_ID, url: str = url) -> Backend:
            made.append(backend := self.make(Location(url, tmp_path, store_id)))
            if writer is not None:
                backend.claim(writer)
            return backend

        yield connect
        for backend in made:
            backend.close()

    @pytest.fixture
    def backend(self, connect: Connect) -> Backend:
        return connect("writer")


class BackendContract(BackendFixtures):
    """The tests that every backend must pass. Subclass it, and give it a `url` fixture."""

    def test_reading_an_empty_place_finds_and_creates_nothing(self, connect: Connect, tmp_path: Path) -> None:
        before = list(tmp_path.rglob("*"))
        reader = connect()
        assert reader.manifest() is None
        assert reader.holds_all()
        assert len(reader.query(*EVERYTHING)) == len(reader.retrieve(numbered(1))) == 0
        reader.close()
        assert list(tmp_path.rglob("*")) == before

    def test_an_empty_backend_takes_every_call(self, backend: Backend) -> None:
        backend.delete(numbered(1))
        backend.compact()
        backend.clear()
        assert backend.manifest() is None
        assert backend.holds_all()

    def test_every_byte_outlives_the_writer(self, backend: Backend, connect: Connect) -> None:
        events = Events.concat([sample_events(range(1, 60)), sample_tombstones([60, 70])])
        store(backend, events)
        backend.close()
        reader = connect(store_id=None)
        assert reader.manifest() == manifest_at(70)
        assert contents(reader.query(*EVERYTHING)) == contents(events)

    def test_a_reader_follows_a_live_writer(self, backend: Backend, connect: Connect) -> None:
        reader = connect()
        for number in range(1, 5):
            store(backend, sample_events([number]))
            assert reader.manifest() == manifest_at(number)
            assert held_by(reader) == list(range(1, number + 1))

    def test_reads_give_only_what_was_asked_for(self, backend: Backend) -> None:
        store(backend, sample_events([2, 3, 9, 10, 11, 100]))
        assert backend.query(3, 10).numbers.tolist() == [3, 9, 10]
        assert backend.retrieve(numbered(1, 2, 10, 100, 101)).numbers.tolist() == [2, 10, 100]
        assert len(backend.query(4, 8)) == len(backend.query(10, 9)) == len(backend.retrieve(numbered())) == 0

    def test_a_persist_without_events_moves_the_manifest(self, backend: Backend) -> None:
        for position in (0, 7, 3):
            store(backend, Events.empty(), position)
            assert backend.manifest() == manifest_at(position)

    def test_an_unexpected_position_stores_nothing(self, backend: Backend) -> None:
        position = manifest_at(1).position
        with pytest.raises(Unavailable):
            backend.persist(sample_events([2]), manifest_at(2), position)
        assert backend.manifest() is None
        store(backend, first := sample_events([1]))
        for wrong in (None, position._replace(number=2), position._replace(lineage=position.lineage + 1)):
            with pytest.raises(Unavailable):
                backend.persist(sample_events([1, 2], seed=1), manifest_at(2), wrong)
        assert backend.manifest() == manifest_at(1)
        assert contents(backend.query(*EVERYTHING)) == contents(first)

    def test_large_batches_and_large_events(self, backend: Backend) -> None:
        large = sample_events([5000], text="x" * 2**20, dimensions=8192)
        store(backend, events := Events.concat([sample_events(range(1, 5000), dimensions=384), large]))
        assert contents(backend.query(*EVERYTHING)) == contents(events)
        assert contents(backend.retrieve(events.numbers)) == contents(events)
        backend.delete(events.numbers[1:])
        assert held_by(backend) == [1]

    def test_there_is_one_writer_at_a_time(self, backend: Backend, connect: Connect) -> None:
        rival = connect()
        with pytest.raises(Held):
            rival.claim("rival")
        rival.close()
        backend.claim("writer")
        store(backend, sample_events([1]))
        backend.close()
        backend.close()
        store(successor := connect("successor"), sample_events([2]))
        assert held_by(successor) == [1, 2]

    def test_nothing_is_written_without_the_claim(self, backend: Backend, connect: Connect) -> None:
        store(backend, sample_events([1]))
        reader = connect()
        writes: list[Callable[[], None]] = [
            lambda: store(reader, sample_events([2])),
            lambda: reader.delete(numbered(1)),
            reader.clear,
        ]
        for write in writes:
            with pytest.raises((Held, Unavailable)):
                write()
        assert held_by(backend) == [1]

    def test_clear_removes_all_but_the_claim(self, backend: Backend, connect: Connect) -> None:
        store(backend, sample_events([1, 2]))
        backend.clear()
        assert backend.manifest() is None
        with pytest.raises(Held):
            connect("rival")
        store(backend, sample_events([3]))
        assert held_by(backend) == [3]
        assert backend.holds_all()

    @pytest.mark.parametrize("seed", range(3))
    def test_it_behaves_like_a_dict(self, connect: Connect, seed: int) -> None:
        rng, backend = random.Random(seed), connect("writer")
        model: dict[int, list[bytes]] = {}
        position = 0
        for step in range(80):
            some = sorted(rng.sample(range(1, position + 1), min(position, rng.randrange(8))))
            new = [n for n in range(position + 1, position + rng.choice([2, 3, 40])) if rng.random() < 0.8]
            action = rng.choices(["persist", "delete", "compact", "reopen", "clear"], [30, 6, 2, 2, 1])[0]
            if action == "persist":
                numbers = rng.choice([new, new, some, some + new])
                events = sample_events(numbers, seed=step) if step % 5 else sample_tombstones(numbers)
                position = max([position, *numbers]) + rng.randrange(2)
                store(backend, events, position)
                assert backend.manifest() == manifest_at(position)
                model.update(contents(events))
            elif action == "delete":
                backend.delete(numbered(*some))
                model = {number: event for number, event in model.items() if number not in some}
            elif action == "compact":
                backend.compact()
            elif action == "reopen":
                backend.close()
                backend = connect("writer")
            else:
                backend.clear()
                model.clear()
            first, last = sorted(rng.choices(range(position + 3), k=2))
            expected = sorted(model.items())
            assert contents(backend.query(first, last)) == [e for e in expected if first <= e[0] <= last]
            assert contents(backend.retrieve(numbered(*some))) == [e for e in expected if e[0] in some]
            assert backend.holds_all()
        assert contents(backend.query(*EVERYTHING)) == sorted(model.items())
