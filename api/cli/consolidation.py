"""The command that turns episodes into facts."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from longhold.cli import options, output
from longhold.cli.app import Invocation, command
from longhold.cli.options import DEFAULT_NAMESPACE, Namespace, Where, from_json
from longhold.domain.errors import LongholdError

if TYPE_CHECKING:
    from longhold import Consolidation


@command("Memories")
def consolidate(
    call: Invocation,
    url: Annotated[str, Option("--url", metavar="URL", help="Such as http://localhost:11434/v1.")],
    model: Annotated[str, Option(metavar="NAME", help="A chat model of that server.")],
    namespace: Namespace = DEFAULT_NAMESPACE,
    instructions: Annotated[
        str | None, Option(metavar="TEXT", help="Your own, for the model; - reads standard input.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Ask the model, and change nothing.")] = False,
    where: Where = None,
    limit: Annotated[int | None, Option(metavar="N", help="At most this many episodes.")] = None,
    batch_size: Annotated[int, Option(metavar="N", help="The most episodes in one prompt.")] = 20,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0.001, help="For one reply.")] = 300,
    timezone: options.Timezone = None,
) -> None:
    """Turn new episodes into facts, with a model at an OpenAI-compatible URL. It is sent their text."""
    from longhold.adapters.models.chat import ChatModel

    llm = ChatModel(url, model, timeout)
    report = call.store.consolidate(
        llm,
        namespace=namespace,
        instructions=None if instructions is None else options.text_of(instructions, "--instructions"),
        dry_run=dry_run,
        where=from_json(where, "--where"),
        limit=limit,
        batch_size=batch_size,
        timezone=timezone,
    )
    if not call.json and (report.added or report.reinforced):
        output.show(_changes(report))
    episodes = output.counted(report.episodes, "episode")
    summary = f"A dry run of {episodes}: nothing was changed." if dry_run else f"Consolidated {episodes}."
    call.reply(report, summary)
    if failures := report.failures:
        left = output.counted(sum(len(each.episodes) for each in failures), "episode")
        reasons = "; ".join(list(dict.fromkeys(each.reason for each in failures))[:3])
        raise LongholdError(f"{left} left for the next run: {reasons} (--json shows the replies)")


def _changes(report: Consolidation) -> Any:
    changes = ("added", "superseded", "reinforced")
    rows = ((change, fact.id, fact.text) for change in changes for fact in getattr(report, change))
    return output.table(("fact", "id", "text"), rows)
