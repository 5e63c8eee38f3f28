"""What every call under /v1 has: a caller, the rights that it needs, and arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from inspect import getdoc
from typing import Any, BinaryIO, cast, get_type_hints

from longhold.access import Forbidden
from longhold.http.calls.arguments import Arguments
from longhold.http.served import ServedStore
from longhold.http.tokens import Token, Tokens

Needs = Enum("Needs", "READING WRITING ADMIN")
Body = Enum("Body", "JSON UPLOAD DOWNLOAD")


@dataclass(slots=True)
class Caller:
    """One request, once its token is known."""

    token: Token
    tokens: Tokens
    open: Callable[[], ServedStore]
    key: bytes | None = None  # the same for each try of a write that has an Idempotency-Key
    file: BinaryIO | None = None  # of an import or an export

    @property
    def store(self) -> ServedStore:
        return self.open()

    @property
    def once(self) -> ServedStore:
        """For a write that sends the same commands at every try."""
        return self.open() if self.key is None else self.open().keyed(self.key)


class Call:
    """A route. It checks the caller's rights and settles `namespace`, so that no function can forget to."""

    def __init__(self, function: Callable[[Caller, Any], Any], needs: Needs, body: Body) -> None:
        hints = get_type_hints(function)
        self.name, self.about, self.needs, self.body = function.__name__, getdoc(function), needs, body
        self.arguments, self.reply = Arguments(hints["given"]), hints["return"]
        self._function, self._has_namespace = function, "namespace" in self.arguments.names

    def check(self, token: Token) -> None:
        if self.needs is Needs.ADMIN and not token.admin:
            raise Forbidden(f"{self.name} needs an admin token: `longhold token create NAME --admin`")
        if self.needs is Needs.WRITING and token.read_only:
            raise Forbidden(f"{self.name} writes, and this token is read-only")

    def settle(self, token: Token, given: dict[str, Any]) -> dict[str, Any]:
        if self._has_namespace:
            asked, access = given.get("namespace"), token.access
            if asked is None and self.body is Body.DOWNLOAD:
                given["namespace"] = token.namespaces
            else:
                check = access.to_write if self.needs is Needs.WRITING else access.to_read
                given["namespace"] = list(map(check, asked)) if isinstance(asked, list) else check(asked)
        return given

    def run(self, caller: Caller, given: dict[str, Any]) -> Any:
        return self._function(caller, given)


def call(needs: Needs, body: Body = Body.JSON) -> Callable[[Callable[[Caller, Any], Any]], Call]:
    return lambda function: Call(function, needs, body)


def named(given: object) -> dict[str, Any]:
    """As keyword arguments. The store checks their values, and `Call.settle` has filled in `namespace`."""
    return cast(dict[str, Any], given)
