"""Tells one build of Longhold from another. Programs exchange pickles, so they must run the same code."""

from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

_PACKAGES = ("longhold", "longhold.actors", "longhold.adapters", "longhold.domain")  # apart, in a clone


@cache
def this_software() -> str:
    """The version, and a fingerprint of the code that does not depend on where it is installed."""
    roots = [Path(folder) for name in _PACKAGES for folder in import_module(name).__path__]
    digests = {xxh3_64_intdigest(file.read_bytes()) for root in roots for file in root.rglob("*.py")}
    return f"Longhold {version('longhold')} (code {xxh3_64_hexdigest(repr(sorted(digests)).encode())})"
