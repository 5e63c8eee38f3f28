"""The commands that serve a store to other programs."""

import sys
from functools import partial
from typing import Annotated, Any, Literal

from typer import Option

import longhold
from longhold.cli.app import Invocation, command
from longhold.cli.options import Timezone

PANEL = "Servers"


def _network(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Beyond this machine")


@command(PANEL)
def serve(
    call: Invocation,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="NUMBER", help="0 takes a free one.")] = 8411,
    runtime: Annotated[
        Literal["local", "in-process", "ray"] | None, Option(help="Where a store that is not running starts.")
    ] = None,
    timezone: Timezone = None,
    certificate: Annotated[str | None, _network(metavar="FILE", help="For HTTPS, in PEM.")] = None,
    key: Annotated[str | None, _network(metavar="FILE", help="Its key, if that is not in its file.")] = None,
    behind_proxy: Annotated[bool, _network("--behind-proxy", help="A proxy in front encrypts.")] = False,
    hosts: Annotated[
        list[str] | None, _network("--allow-host", metavar="NAME", help="A name that clients use for it.")
    ] = None,
    origins: Annotated[
        list[str] | None, _network("--allow-origin", metavar="URL", help="A site whose pages may call it.")
    ] = None,
) -> None:
    """Serve the store over HTTP: its calls, MCP, and a page to see what it remembers."""
    from longhold.http import server
    from longhold.http.listening import Listening
    from longhold.opening import folder_at

    def announce(url: str, token: str | None) -> None:
        lines = [f"Serving {folder} at {url}"]
        if token:
            lines += [f"Made the token {server.FIRST_TOKEN!r}, which is shown only this once. The page:"]
            lines += [f"{url}/#token={token}"]
        call.reply({"url": url, "token": token}, "\n".join(lines))
        sys.stdout.flush()

    folder = folder_at(call.folder)
    listening = Listening(host, port, certificate, key, behind_proxy, hosts or (), origins or ())
    server.serve(
        folder, partial(longhold.open, folder, runtime=runtime, timezone=timezone), listening, announce
    )


@command(PANEL)
def mcp(
    call: Invocation,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="Confine the server to this one.")
    ] = None,
    also_read: Annotated[
        list[str] | None, Option(metavar="NAME", help="Search this one too, and never write it. Repeatable.")
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Offer no tool that writes.")] = False,
    timezone: Timezone = None,
) -> None:
    """Serve the store to an MCP client, over standard input and output."""
    from longhold.access import EVERYTHING
    from longhold.mcp.server import serve

    serve(call.folder, EVERYTHING.narrowed(namespace, also_read or (), read_only), timezone)
