"""What holds for every backend in local files, beyond the contract. Each one's own test file inherits it."""

import random
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from longhold.adapters.backends.contract import EVERYTHING, BackendFixtures, held_by, store
from longhold.adapters.backends.samples import (
    contents,
    manifest_at,
    numbered,
    sample_events,
    sample_tombstones,
)
from longhold.domain.errors import Damaged, InvalidInput, Unavailable

ENDLESS_WRITER = """
import itertools, pathlib, sys
from longhold.adapters.backends.registry import make_backend
from longhold.adapters.backends.samples import *
from longhold.domain.ports import Location

backend = make_backend(Location(sys.argv[1], pathlib.Path(sys.argv[2]), STORE_ID))
backend.claim("doomed")
for last in itertools.count(10, 10):
    expected = manifest_at(last - 10).position if last > 10 else None
    backend.persist(sample_events(range(last - 9, last + 1)), manifest_at(last), expected)
    print(last, flush=True)
"""


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)


def flip(path, rng):
    content = bytearray(path.read_bytes())
    content[rng.choice([at for at, byte in enumerate(content) if byte])] ^= 1 << rng.randrange(8)
    path.write_bytes(content)


def cut(path, rng):
    path.write_bytes(path.read_bytes()[: rng.randrange(1, path.stat().st_size)])


class InFiles(BackendFixtures):
    def legible(self, path):
        return path.read_bytes()

    @pytest.mark.parametrize("seed", range(3))
    def test_erased_text_is_in_no_file(self, backend, tmp_path, seed):
        rng = random.Random(seed)
        for first in range(1, 400, 40):
            store(backend, sample_events(range(first, first + 40), text="marker", dimensions=96 << seed * 2))
        erased = rng.sample(range(1, 401), [5, 100, 390][seed])
        store(backend, sample_tombstones(sorted(erased[::2])))
        backend.delete(numbered(*sorted(erased[1::2])))
        backend.compact()
        everything = b"".join(map(self.legible, files_in(tmp_path)))
        found = {number for number in range(1, 401) if b"marker<%d>" % number in everything}
        assert not found & set(erased)
        assert len(found) > 0.8 * (400 - len(erased))  # a page's end can split a marker

    @pytest.mark.parametrize("harm", [flip, cut])
    def test_damage_never_gives_a_wrong_event_and_can_be_mended(self, connect, tmp_path, harm):
        events, noticed = sample_events(range(1, 41)), 0
        for seed in range(25):
            rng, backend = random.Random(seed), connect("writer")
            backend.clear()
            store(backend, events)
            backend.close()
            harm(rng.choice(files_in(tmp_path)), rng)
            backend = connect("writer")
            try:
                assert backend.manifest() == manifest_at(40)
                found = contents(backend.query(*EVERYTHING).intact())
                assert all(event in contents(events) for event in found)
                noticed += len(found) < 40
                store(backend, events)
            except Damaged:
                noticed += 1
                backend.clear()
                store(backend, events)
            assert contents(backend.query(*EVERYTHING)) == contents(events)
            assert backend.holds_all()
            backend.close()
        assert noticed > 15

    def test_files_deleted_under_the_writer_take_no_more_writes(self, connect, url, tmp_path):
        url = url.replace(":", ":inner/")
        store(backend := connect("writer", url=url), sample_events([1]))
        shutil.rmtree(tmp_path / "inner")
        with pytest.raises(Unavailable):
            backend.persist(sample_events([2]), manifest_at(2), manifest_at(1).position)
        backend.close()
        assert connect("writer", url=url).manifest() is None

    def test_a_killed_writer_leaves_whole_batches_and_no_lock(self, connect, url, tmp_path):
        command = [sys.executable, "-c", ENDLESS_WRITER, url, tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
            for _ in range(20):
                writer.stdout.readline()
            writer.kill()
            acknowledged = max([200, *map(int, writer.stdout.read().split())])
        for backend in (connect(), connect("successor")):
            position = backend.manifest().position.number
            assert position >= acknowledged
            assert held_by(backend) == list(range(1, position + 1))

    def test_a_write_that_the_disk_refuses_changes_nothing(self, backend, connect):
        store(backend, sample_events([1]))
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**18, limits[1]))
        try:
            with pytest.raises(Unavailable):
                store(backend, sample_events(range(2, 500), dimensions=384))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        backend.close()
        store(successor := connect("writer"), sample_events([2]))
        assert held_by(successor) == [1, 2]

    def test_only_their_owner_can_read_the_files(self, backend, tmp_path):
        store(backend, sample_events([1]))
        assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}

    def test_a_path_is_taken_letter_for_letter(self, connect, url, tmp_path):
        scheme, name = url.partition(":")[0], "a b?mode=ro#%20记忆"
        store(backend := connect("writer", url=f"{scheme}:{name}"), sample_events([1]))
        backend.close()
        assert Path(tmp_path, name).exists()
        assert held_by(connect(url=f"{scheme}:{tmp_path / name}")) == [1]
        with pytest.raises(InvalidInput, match="relative/path"):
            connect(url=f"{scheme}://host/path")
