"""What each reader of `import_file` costs beside plain JSON Lines, and its memory on a large export.

python benchmarks/importing.py                     # speed, with no embedder
python benchmarks/importing.py --megabytes 1000    # peak memory
"""

import argparse
import json
import random
import tempfile
import time
import uuid
import zipfile
from functools import partial
from itertools import count, islice
from pathlib import Path

import psutil
from measuring import print_table, with_peak

import longhold

TURNS = 10  # of a conversation; also the sections of a note, and the observations of an entity
BEGAN = 1_741_000_000
DATE = "2025-03-03T11:06:40.123456Z"


def texts(size):
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 8))) for _ in range(5000)]
    stock = [" ".join(chance.choices(words, k=size // 6)) for _ in range(1000)]
    return (f"{stock[number % 1000]} {number}" for number in count())


def new_id():
    return str(uuid.UUID(int=random.getrandbits(128)))


def chatgpt(group):
    """With the keys that a real message has."""
    ids, mapping = [new_id() for _ in group], {}
    for at, (id, text) in enumerate(zip(ids, group, strict=True)):
        message = {
            "id": id, "author": {"role": ("user", "assistant")[at % 2], "name": None, "metadata": {}},
            "create_time": BEGAN + at, "update_time": None,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully", "end_turn": True, "weight": 1.0, "recipient": "all",
            "metadata": {"model_slug": "model", "request_id": id, "citations": []}, "channel": None,
        }  # fmt: skip
        parent = ids[at - 1] if at else None
        mapping[id] = {"id": id, "message": message, "parent": parent, "children": ids[at + 1 : at + 2]}
    return [{"id": new_id(), "title": "A chat", "mapping": mapping, "current_node": ids[-1]}]


def claude(group):
    messages = [
        {"uuid": new_id(), "text": text, "content": [{"type": "text", "text": text, "citations": []}],
         "sender": ("human", "assistant")[at % 2], "created_at": DATE, "attachments": [], "files": []}
        for at, text in enumerate(group)
    ]  # fmt: skip
    return [{"uuid": new_id(), "name": "A chat", "created_at": DATE, "chat_messages": messages}]


def each(item):
    return lambda group: map(item, group)


def write_json(items_of, start, between, end, path, groups):
    with (path := path.with_suffix(".json")).open("w") as file:
        file.write(start)
        for number, item in enumerate(item for group in groups for item in items_of(group)):
            file.write(between * bool(number) + json.dumps(item))
        file.write(end)
    return path


def write_notes(path, groups):
    path.mkdir()
    for number, group in enumerate(groups):
        sections = "".join(f"## Part {at}\n\n{text}\n\n" for at, text in enumerate(group))
        (path / f"{number}.md").write_text(f"---\ntags: [a]\ndate: 2025-03-03\n---\n# Note\n\n{sections}")
    return path


def as_lines(items_of):
    return partial(write_json, items_of, "", "\n", "")


WRITERS = {
    "jsonl": as_lines(each(lambda text: {"text": text, "tags": ["a"], "created_at": DATE})),
    "chatgpt": partial(write_json, chatgpt, "[", ", ", "]"),
    "claude": partial(write_json, claude, "[", ", ", "]"),
    "transcript": as_lines(each(lambda text: {"role": "user", "content": text})),
    "mem0": partial(
        write_json,
        each(
            lambda text: {
                "id": new_id(),
                "memory": text,
                "user_id": "u",
                "categories": ["a"],
                "created_at": DATE,
            }
        ),
        '{"results": [',
        ", ",
        "]}",
    ),
    "mcp-memory": as_lines(
        lambda group: [{"type": "entity", "name": "N", "entityType": "t", "observations": group}]
    ),
    "mcp-memory-service": partial(
        write_json,
        each(lambda text: {"content": text, "tags": ["a"], "created_at": BEGAN}),
        '{"memories": [',
        ", ",
        "]}",
    ),
    "markdown": write_notes,
}


def groups_of(memories, size):
    stream = texts(size)
    return (list(islice(stream, TURNS)) for _ in range(memories // TURNS))


def speed(folder, formats, memories, rounds):
    """The formats take turns, and the best round counts. The host is timed until the call returns."""
    files = {name: WRITERS[name](folder / name, groups_of(memories, 300)) for name in ("jsonl", *formats)}
    best = dict.fromkeys(files, (float("inf"),) * 3)
    for _ in range(rounds):
        for name, file in files.items():
            with longhold.open(tempfile.mkdtemp(dir=folder), embedder=None) as store:
                host = psutil.Process(store.status().actors[0].pid)
                before = clocks(host)
                done = store.import_file(file)
                taken = [end - start for start, end in zip(before, clocks(host), strict=True)]
            host.kill()  # or its indexing would slow the next format down
            assert (done.stored, done.source or "jsonl") == (memories, name)
            best[name] = tuple(map(min, best[name], taken, strict=True))
    rows = [
        [
            name,
            f"{memories / own[0]:,.0f}",
            *(f"{a / b:.2f}" for a, b in zip(own, best["jsonl"], strict=True)),
        ]
        for name, own in best.items()
    ]
    print_table(
        ["Format", "memories a second", "time, to JSON Lines", "CPU time", "the caller's alone"], rows
    )


def clocks(host):
    return time.perf_counter(), time.process_time() + sum(host.cpu_times()[:2]), time.process_time()


def memory(folder, name, megabytes, dry_run):
    sample = WRITERS[name](folder / "sample", groups_of(100, 2000))
    memories = int(megabytes * 1e8 / sample.stat().st_size) + TURNS
    file = WRITERS[name](folder / "conversations", groups_of(memories, 2000))
    size = file.stat().st_size
    if name == "chatgpt":
        with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(file, file.name)
        file = folder / "export.zip"
    with longhold.open(folder / "store", embedder=None, timeout=600) as store:
        done = []
        _, added = with_peak(lambda: done.append(store.import_file(file, dry_run=dry_run)), folder)
        [peak] = (line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
        row = [name, f"{size / 1e6:,.0f}", f"{done[0].stored:,}", f"{int(peak.split()[1]) * 1024 / 1e6:,.0f}"]
        row.append(f"{added:,.0f}")
        host = psutil.Process(store.status().actors[0].pid)
    host.kill()  # its folder is about to go
    print_table(
        ["Format", "MB", "memories", "the caller's peak MB", "most private MB added, with the host's"], [row]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(WRITERS)[1:], help="for memory, the first counts")
    parser.add_argument("--memories", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--megabytes", type=int)
    parser.add_argument("--dry-run", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if options.megabytes:
            memory(Path(temporary), options.formats[0], options.megabytes, options.dry_run)
        else:
            speed(Path(temporary), options.formats, options.memories, options.rounds)
