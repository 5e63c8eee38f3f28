"""Keeps out requests that a page on another site makes a browser send."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from longhold.domain.errors import InvalidInput
from longhold.http.errors import response_to

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'"
)
PAGE_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}
EVERY_REPLY = [("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store")]


class Gate:
    """Checks `Host` and `Origin`. Any IP address is a good host, since only a name can be pointed here."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str], origins: Iterable[str]) -> None:
        self._hosts, self._origins = (
            {"localhost", *map(_checked_host, hosts)},
            set(map(_checked_origin, origins)),
        )
        self._app = app
        if self._origins:
            self._app = CORSMiddleware(
                app, list(self._origins), ["GET", "POST"], allow_headers=["*"], expose_headers=["Retry-After"]
            )
        self._refusal = lru_cache(64)(self._judge)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            if refusal := self._refusal(headers.get(b"host", b""), headers.get(b"origin")):
                return await response_to(refusal)(scope, receive, send)
        await self._app(scope, receive, send)

    def _judge(self, sent_host: bytes, sent_origin: bytes | None) -> HTTPException | None:
        host = sent_host.decode("latin-1").lower()
        if not ((name := _name_in(host)) in self._hosts or _is_address(name)):
            return HTTPException(403, f"the host {host!r:.80} is not this server's: see serve --allow-host")
        if sent_origin is not None:
            origin = sent_origin.decode("latin-1").lower()
            if origin not in self._origins and origin not in (f"http://{host}", f"https://{host}"):
                return HTTPException(
                    403, f"the origin {origin!r:.80} is not allowed: see serve --allow-origin"
                )
        return None


def _name_in(host: str) -> str:
    """Without its port. It is empty if `host` is more than a name and a port."""
    try:
        parts = urlsplit(f"//{host}")
        _ = parts.port
    except ValueError:
        return ""
    return parts.hostname or "" if parts.netloc == host and "@" not in host else ""


def _is_address(name: str) -> bool:
    try:
        return bool(ip_address(name))
    except ValueError:
        return False


def _checked_host(host: str) -> str:
    if _is_address(host):
        return host
    if "*" in host or not (name := _name_in(host.lower())):
        raise InvalidInput(f"a host is one name, such as memory.example.com, not {host!r:.80}")
    return name


def _checked_origin(given: str) -> str:
    """As a browser sends it."""
    scheme, _, host = given.lower().removesuffix("/").partition("://")
    if "*" in given or not (scheme and _name_in(host)):
        raise InvalidInput(
            f"an origin is one scheme and host, such as https://app.example.com, not {given!r:.80}"
        )
    return f"{scheme}://{host.removesuffix({'http': ':80', 'https': ':443'}.get(scheme, ''))}"
