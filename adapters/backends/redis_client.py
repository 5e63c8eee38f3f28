"""A client for a Redis URL that never retries and never waits long."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from redis import Redis
from redis.backoff import NoBackoff
from redis.maint_notifications import MaintNotificationsConfig
from redis.retry import Retry

from longhold.adapters.backends.urls import ServerUrl
from longhold.domain.errors import InvalidInput

TIMEOUT_SECONDS = 1.0
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def make_client(url: ServerUrl, folder: Path) -> Redis:
    """It connects at its first command."""
    parts, is_tls = url.parts, url.parts.scheme == "rediss"
    known = ("store", "timeout", *(_TLS_FILES if is_tls else ()))
    if url.options.keys() - known:
        raise InvalidInput(f"the options of a {parts.scheme}:// URL are {', '.join(known)}")
    database = re.fullmatch(r"/?([0-9]{0,9})", parts.path)
    refusal = InvalidInput(
        f"write the URL as {parts.scheme}://[[user]:password@]host[:port][/database number]"
    )
    try:
        port = parts.port
    except ValueError:
        raise refusal from None
    if not (parts.hostname and database) or port == 0:
        raise refusal
    files: dict[str, Any] = {
        name: str(folder / path) for name, path in url.options.items() if name in _TLS_FILES
    }
    timeout = url.timeout(TIMEOUT_SECONDS)
    return Redis(
        host=parts.hostname,
        port=port or 6379,
        db=int(database[1] or 0),
        username=unquote(parts.username or "") or None,
        password=unquote(parts.password or "") or None,
        socket_timeout=timeout,
        socket_connect_timeout=timeout,
        retry=Retry(NoBackoff(), 0),
        maint_notifications_config=MaintNotificationsConfig(enabled=False),  # they would lengthen timeouts
        ssl=is_tls,
        **files,
    )


@contextmanager
def waiting_longer(client: Redis, seconds: float) -> Iterator[None]:
    """Lengthens the timeout of a client that one thread uses, and that therefore has one connection."""
    connection: Any = client.connection_pool.get_connection()
    client.connection_pool.release(connection)
    connection.update_current_socket_timeout(connection.socket_timeout + seconds)
    try:
        yield
    finally:
        connection.update_current_socket_timeout(connection.socket_timeout)
