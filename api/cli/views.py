"""Memories and reports, laid out for people."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from longhold.cli.output import counted, styled, table
from longhold.domain.model.passages import WINDOW
from longhold.json_form import plain

if TYPE_CHECKING:
    from longhold import Conflict, Hit, Inspection, Memory, Status

_EXCERPT = 300


def hits(found: Iterable[Hit]) -> Any:
    rows = [
        (f"{hit.score:.2f}", hit.memory.created_at.date(), hit.memory.id, hit.memory.speaker, _passage(hit))
        for hit in found
    ]
    return _listing(("score", "created", "id", "speaker", "text"), rows)


def memories(found: Iterable[Memory]) -> Any:
    rows = [(each.created_at.date(), each.id, _hidden(each), each.speaker, _excerpt(each)) for each in found]
    return _listing(("created", "id", "hidden", "speaker", "text"), rows)


def versions(found: Iterable[Memory]) -> Any:
    rows, before = [], None
    for each in found:
        now = {name: value for name, value in plain(each).items() if name not in ("version", "recorded_at")}
        changed = ", ".join(name for name in now if now[name] != before[name]) if before else ""
        rows.append((each.version, _second(each.recorded_at), changed, _excerpt(each)))
        before = now
    return table(("version", "recorded (UTC)", "changed", "text"), rows)


def conflicts(found: Iterable[Conflict]) -> Any:
    rows = (
        (each.namespace, each.id, "kept" if each is conflict.current else "lost", _excerpt(each))
        for conflict in found
        for each in (conflict.current, *conflict.others)
    )
    return table(("namespace", "id", "side", "text"), rows)


def memory(one: Memory, **more: Any) -> Any:
    filled = {name: value for name, value in (plain(one) | more).items() if value not in (None, [], {})}
    rows = (
        (styled(name, "bold"), value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in filled.items()
    )
    return table(("field", "value"), rows, headless=True)


def inspection(found: Inspection) -> Any:
    copies = (f"{name}: {f'version {its}' if its else 'none'}" for name, its in found.versions.items())
    address = "partition {}, row {}".format(*found.address)
    return memory(
        found.memory, strength=round(found.strength, 3), address=address, backends=", ".join(copies)
    )


def status(folder: str, now: Status) -> Any:
    from rich.console import Group

    backends = (
        (
            name,
            styled("healthy", "green") if each.healthy else styled("down", "bold red"),
            styled(f"{each.lag:,}", "yellow" if each.lag else ""),
            "all" if each.complete else "part",
            "\n".join(filter(None, (each.url, each.error))),
        )
        for name, each in now.backends.items()
    )
    tasks = (
        (
            name,
            styled(f"failing ({each.failures:,})", "bold red") if each.failing else styled("ok", "green"),
            _second(each.last_success) if each.last_success else "never",
            f"{_second(each.last_failure)} {each.last_error}" if each.last_failure else "",
        )
        for name, each in now.tasks.items()
    )
    frozen, opened = (sum(getattr(each, name) for each in now.partitions) for name in ("frozen", "open"))
    facts = {
        "store": folder,
        "embedder": now.embedder or "none",
        "events": f"{now.events:,}" + (", converging" if now.converging else ""),
        "partitions": f"{len(now.partitions):,} ({frozen:,} frozen, {opened:,} open), "
        f"{counted(now.partitions[-1].rows, 'row')} in the active one",
        "actors": len(now.actors),
        "conflicts": styled(f"{now.conflicts:,}", "yellow" if now.conflicts else ""),
        "forgotten, not yet erased": styled(f"{now.unerased:,}", "yellow" if now.unerased else ""),
    }
    return Group(
        table(
            ("fact", "value"), ((styled(name, "bold"), fact) for name, fact in facts.items()), headless=True
        ),
        "",
        table(("backend", "health", "lag", "holds", "url"), backends),
        "",
        table(("task", "health", "last success (UTC)", "last error"), tasks),
        *(styled(f"\nNote: {warning}", "yellow") for warning in now.warnings),
    )


def _listing(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Any:
    """Leaves out a column that is None in every row."""
    kept = [at for at in range(len(header)) if any(row[at] is not None for row in rows)]
    cells = (["" if row[at] is None else row[at] for at in kept] for row in rows)
    return table([header[at] for at in kept], cells)


def _hidden(memory: Memory) -> str | None:
    if memory.superseded_by is not None:
        return "superseded"
    return "expired" if memory.expires_at and memory.expires_at <= datetime.now(UTC) else None


def _excerpt(memory: Memory) -> str:
    line = " ".join(memory.text.split())
    return line if len(line) <= _EXCERPT else line[:_EXCERPT] + "..."


def _passage(hit: Hit) -> str:
    """Dots stand for the rest of the text."""
    text, passage = hit.memory.text.strip(), hit.passage.strip()
    if len(text) == len(passage) > WINDOW:  # no part of it matched more than another
        return _excerpt(hit.memory)
    before, after = ("" if at_end else "..." for at_end in (text.startswith(passage), text.endswith(passage)))
    return before + " ".join(passage.split()) + after


def _second(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"
