"""The commands of the memory loop: messages in, context out."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from longhold.cli import options, output, views
from longhold.cli.app import Invocation, command
from longhold.cli.options import DEFAULT_NAMESPACE, Namespace, Namespaces, Tagged, Where, filter_of

_PANEL = "Memories"
_MESSAGES = "A JSON list of messages, or one a line. Default: standard input."


@command(_PANEL, "remember-messages")
def remember_messages(
    call: Invocation,
    session: Annotated[str, Option(metavar="NAME", help="The conversation.")],
    file: Annotated[str | None, Argument(metavar="FILE", help=_MESSAGES)] = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    include: Annotated[
        list[str] | None,
        Option(metavar="WHAT", help="Also keep system, tools or media. Repeat it for several."),
    ] = None,
    tier: options.Tier = None,
    kind: options.Kind = None,
    importance: options.Importance = None,
    tags: options.Tags = None,
    metadata: options.Metadata = None,
    created_at: options.Time = None,
    expires_at: options.Time = None,
) -> None:
    """Store the new messages of a conversation, and print their ids."""
    fields: dict[str, Any] = {"tier": tier, "kind": kind, "importance": importance, "tags": tags or None}
    fields |= {"metadata": options.metadata_of(metadata), "created_at": created_at, "expires_at": expires_at}
    messages = _messages_in(file, "FILE")
    store = call.open()
    for id in store.remember_messages(
        messages, session=session, namespace=namespace, include=include or (), **fields
    ):
        call.reply({"id": id}, id)


@command(_PANEL)
def context(
    call: Invocation,
    query: Annotated[
        str | None,
        Argument(metavar="QUERY", help="Leave it out at a session's start; - reads standard input."),
    ] = None,
    namespaces: Namespaces = None,
    messages: Annotated[
        str | None, Option(metavar="FILE", help="The last few messages as JSON, in place of QUERY.")
    ] = None,
    max_tokens: Annotated[int, Option(metavar="N", help="The budget. A token is 4 bytes.")] = 2000,
    where: Where = None,
    tags: Tagged = None,
    exclude_session: Annotated[str | None, Option(metavar="NAME", help="One that the prompt has.")] = None,
    timezone: options.Timezone = None,
) -> None:
    """Print a block of memories for a prompt, or nothing if none is relevant."""
    asked: Any = None if query is None else options.text_of(query, "QUERY")
    if messages is not None:
        if query is not None:
            raise BadParameter("give it or a QUERY, not both", param_hint="--messages")
        asked = _messages_in(messages, "--messages")
    found = call.store.context(
        asked,
        namespace=namespaces or DEFAULT_NAMESPACE,
        max_tokens=max_tokens,
        where=filter_of(where, tags),
        exclude_session=exclude_session,
        timezone=timezone,
    )
    if found or call.json:
        call.reply(found, found.text)


@command(_PANEL)
def similar(
    call: Invocation,
    text: Annotated[str | None, Argument(metavar="TEXT", help="Default: standard input.")] = None,
    namespaces: Namespaces = None,
    k: Annotated[int, Option("-k", "--limit", metavar="N", help="At most this many.")] = 5,
    where: Where = None,
    tags: Tagged = None,
) -> None:
    """Find the memories that a text repeats or may replace."""
    text, filter = options.text_of(text, "TEXT"), filter_of(where, tags)
    hits = call.store.similar(text, namespace=namespaces or DEFAULT_NAMESPACE, k=k, where=filter)
    if call.json:
        for hit in hits:
            output.print_json(hit)
    elif hits:
        output.show(views.hits(hits))
    else:
        print("No memory is similar.", file=sys.stderr)


def _messages_in(file: str | None, name: str) -> Any:
    """A list, a request that has one under "messages", or JSON Lines."""
    try:
        text = options.text_of(file, name) if file in (None, "-") else Path(str(file)).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise BadParameter(f"it cannot be read as UTF-8 text: {error}", param_hint=name) from None
    try:
        try:
            value = json.loads(text)
        except ValueError:
            if text.lstrip().startswith("["):
                raise
            value = [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise BadParameter(f"it is neither JSON nor JSON Lines: {error}", param_hint=name) from None
    return value.get("messages", [value]) if isinstance(value, dict) else value
