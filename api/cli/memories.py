"""The commands that write and read memories."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from longhold.cli import options, output, views
from longhold.cli.app import Invocation, command
from longhold.cli.ids import full_id, missing, why_hidden
from longhold.cli.options import DEFAULT_NAMESPACE, Id, Namespace, Namespaces, Where, from_json

_PANEL = "Memories"
_TABLE_ROWS = 50


@command(_PANEL)
def remember(
    call: Invocation,
    text: Annotated[str | None, Argument(metavar="TEXT", help="Default: standard input.")] = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    id: Annotated[
        str | None, Option("--id", metavar="ID", help="It replaces any memory with this id.")
    ] = None,
    supersedes: Annotated[
        list[str] | None, Option(metavar="ID", help="A memory that this one retires. Repeat it for several.")
    ] = None,
    sources: Annotated[
        list[str] | None,
        Option("--source", metavar="ID", help="One that it was made from, and is forgotten with."),
    ] = None,
    tier: options.Tier = None,
    kind: options.Kind = None,
    importance: options.Importance = None,
    tags: options.Tags = None,
    metadata: options.Metadata = None,
    session: options.Session = None,
    speaker: options.Speaker = None,
    created_at: options.Time = None,
    expires_at: options.Time = None,
    vector: options.Vector = None,
) -> None:
    """Store a memory, and print its id."""
    fields = _fields(tier, kind, importance, tags, metadata, session, speaker, created_at, expires_at, vector)
    text = options.text_of(text, "TEXT")
    store = call.open()
    for name, typed in (("supersedes", supersedes), ("sources", sources)):
        fields[name] = [full_id(store, each, namespace) for each in typed or ()]
    memory = store.remember(text, namespace=namespace, id=id, **fields)
    call.reply(memory, memory.id)


@command(_PANEL, alias="search")
def recall(
    call: Invocation,
    query: Annotated[str | None, Argument(metavar="QUERY", help="Default: standard input.")] = None,
    namespaces: Namespaces = None,
    k: Annotated[int, Option("-k", "--limit", metavar="N", help="How many.")] = 10,
    where: Where = None,
    tags: options.Tagged = None,
    as_of: Annotated[str | None, Option(metavar="TIME", help="Search the store as it was then.")] = None,
    min_similarity: Annotated[float | None, Option(metavar="NUMBER", help="The least cosine.")] = None,
    vector: Annotated[str | None, Option(metavar="JSON", help="Search by this vector.")] = None,
    timezone: options.Timezone = None,
) -> None:
    """Find the memories that best answer a question."""
    query = None if query is None and vector else options.text_of(query, "QUERY")
    asked = {"where": options.filter_of(where, tags), "vector": from_json(vector, "--vector")}
    hits = call.store.recall(
        query,
        namespace=namespaces or DEFAULT_NAMESPACE,
        k=k,
        as_of=as_of,
        min_similarity=min_similarity,
        timezone=timezone,
        **asked,
    )
    _list(call, hits, views.hits)


@command(_PANEL, only_reads=True)
def get(call: Invocation, id: Id, namespace: Namespace = DEFAULT_NAMESPACE) -> None:
    """Show one memory in full."""
    id = full_id(call.store, id, namespace)
    if not (memory := call.store.get(id, namespace=namespace)):
        raise why_hidden(call.store, id, namespace)
    call.reply(memory, views.memory(memory))


@command(_PANEL)
def browse(
    call: Invocation,
    namespaces: Namespaces = None,
    where: Where = None,
    tags: options.Tagged = None,
    limit: Annotated[int | None, Option(metavar="N", help=f"Default: {_TABLE_ROWS}, or all as JSON.")] = None,
    newest_first: Annotated[bool, Option("--newest-first", help="Start with the latest.")] = False,
    include_hidden: options.IncludeHidden = False,
) -> None:
    """List memories by their time of creation."""
    scope = {"where": options.filter_of(where, tags), "namespace": namespaces or DEFAULT_NAMESPACE}
    scope["include_hidden"] = include_hidden
    is_cut = limit is None and not call.json
    found = call.store.browse(**scope, limit=_TABLE_ROWS if is_cut else limit, newest_first=newest_first)
    _list(call, found, views.memories)
    if is_cut and (total := call.store.count(**scope)) > _TABLE_ROWS:
        output.note(f"These are {_TABLE_ROWS} of {total:,}: --limit shows more.")


@command(_PANEL)
def count(
    call: Invocation,
    namespaces: Namespaces = None,
    where: Where = None,
    tags: options.Tagged = None,
    include_hidden: options.IncludeHidden = False,
) -> None:
    """Count memories."""
    filter = options.filter_of(where, tags)
    number = call.store.count(
        filter, namespace=namespaces or DEFAULT_NAMESPACE, include_hidden=include_hidden
    )
    call.reply({"count": number}, str(number))


@command(_PANEL)
def namespaces(call: Invocation) -> None:
    """List the namespaces that hold a memory, and how many each has."""
    for name in call.store.namespaces():
        shown = call.store.count(namespace=name)
        hidden = max(call.store.count(namespace=name, include_hidden=True) - shown, 0)
        line = name.replace("\n", "\\n").replace("\t", "\\t") + f"\t{shown}"
        line += f"\tand {hidden} hidden" if hidden else ""
        call.reply({"namespace": name, "count": shown, "hidden": hidden}, line)


@command(_PANEL)
def update(
    call: Invocation,
    id: Id,
    text: Annotated[str | None, Option(metavar="WORDS", help="New text; - reads standard input.")] = None,
    namespace: Namespace = DEFAULT_NAMESPACE,
    if_version: Annotated[int | None, Option(metavar="N", help="Fail if it has changed since.")] = None,
    clear: Annotated[
        list[str] | None, Option(metavar="FIELD", help="tags, session, speaker or expires-at.")
    ] = None,
    tier: options.Tier = None,
    kind: options.Kind = None,
    importance: options.Importance = None,
    tags: options.Tags = None,
    metadata: options.Metadata = None,
    session: options.Session = None,
    speaker: options.Speaker = None,
    created_at: options.Time = None,
    expires_at: options.Time = None,
    vector: options.Vector = None,
) -> None:
    """Change some fields of a memory. Metadata merges by key."""
    fields = _fields(tier, kind, importance, tags, metadata, session, speaker, created_at, expires_at, vector)
    if text is not None:
        fields["text"] = options.text_of(text, "--text")
    for name in (each.replace("-", "_") for each in clear or ()):
        if name not in ("tags", "session", "speaker", "expires_at") or name in fields:
            raise BadParameter(
                "name tags, session, speaker or expires-at, and do not also set it", param_hint="--clear"
            )
        fields[name] = [] if name == "tags" else None
    if not fields:
        raise BadParameter("give a field to change, such as --text")
    id = full_id(call.store, id, namespace)
    memory = call.store.update(id, namespace=namespace, if_version=if_version, **fields)
    call.reply(memory, views.memory(memory))


@command(_PANEL)
def reinforce(call: Invocation, id: Id, namespace: Namespace = DEFAULT_NAMESPACE) -> None:
    """Make a memory stronger, and slower to fade."""
    memory = call.store.reinforce(full_id(call.store, id, namespace), namespace=namespace)
    call.reply(memory, f"Reinforced {output.counted(memory.reinforcements, 'time')} so far.")


@command(_PANEL)
def forget(
    call: Invocation,
    ids: Annotated[list[str] | None, Argument(metavar="ID...", help="The memories' ids.")] = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="Whose memories.")
    ] = None,
    all: Annotated[bool, Option("--all", help="All of --namespace that match --where and --tag.")] = False,
    where: Where = None,
    tags: options.Tagged = None,
) -> None:
    """Forget memories for good, with their history and all that was made from them."""
    absent: list[str] = []
    if all and namespace is not None and not ids:
        filter = options.filter_of(where, tags)
        forgotten = call.store.forget_all(namespace=namespace, where=filter)
    elif ids and not all and where is None and not tags:
        namespace = DEFAULT_NAMESPACE if namespace is None else namespace
        ids = list(dict.fromkeys(full_id(call.store, id, namespace) for id in ids))
        absent = [id for id in ids if not call.store.history(id, namespace=namespace)]
        forgotten = call.store.forget_all(namespace=namespace, where={"id": {"$in": ids}})
    else:
        raise BadParameter("give either ids, or --all with --namespace and perhaps --where or --tag")
    call.reply({"forgotten": forgotten}, f"Forgot {output.counted(forgotten, 'memory', 'memories')}.")
    if absent:
        raise missing(call.store, absent, namespace)


@command(_PANEL, only_reads=True)
def history(call: Invocation, id: Id, namespace: Namespace = DEFAULT_NAMESPACE) -> None:
    """List a memory's versions, oldest first."""
    if not (versions := call.store.history(full_id(call.store, id, namespace), namespace=namespace)):
        raise missing(call.store, [id], namespace)
    _list(call, versions, views.versions)


@command(_PANEL, only_reads=True)
def inspect(call: Invocation, id: Id, namespace: Namespace = DEFAULT_NAMESPACE) -> None:
    """Show where a memory is kept, and how strong it is."""
    found = call.store.inspect(full_id(call.store, id, namespace), namespace=namespace)
    call.reply(found, views.inspection(found))


def _fields(*values: Any) -> dict[str, Any]:
    names = (
        "tier", "kind", "importance", "tags", "metadata", "session", "speaker", "created_at", "expires_at",
        "vector",
    )  # fmt: skip
    fields = dict(zip(names, values, strict=True))
    fields.update(
        metadata=options.metadata_of(fields["metadata"]), vector=from_json(fields["vector"], "--vector")
    )
    return {name: value for name, value in fields.items() if value is not None}


def _list(call: Invocation, found: Iterable[Any], view: Callable[[Any], Any]) -> None:
    if call.json:
        for each in found:
            output.print_json(each)
    elif found := list(found):
        output.show(view(found))
    else:
        output.note("No memory matches. `longhold namespaces` lists where there are some.")
