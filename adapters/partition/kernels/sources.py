"""What a kernel's machine code is made from. By itself, numba's cache looks only at the kernel's own file."""

import inspect
import pickle
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from xxhash import xxh3_64

_CONSTANTS = (int, float, str, bytes, tuple, np.generic, np.ndarray, np.dtype)


def digest_of_sources(*functions: Any) -> str:
    """Changes with the file of any function that these reach, and with any constant that they read."""
    digest, seen, pending = xxh3_64(), set(), list(functions)
    while pending:
        value = pending.pop()
        value = getattr(value, "source", value)  # of a kernel or a helper
        if isinstance(value, _CONSTANTS):
            digest.update(pickle.dumps(value))
        elif id(value) not in seen and _is_ours(value):
            seen.add(id(value))
            digest.update(_source(inspect.getfile(value)))
            if inspect.isfunction(value):
                pending += map(value.__globals__.get, names_in(value.__code__))
                pending += [cell.cell_contents for cell in value.__closure__ or ()]
    return digest.hexdigest()


def _is_ours(value: Any) -> bool:
    if not (inspect.isfunction(value) or inspect.isclass(value) or inspect.ismodule(value)):
        return False
    return getattr(value, "__module__", value.__name__).partition(".")[0] == "longhold"


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that it names."""
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from names_in(inner)


@cache
def _source(path: str) -> bytes:
    return Path(path).read_bytes()
