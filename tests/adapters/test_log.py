import errno
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from longhold.adapters.storage import log_frames
from longhold.adapters.storage.log import Log
from longhold.adapters.storage.log_frames import Frame, pack_frame, scan_frames, unpack_frame
from longhold.domain.errors import Damaged, NewerFormat, WriteFailed
from longhold.domain.history.events import Events
from longhold.domain.model.drafts import new_draft, to_events

SALT = 7
seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
batches = st.lists(st.lists(st.text(max_size=20).map("x{}LHLG".format), min_size=1, max_size=3), min_size=1)


def events(first, texts):
    made = to_events([new_draft({"id": "a", "text": text}, "default", 1) for text in texts]).editable()
    made.head["number"] = np.arange(len(texts)) + first
    return made.sealed()


def texts_of(found):
    return [str(text, "utf-8") for text in found.text.values()]


def packed(batches):
    frames = [pack_frame(events(1, texts), SALT) for texts in batches]
    return b"".join(frames), np.cumsum(list(map(len, frames)))


def scan(data):
    found = scan_frames(data, SALT)
    return [texts_of(unpack_frame(data, each)) if isinstance(each, Frame) else each for each in found]


@seeded
@given(batches, st.data())
def test_a_cut_keeps_every_whole_frame_and_reads_as_torn(batches, data):
    whole, ends = packed(batches)
    cut = data.draw(st.integers(0, len(whole)))
    assert scan(whole) == batches
    assert scan(whole[:cut]) == batches[: (ends <= cut).sum()] + ["torn"] * (cut not in [0, *ends])


@seeded
@given(batches, st.data(), st.integers(1, 255))
def test_a_changed_byte_is_noticed_and_costs_only_its_own_frame(batches, data, bits):
    whole, ends = packed(batches)
    at = data.draw(st.integers(0, len(whole) - 1))
    found, hit = scan(whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :]), (ends <= at).sum()
    assert found[hit] == "damaged"
    assert [each for each in found if isinstance(each, list)] == batches[:hit] + batches[hit + 1 :]


@seeded
@given(st.lists(st.binary(max_size=60)).map(b"LHLG".join))
def test_noise_is_never_a_frame(noise):
    assert set(scan(noise)) <= {"torn", "damaged"}
    assert bool(scan(noise)) == bool(noise)


def test_a_frame_of_another_segment_is_not_ours():
    assert scan(pack_frame(events(1, ["a"]), SALT + 1))[0] == "damaged"


def test_a_newer_frame_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(log_frames, "FORMAT", log_frames.FORMAT + 1)
        frame = pack_frame(events(1, ["a"]), SALT)
    with pytest.raises(NewerFormat):
        scan(frame)


@pytest.fixture
def log(tmp_path):
    log = Log(tmp_path)
    log.append(events(1, ["a", "b"]))
    log.append(events(3, ["c"]))
    yield log
    log.close()


def test_a_torn_tail_is_dropped_and_its_number_used_again(log, tmp_path):
    [path] = tmp_path.iterdir()
    os.truncate(path, path.stat().st_size - 1)
    reopened = Log(tmp_path)
    assert (reopened.reached, reopened.faults) == (2, [])
    reopened.append(events(3, ["d"]))
    reopened.close()
    assert texts_of(Log(tmp_path).query(1, 9)) == ["a", "b", "d"]


def test_a_failed_append_leaves_no_trace(log, tmp_path, monkeypatch):
    def half_then_full(descriptor, data, at, write=os.pwrite):
        write(descriptor, data[: len(data) // 2], at)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(WriteFailed, match="No space left"):
        patch.setattr(os, "pwrite", half_then_full)
        log.append(events(4, ["lost" * 100]))
    log.append(events(4, ["d"]))
    reopened = Log(tmp_path)
    assert (texts_of(reopened.query(1, 9)), reopened.faults) == (["a", "b", "c", "d"], [])


def test_trimming_keeps_what_is_needed_and_how_far_it_got(log, tmp_path):
    source = Events.concat([events(1, ["a", "b"]), events(3, ["c"])])
    log.begin_segment(3)
    log.trim(np.array([False, False, True, False]), lambda numbers: source.take(numbers - 1))
    assert texts_of(Log(tmp_path).query(1, 9)) == ["b"]
    log.trim(np.zeros(4, bool), None)
    reopened = Log(tmp_path)
    assert (len(reopened.query(1, 9)), reopened.reached, reopened.faults) == (0, 3, [])


def test_a_log_that_was_removed_takes_no_append(log, tmp_path):
    next(tmp_path.iterdir()).unlink()
    with pytest.raises(Damaged):
        log.append(events(4, ["d"]))
