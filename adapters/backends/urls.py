"""Backends' URLs. They may hold passwords, so no message quotes one."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from longhold.domain.errors import InvalidInput, Unavailable
from longhold.domain.ports import Location


def scheme_of(url: str) -> str:
    match = re.match(r"([a-z][a-z0-9+.-]*):", url) if isinstance(url, str) else None
    return match[1] if match else ""


def local_path(location: Location) -> Path:
    """Everything after the scheme is a path, letter for letter."""
    scheme, _, path = location.url.partition(":")
    if not path.strip("/") or "\0" in path or re.match("//[^/]", path):
        raise InvalidInput(f"write the URL as {scheme}:relative/path or {scheme}:/absolute/path")
    return (location.folder / path).absolute()


@dataclass(frozen=True)
class ServerUrl:
    """A server's URL, taken apart. Printing it shows no password."""

    parts: SplitResult = field(repr=False)
    options: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> ServerUrl:
        scheme = scheme_of(url)
        refusal = InvalidInput(
            f"write the URL as {scheme}://[user:password@]host[:port]/path[?name=value], "
            "and percent-encode any of / ? # @ [ ] % in a name or password"
        )
        try:
            parts = urlsplit(url)
        except ValueError:
            raise refusal from None
        # Otherwise a piece of a password would be taken for a host or a path, and show in messages.
        if not url.startswith(f"{scheme}://") or "#" in url or url.count("@") != int("@" in parts.netloc):
            raise refusal
        pairs = (option.partition("=") for option in parts.query.split("&") if option)
        return cls(parts, {unquote(name): unquote(value) for name, _, value in pairs})

    def without(self, *options: str) -> str:
        query = urlencode({k: v for k, v in self.options.items() if k not in options}, quote_via=quote)
        return f"{self.parts.scheme}://{self.parts.netloc}{self.parts.path}" + (query and f"?{query}")

    @property
    def name(self) -> str:
        return f"{self.parts.scheme}://{self.parts.netloc.rpartition('@')[2]}{self.parts.path}"

    def timeout(self, default: float) -> float:
        """How many seconds of silence mean that the server is down."""
        given = self.options.get("timeout", str(default))
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,3})?", given) or not float(given):
            raise InvalidInput(f"the timeout of {self.name} must be a positive number of seconds")
        return float(given)

    def down(self, error: Exception) -> Unavailable:
        """Raise it `from None`: the cause has not been cleaned of passwords."""
        message = " ".join(str(error).split())
        secrets = [self.parts.password or "", *(v for k, v in self.options.items() if "password" in k)]
        for secret in filter(None, secrets):
            message = message.replace(secret, "***").replace(unquote(secret), "***")
        return Unavailable(f"{self.name}: {message}")
