"""Real power cuts, on a disk image. `power_cuts.py` makes a longer run."""

import fcntl
import json
import subprocess
import sys
from pathlib import Path

import needs
import pytest
from power_cuts import Model
from power_disk import Disk


def test_nothing_is_lost_or_back_after_a_cut_during_writes_a_roll_and_compaction():
    needs.loop_devices()
    command = [sys.executable, Path(__file__).with_name("power_cuts.py"), "--cuts", "3"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stderr
    totals = json.loads(run.stdout)
    assert sum(totals["cuts"].values()) == 3 and totals["acknowledged_writes"]


@pytest.mark.parametrize(
    ("held", "complaint"),
    [
        ({}, "lost: 1"),
        ({"a": ["gone"], "b": ["kept"]}, "back: 1"),
        ({"b": ["kept"], "c": ["first half"]}, "lost: 0"),
    ],
)
def test_the_check_refuses_a_loss_a_return_and_half_a_write(held, complaint):
    transcript = [
        ["writing", "one", [["a", "gone"], ["b", "kept"]]],
        ["acknowledged", "one"],
        ["writing", "one", [["a", None]]],
        ["acknowledged", "one"],
        ["writing", "one", [["c", "first half"], ["d", "second half"]]],
        ["cut"],
    ]
    with pytest.raises(AssertionError, match=complaint):
        Model().follow([*transcript, ["found", {"one": held}, []]])


def test_a_folder_that_is_not_on_the_image_keeps_its_power(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "ioctl", lambda *_: pytest.fail("the power was cut"))
    (disk := Disk(tmp_path)).path.mkdir()
    with pytest.raises(RuntimeError, match="is not on the loop device"):
        disk.cut_power()
