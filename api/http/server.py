"""Runs the server: the one place that wires it together."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import uvicorn
import uvloop

from longhold.handle import Handle
from longhold.http import limits
from longhold.http.app import application
from longhold.http.gate import EVERY_REPLY, Gate
from longhold.http.listening import Listening
from longhold.http.mcp_route import McpRoute
from longhold.http.protocol import LimitedProtocol
from longhold.http.served import ServedStore
from longhold.http.service import Service
from longhold.http.tokens import Tokens
from longhold.store import Store

FIRST_TOKEN = "admin"


def serve(
    folder: Path, open: Callable[[], Store], listening: Listening, announce: Callable[[str, str | None], None]
) -> None:
    """Until SIGTERM or Ctrl-C. `announce` is told the address, and the token if this start made one."""
    logging.basicConfig(format="longhold: %(message)s")
    service = Service(Handle(lambda: ServedStore(open())), Tokens(folder))
    mcp, tls = McpRoute(service), listening.tls()
    app = Gate(application(service, mcp), [listening.host, *listening.hosts], listening.origins)
    config = uvicorn.Config(
        app, http=LimitedProtocol, ws="none", lifespan="off", interface="asgi3", log_config=None,
        access_log=False, proxy_headers=False, server_header=False, headers=EVERY_REPLY,
        timeout_keep_alive=limits.IDLE_SECONDS, ssl_context_factory=(lambda *_: tls) if tls else None,
    )  # fmt: skip
    server = uvicorn.Server(config)
    with listening.bind() as bound:
        service.handle()  # a store that cannot open fails now
        try:
            is_first = not service.tokens.were_made
            for each in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again when it has finished
                signal.signal(each, server.handle_exit)
            announce(
                listening.url(bound), service.tokens.create(FIRST_TOKEN, admin=True)[0] if is_first else None
            )
            uvloop.run(_run(server, mcp, bound))
        finally:
            is_quiet = service.handle.close()
    if not is_quiet:  # a model is still loading, and its thread must not meet the interpreter's end
        sys.stdout.flush()
        os._exit(0)


async def _run(server: uvicorn.Server, mcp: McpRoute, bound: socket.socket) -> None:
    async with mcp.running():  # it also has the handle load its model
        await server.serve([bound])
