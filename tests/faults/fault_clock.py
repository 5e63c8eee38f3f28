"""A wall clock that the fault harness can move, for its own processes only.

A copy of this file is their `sitecustomize`, so Python runs it in each of them as it starts.
"""

import mmap
import os
import shutil
import struct
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path

_OFFSET = struct.Struct("q")  # in nanoseconds
_ERASE_SECONDS = 2.0


class Clock:
    """This process follows it, and so do those that it starts from now on."""

    def __init__(self, folder):
        folder.mkdir()
        (folder / "offset").write_bytes(_OFFSET.pack(0))
        shutil.copy(__file__, folder / "sitecustomize.py")
        paths = str(folder), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self._offset = _follow(folder)

    def move_to(self, seconds):
        """So far from the true time."""
        memoryview(self._offset).cast("q")[0] = int(seconds * 1e9)


def _follow(folder):
    with (folder / "offset").open("r+b") as file:
        offset, true_time = mmap.mmap(file.fileno(), 0), time.time_ns
    time.time_ns = lambda: true_time() + _OFFSET.unpack_from(offset)[0]
    time.time = lambda: time.time_ns() / 1e9
    return offset


class _ShortMinute:
    """Shortens the minute between a store's own erasures, so that many faults can land inside one."""

    def find_spec(self, name, path, target=None):
        if name != "longhold.actors.router.maintenance":
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_shorten(module):
            execute(module)
            module._ERASE_SECONDS, module._ERASE_REST = _ERASE_SECONDS, 0

        spec.loader.exec_module = execute_and_shorten
        return spec


if __name__ == "sitecustomize":
    _follow(Path(__file__).parent)
    sys.meta_path.insert(0, _ShortMinute())
