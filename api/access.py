"""What a caller of the HTTP or MCP server may read and write."""

from collections.abc import Sequence
from dataclasses import dataclass

from longhold.domain.errors import InvalidInput, LongholdError, NotFound, VersionMismatch

DEFAULT_NAMESPACE = "default"


class Forbidden(LongholdError):
    """The caller may not do that, or not in that namespace. Nothing was written."""


@dataclass(frozen=True)
class Access:
    """A refusal names only what the caller may have, so it is the same whatever the store holds."""

    namespaces: tuple[str, ...] | None = None  # None for all
    also_reads: tuple[str, ...] = ()  # searched along with its own, and never written
    read_only: bool = False
    sees_store: bool = True  # whether it may know of the whole store: its lag, warnings and files

    @property
    def usual(self) -> str:
        """The namespace of a call that names none."""
        return self.namespaces[0] if self.namespaces and len(self.namespaces) == 1 else DEFAULT_NAMESPACE

    def to_write(self, asked: str | None) -> str:
        if self.read_only:
            raise Forbidden("this access is read-only")
        if asked is not None and not asked.strip():  # as an unset variable gives, for every user alike
            raise InvalidInput("namespace must not be blank")
        if asked in self.also_reads:
            raise Forbidden(f"the namespace {asked!r} can only be read here")
        return self._within(self.usual if asked is None else asked, ())

    def to_read(self, asked: str | None) -> str:
        return self._within(self.usual if asked is None else asked, self.also_reads)

    def to_search(self, asked: str | Sequence[str] | None) -> list[str]:
        """For a call that can read several namespaces at once."""
        if asked is None:
            return [self.to_read(None), *self.also_reads]
        return [self.to_read(name) for name in ([asked] if isinstance(asked, str) else asked)]

    def narrowed(self, namespace: str | None, also_reads: Sequence[str], read_only: bool = False) -> Access:
        """Writes to one namespace alone, and searches some more."""
        if also_reads and namespace is None:
            raise InvalidInput("to also read other namespaces, name the one to write to")
        if not all(name.strip() for name in (namespace, *also_reads) if name is not None):
            raise InvalidInput("a namespace must not be empty")
        own = self.namespaces if namespace is None else (self.to_read(namespace),)
        others = tuple(name for name in dict.fromkeys(self.to_search(also_reads)) if name != namespace)
        return Access(own, others, self.read_only or read_only, self.sees_store)

    def explain(self, error: LongholdError) -> str:
        """The store's own faults may quote its files and what others wrote."""
        if self.sees_store or isinstance(error, _OF_THE_CALL):
            return str(error)
        return f"the store could not answer ({type(error).__name__}): the server's log has the cause"

    def _within(self, name: str, others: tuple[str, ...]) -> str:
        if self.namespaces is None or name in self.namespaces or name in others:
            return name
        if len(own := (*self.namespaces, *others)) == 1:
            raise Forbidden(f"this access keeps to the namespace {own[0]!r}: leave namespace out")
        raise Forbidden(f"this access keeps to the namespaces {', '.join(map(repr, own)):.800}: name one")


EVERYTHING = Access()
_OF_THE_CALL = (Forbidden, InvalidInput, NotFound, VersionMismatch)
