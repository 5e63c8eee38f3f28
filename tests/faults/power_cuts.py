"""Cuts the power to a store's disk at random moments, and checks what the store holds afterwards.

It needs root on Linux. The disk is an image of its own, and the primary is a Redis that each cut empties.
"""

import argparse
import copy
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import cycle, islice
from pathlib import Path

import fault_kinds
import power_disk
from fault_clients import texts_in
from power_guest import note
from processes import wait_until
from servers import RedisServer

_MOMENTS = *["writes", "a roll", "compaction"] * 3, "opening"
_SPAN_SECONDS = 0.7


class Model:
    """What the store has promised, going by the guests' transcripts."""

    def __init__(self):
        self.totals = Counter()
        self._expected = defaultdict(dict)  # by namespace and id, the texts of each memory's versions
        self._in_doubt = {}  # by namespace, the write that was not acknowledged
        self._forgotten, self._erasing, self.erased = set(), set(), set()

    def follow(self, lines):
        """Returns what the store was doing at the cut."""
        doing, at_cut = "writes", None
        for line in lines:
            match line:
                case ["found", found, faults]:
                    self._compare(found)
                    assert not faults, faults
                case ["writing", namespace, changes]:
                    self._in_doubt[namespace] = changes
                case ["acknowledged", namespace]:
                    self._forgotten |= _apply(self._in_doubt.pop(namespace), self._expected[namespace])
                    self.totals["acknowledged_writes"] += 1
                case ["began", doing]:
                    self._erasing = set(self._forgotten)
                case ["ended", what]:
                    self.erased |= self._erasing if what == "compaction" else set()
                    doing = "writes"
                case ["cut"]:
                    at_cut = doing
                case ["failed", trace]:
                    assert at_cut, trace
        return at_cut

    def _compare(self, found):
        """A write that was in doubt has taken effect wholly or not at all."""
        for namespace in {*found, *self._expected, *self._in_doubt}:
            held, expected = found.get(namespace, {}), self._expected[namespace]
            changes = self._in_doubt.pop(namespace, [])
            if held != expected:
                before = copy.deepcopy(expected)
                self._forgotten |= _apply(changes, expected)
                assert held == expected, _difference(held, before, self._forgotten)
                self.totals["unacknowledged_writes_kept"] += 1


def _apply(changes, memories):
    """Returns the texts that it forgets."""
    forgotten = set()
    for id, text in changes:
        if text is None:
            forgotten.update(memories.pop(id, ()))
        else:
            memories.setdefault(id, []).append(text)
    return forgotten


def _difference(held, expected, forgotten):
    held, expected = ({text for texts in each.values() for text in texts} for each in (held, expected))
    return f"acknowledged versions lost: {len(expected - held)}, forgotten ones back: {len(held & forgotten)}"


def run_guest(disk, redis, transcript, moment, flags):
    """Runs the store until the cut, and returns the transcript. With no moment, it only looks."""

    def reach(*line):
        def is_there():
            assert guest.poll() is None, "the store did not open"
            text = transcript.read_text()
            return json.dumps(line)[:-1] in text or '["failed"' in text

        wait_until(is_there, 900, pause=0.005)  # the first guest may have to compile its kernels
        return time.monotonic()

    transcript.write_text("")
    arguments = disk.path / "store", redis.url, transcript, str(moment), str(random.random()), *flags
    program = Path(__file__).with_name("power_guest.py")
    with subprocess.Popen([sys.executable, program, *arguments], stdin=subprocess.PIPE) as guest:
        try:
            span = _SPAN_SECONDS
            if moment in ("a roll", "compaction"):  # the first shows how long one takes, and more follow
                began = reach("began", moment)
                span = 1.5 * (reach("ended", moment) - began)
            else:
                reach({"opening": "began", "writes": "acknowledged", None: "found"}[moment])
            if moment:
                time.sleep(random.uniform(0, span))
                note(transcript, "cut")
                disk.cut_power()
        finally:
            guest.kill()
    # The kill may have cut the last line short.
    return map(json.loads, transcript.read_text().split("\n")[:-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unsynced-log", action="store_true", help="skip the log's fsync: this must fail")
    options = parser.parse_args()
    power_disk.enter_own_mounts()
    random.seed(options.seed)
    model, landed, began = Model(), Counter(), time.monotonic()
    flags = ["--unsynced-log"] * options.unsynced_log
    with tempfile.TemporaryDirectory() as name, power_disk.Disk(Path(name)) as disk, RedisServer() as redis:
        transcript = Path(name) / "transcript"
        for number, moment in enumerate(islice(cycle(_MOMENTS), options.cuts), 1):
            doing = model.follow(run_guest(disk, redis, transcript, moment, flags))
            landed[doing] += 1
            print(f"{time.monotonic() - began:6.1f} s  cut {number}: during {doing}", file=sys.stderr)
            with fault_kinds.killed(redis):
                disk.unmount()
                disk.mount()
            assert not (back := texts_in(disk.path) & model.erased), f"erased texts are back: {back}"
        model.follow(run_guest(disk, redis, transcript, None, flags))
    totals = {
        "seconds": round(time.monotonic() - began),
        **model.totals,
        "erased_versions": len(model.erased),
    }
    print(json.dumps({**totals, "cuts": landed}, indent=1))


if __name__ == "__main__":
    main()
