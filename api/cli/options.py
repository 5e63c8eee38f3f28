"""The arguments that several commands take, and how their text is read."""

import json
import sys
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

DEFAULT_NAMESPACE = "default"
_FIELDS = "Fields"


def _field(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=_FIELDS)


Id = Annotated[str, Argument(metavar="ID", help="The memory's id, or the start of a generated one.")]
Namespace = Annotated[str, Option("--namespace", "-n", metavar="NAME", help="Whose memories.")]
Namespaces = Annotated[
    list[str] | None,
    Option("--namespace", "-n", metavar="NAME", help="Whose memories. Repeat it for several."),
]
Where = Annotated[
    str | None, Option(metavar="JSON", help='A filter, such as \'{"metadata.topic": "food"}\'.')
]
Tagged = Annotated[
    list[str] | None,
    Option("--tag", metavar="TAG", help="Only those with this tag. Repeat it to need several."),
]
IncludeHidden = Annotated[bool, Option("--include-hidden", help="Expired and superseded memories too.")]
Timezone = Annotated[
    str | None, Option(metavar="NAME", help="For days in a query, such as Europe/Oslo. Default: the local.")
]
Tier = Annotated[
    str | None, _field(metavar="NAME", help="identity_core, active_context, long_term or archive.")
]
Kind = Annotated[str | None, _field(metavar="NAME", help="episodic, semantic or procedural.")]
Importance = Annotated[float | None, _field(metavar="NUMBER", help="From 0 to 1.")]
Tags = Annotated[list[str] | None, _field("--tag", metavar="TAG", help="Repeat it for several.")]
Metadata = Annotated[
    list[str] | None,
    _field("--metadata", "-m", metavar="ITEM", help="KEY=TEXT, or a JSON object. Repeat it for several."),
]
Session = Annotated[str | None, _field(metavar="NAME", help="The conversation or episode.")]
Speaker = Annotated[str | None, _field(metavar="NAME", help="Who said it.")]
Time = Annotated[str | None, _field(metavar="TIME", help="ISO 8601, in UTC if it has no offset.")]
Vector = Annotated[str | None, _field(metavar="JSON", help="A list of numbers, in place of the text's own.")]


def from_json(text: str | None, option: str) -> Any:
    if text is None:
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadParameter(f"it is not JSON ({error}). Put it in single quotes", param_hint=option) from None
    if value is None:  # as a filter, it would match everything
        raise BadParameter("it must not be null", param_hint=option)
    return value


def filter_of(where: str | None, tags: list[str] | None) -> Any:
    """One filter for `--where` and every `--tag`."""
    filter = from_json(where, "--where")
    conditions = [{"tags": {"$contains": tag}} for tag in tags or ()]
    return {"$and": conditions if filter is None else [*conditions, filter]} if conditions else filter


def pair(text: str, option: str, form: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise BadParameter(f"write it as {form}", param_hint=option)
    return name, value


def metadata_of(items: list[str] | None) -> dict[str, Any] | None:
    metadata: dict[str, Any] = {}
    for item in items or ():
        is_json = item.lstrip().startswith("{")
        metadata.update(from_json(item, "--metadata") if is_json else [pair(item, "--metadata", "KEY=TEXT")])
    return metadata if items else None


def text_of(argument: str | None, name: str) -> str:
    """The argument, or standard input if that is `-` or is left out."""
    if argument not in (None, "-"):
        return str(argument)
    if argument is None and sys.stdin.isatty():
        raise BadParameter("give it as an argument or on standard input", param_hint=name)
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError:
        raise BadParameter("standard input is not UTF-8 text", param_hint=name) from None
