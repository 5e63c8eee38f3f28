"""The commands for the tokens of `longhold serve`. They work whether or not it runs."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import longhold
from longhold.cli import output
from longhold.cli.app import Invocation, app, command
from longhold.cli.serving import PANEL

if TYPE_CHECKING:
    from longhold.http.tokens import Token, Tokens

_group = Typer(help="Make, list and revoke the tokens of serve.")
app.add_typer(_group, name="token", rich_help_panel=PANEL)
Name = Annotated[str, Argument(metavar="NAME", help="What the token is listed and revoked by.")]


@command("Commands", group=_group)
def create(
    call: Invocation,
    name: Name,
    namespaces: Annotated[
        list[str] | None,
        Option("--namespace", "-n", metavar="NAME", help="Limit it to this one. Repeat it for several."),
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Limit it to reading.")] = False,
    admin: Annotated[bool, Option("--admin", help="Let it make and revoke tokens over HTTP.")] = False,
    expires_at: Annotated[
        str | None,
        Option(metavar="TIME", help="When it stops working: ISO 8601, in UTC if it has no offset."),
    ] = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    secret, token = _tokens(call).create(
        name, namespaces=namespaces or None, read_only=read_only, admin=admin, expires_at=expires_at
    )
    call.reply({"token": secret, **token.describe()}, secret)


@command("Commands", "list", group=_group)
def list_tokens(call: Invocation) -> None:
    """List the tokens' names and rights."""
    tokens = _tokens(call).listed()
    if call.json:
        for token in tokens:
            output.print_json(token.describe())
    else:
        header = ("Name", "May", "Expires", "Namespaces")
        output.show(output.table(header, map(_row, tokens)) if tokens else "No tokens.")


@command("Commands", group=_group)
def revoke(call: Invocation, name: Name) -> None:
    """End a token, at once."""
    if not _tokens(call).revoke(name):
        raise longhold.NotFound(f"there is no token named {name!r} in {call.folder}")
    call.reply({"revoked": True}, f"Revoked {name}.")


def _tokens(call: Invocation) -> Tokens:
    from longhold.http.tokens import Tokens
    from longhold.opening import folder_at

    return Tokens(folder_at(call.folder))


def _row(token: Token) -> tuple[str, ...]:
    rights = "administer" if token.admin else "read" if token.read_only else "read, write"
    expiry = token.describe()["expires_at"]
    names = ", ".join(token.namespaces) if token.namespaces else "(all)"
    return token.name, rights, f"{expiry:%Y-%m-%d %H:%M} UTC" if expiry else "never", names
