"""Finds the backend for a URL, among the installed entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from longhold.adapters.backends.urls import scheme_of
from longhold.domain.errors import InvalidInput
from longhold.domain.ports import Backend, Location

GROUP = "longhold.backends"


def check_url(url: str) -> None:
    """Refuses a URL whose scheme no backend has. Imports none of them."""
    _entry_point(url)


def make_backend(location: Location) -> Backend:
    """Checks the whole URL, and touches neither disk nor server."""
    entry = _entry_point(location.url)
    try:
        factory = entry.load()
    except ImportError as error:
        ours = entry.module.startswith("longhold.")
        advice = f": install longhold[{entry.name}]" if ours else ""
        raise InvalidInput(f"the {entry.name} backend cannot be loaded ({error}){advice}") from error
    backend: Backend = factory(location)
    return backend


def _entry_point(url: str) -> EntryPoint:
    scheme, installed = scheme_of(url), _installed()
    if scheme not in installed:
        known = ", ".join(f"{name}:" for name in sorted(installed))
        found = f"{scheme}: is unknown" if scheme else "this one has no scheme"
        raise InvalidInput(f"a backend's URL starts with one of {known} ({found})")
    return installed[scheme]


@cache
def _installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}
