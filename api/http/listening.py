"""Where the server listens. Tokens and memories never cross a network unencrypted by mistake."""

import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from longhold.domain.errors import InvalidInput, Unavailable


@dataclass(frozen=True)
class Listening:
    host: str
    port: int  # 0 for any that is free
    certificate: str | None = None
    key: str | None = None  # by default it is in the certificate's file
    behind_proxy: bool = False
    hosts: Sequence[str] = ()  # the names that it answers to, beside `host`
    origins: Sequence[str] = ()

    def tls(self) -> ssl.SSLContext | None:
        if self.certificate is None:
            if self.key is not None:
                raise InvalidInput("--key needs --certificate")
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            files = " and ".join(filter(None, (self.certificate, self.key)))
            cause = (
                error.strerror if not isinstance(error, ssl.SSLError) else "they must match, and be in PEM"
            )
            raise InvalidInput(f"cannot read a certificate and its key from {files}: {cause}") from None
        return context

    def bind(self) -> socket.socket:
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
            family, _, _, _, address = min(found, key=lambda each: each[0])  # IPv4, if it has both
            if not (ip_address(address[0]).is_loopback or self.certificate or self.behind_proxy):
                raise InvalidInput(
                    f"on {self.host} tokens would cross the network unencrypted: give --certificate, "
                    "or --behind-proxy if a proxy in front encrypts"
                )
            return socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            raise Unavailable(f"cannot listen on {self.host!r}, port {self.port}: {error}") from None

    def url(self, bound: socket.socket) -> str:
        address, port, *_ = bound.getsockname()
        name = "localhost" if ip_address(address).is_unspecified else self.host
        return f"{'https' if self.certificate else 'http'}://{f'[{name}]' if ':' in name else name}:{port}"
