"""Compares what a kernel does in the interpreter with what its machine code does."""

from copy import deepcopy

import numpy as np
import pytest

import longhold.adapters.partition.search  # noqa: F401  (it imports every kernel)
from longhold.adapters.partition.kernels.kernel import Kernel
from longhold.adapters.partition.kernels.schedule import SCHEDULE


def assert_same(interpreted, compiled):
    """Fractions may differ in their last digits, as they do between two CPUs."""
    if isinstance(compiled, tuple):
        for pair in zip(interpreted, compiled, strict=True):
            assert_same(*pair)
        return
    assert type(interpreted) is type(compiled)
    if np.asarray(compiled).dtype.kind == "f":
        np.testing.assert_allclose(interpreted, compiled, rtol=1e-5, atol=1e-5, strict=True)
    else:
        np.testing.assert_array_equal(interpreted, compiled, strict=True)


def written(kernel, arguments):
    if kernel.source.__name__ != "encode":
        return arguments
    halves = arguments[-1].view(np.uint32)  # a code has a fraction in it
    return np.delete(halves, -2, axis=1), halves[:, -2].view(np.float32)


@pytest.fixture
def both_ways(monkeypatch):
    """Makes each call of a kernel both ways, and compares. It is the set of those that were called."""
    SCHEDULE.load_all()
    called, differences = set(), []

    def call(kernel, *arguments):
        copies = deepcopy(arguments)
        result = kernel.compiled(*arguments)
        try:
            assert_same(
                (kernel.interpret(*copies), written(kernel, copies)), (result, written(kernel, arguments))
            )
        except Exception as error:  # a store would try again, or report it as its own
            differences.append(f"{kernel.source.__name__}: {error!r}")
        called.add(kernel)
        return result

    monkeypatch.setattr(Kernel, "__call__", call)
    yield called
    assert differences == [], differences
