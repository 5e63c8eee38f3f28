"""Loads hnswlib, if it runs here. It is built for the CPU that installed it, and may crash on another."""

import signal
import subprocess
import sys
import tempfile
from functools import cache
from typing import Any

_TRIAL_SECONDS = 120
# Every call that a graph makes. The code for a distance depends on the dimensions.
_TRIAL = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
path, dimensions, sys.path[:] = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
import hnswlib, numpy
vectors = numpy.random.default_rng(0).random((200, dimensions), numpy.float32)
built, loaded = hnswlib.Index("cosine", dimensions), hnswlib.Index("cosine", dimensions)
built.init_index(len(vectors))
built.add_items(vectors, num_threads=1)
built.index_file_size()
built.save_index(path)
loaded.load_index(path)
loaded.set_ef(64)
loaded.knn_query(loaded.get_items(range(10)), 1, num_threads=1)
"""


def new_index(dimensions: int) -> Any:
    if not _suits_this_cpu(dimensions):
        raise RuntimeError(
            "hnswlib was compiled for another CPU, so recall scans without a graph: "
            "install it again with HNSWLIB_NO_NATIVE=1 and pip's --no-cache-dir"
        )
    import hnswlib

    return hnswlib.Index("cosine", dimensions)


@cache
def _suits_this_cpu(dimensions: int) -> bool:
    """Tries it in another process, where a crash does no harm."""
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-P", "-c", _TRIAL, file.name, str(dimensions), *sys.path]
        trial = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_TRIAL_SECONDS
        )
    if trial.returncode not in (0, -signal.SIGILL):
        cause = trial.stderr.strip().rpartition("\n")[2] or f"exit status {trial.returncode}"
        raise RuntimeError(f"hnswlib does not run: {cause}")
    return trial.returncode == 0
