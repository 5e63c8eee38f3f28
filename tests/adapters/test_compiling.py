"""When kernels are compiled, and by which process. Code that was made for other sources never runs."""

import os
import subprocess
import sys

import pytest
from processes import wait_until

from longhold.adapters.locks import try_lock

KERNEL = """
import numpy as np
from longhold.adapters.partition.kernels.kernel import kernel
from longhold.trial_helper import more
from longhold.trial_constant import STEP

@kernel(np.int64)
def answer(number):
    return more(number) + STEP
"""
HELPER = """
from longhold.adapters.partition.kernels.kernel import helper

@helper
def more(number):
    return number + {}
"""
# Every Python of a test runs this first, also the one that fills the cache.
SITE = """
import sys, longhold
longhold.__path__.append({folder!r})
if "longhold-compiler" in sys.orig_argv:
    open({folder!r} + "/fillers", "a").write("+")
"""
START = """
import sys
from longhold.adapters.partition.kernels.cache import Cache
from longhold.adapters.partition.kernels.schedule import SCHEDULE
from longhold.trial_kernel import answer
"""
SMALL = "print(answer(1), int('numba' in sys.modules))"
REPORT = "print(answer(1), len(answer.compiled.stats.cache_hits))"
LARGE = f"Cache._start_filler = lambda *_: False\nSCHEDULE.expect(10**9)\n{REPORT}"
BUSY = f"while not answer.compiled: assert answer(1) == 111\n{REPORT}"


@pytest.fixture
def run(tmp_path):
    """Runs a program about one kernel in new processes, and gives the numbers that they print."""
    (tmp_path / "trial_kernel.py").write_text(KERNEL)
    (tmp_path / "sitecustomize.py").write_text(SITE.format(folder=str(tmp_path)))

    def run(program, helper=10, constant=100, at_once=1, **variables):
        (tmp_path / "trial_helper.py").write_text(HELPER.format(helper))
        (tmp_path / "trial_constant.py").write_text(f"STEP = {constant}")
        own = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
        command, environment = [sys.executable, "-B", "-c", START + program], os.environ | own | variables
        started = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(at_once)]
        printed = [each.communicate(timeout=300)[0] for each in started]
        assert [each.returncode for each in started] == [0] * at_once
        return sorted(tuple(map(int, each.split())) for each in printed)

    return run


def test_short_programs_answer_without_numba_and_one_process_fills_the_cache_for_all(run, tmp_path):
    assert run(SMALL, at_once=5) == [(111, 0)] * 5
    wait_until(lambda: try_lock(tmp_path / "cache/longhold/kernels.lock"), 300).close()
    assert run(LARGE) == [(111, 1)]
    assert run(SMALL) == [(111, 0)]
    assert (tmp_path / "fillers").read_text() == "+"


def test_a_busy_program_changes_to_code_that_another_process_compiled_also_after_damage(run, tmp_path):
    assert run(BUSY) == [(111, 1)]
    [index] = tmp_path.glob("cache/**/*.nbi")
    index.write_bytes(index.read_bytes()[:30])
    assert run(BUSY) == [(111, 1)]
    assert (tmp_path / "fillers").read_text() == "++"


def test_a_kernel_is_compiled_again_when_what_it_uses_has_changed(run):
    assert run(LARGE) + run(LARGE) == [(111, 0), (111, 1)]
    assert run(LARGE, helper=20) + run(LARGE, helper=20, constant=200) == [(121, 0), (221, 0)]


def test_kernels_need_no_writable_folder(run, tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # a file where a folder should be stops even root
    assert run(LARGE, NUMBA_CACHE_DIR="", XDG_CACHE_HOME=str(blocked), HOME=str(blocked)) == [(111, 0)]


def test_kernels_need_no_free_space(run):
    assert run(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n{BUSY}") == [(111, 0)]


def test_a_small_store_answers_without_numba(tmp_path):
    program = f"""
import sys, longhold
from longhold.adapters.partition.kernels.cache import Cache
Cache._start_filler = lambda *_: False
with longhold.open({str(tmp_path / "store")!r}, embedder=None, runtime="in-process") as store:
    store.remember("Dana drinks green tea", vector=[1, 2, 3])
    assert store.recall("tea") and store.recall(vector=[1, 2, 4])
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
