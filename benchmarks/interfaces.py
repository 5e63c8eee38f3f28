"""What the command line, the MCP server, and export and import cost.

make bench ARGS="interfaces.py --rows 100000"
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import corpus
import numpy as np
from mcp import Client, StdioServerParameters
from measuring import print_table, timed

import longhold

LONGHOLD = str(Path(sys.executable).with_name("longhold"))
RUNS, QUERIES, WARM_UP, K = 9, 400, 20, 5
# The least that any program must do to search a store.
EMBED = """
import sys
from longhold.adapters.models import OnnxModel
OnnxModel().embed([sys.argv[1]])
"""


def programs(*commands):
    """Each one's median seconds. They take turns, so that they meet the same noise."""
    rounds = [
        [timed(subprocess.run, command, check=True, stdout=subprocess.DEVNULL) for command in commands]
        for _ in range(RUNS)
    ]
    return np.median(rounds, axis=0)


def command_line(store, query):
    helping, recalling, least = programs(
        [LONGHOLD, "--help"],
        [LONGHOLD, "recall", query, "--store", store.path],
        [sys.executable, "-c", EMBED, query],
    )
    print_table(
        ["Program", "seconds"],
        [
            ["`longhold --help`", f"{helping:.2f}"],
            ["a script that only embeds one query", f"{least:.2f}"],
            ["`longhold recall`", f"{recalling:.2f} ({recalling / least:.2f} times the script)"],
        ],
    )


async def over_mcp(store, queries):
    """The SDK's client over stdio, so its own work counts too."""
    arguments = ["mcp", "--store", str(store.path)]
    seconds = []
    async with Client(
        StdioServerParameters(command=LONGHOLD, args=arguments, env=dict(os.environ))
    ) as client:
        for query in queries[:WARM_UP] + queries:
            began = time.perf_counter()
            hits = store.recall(query, k=K)
            between = time.perf_counter()
            reply = await client.call_tool("recall", {"query": query, "k": K})
            seconds.append((between - began, time.perf_counter() - between))
            if {each["id"] for each in reply.structured_content["memories"]} != {h.memory.id for h in hits}:
                raise SystemExit(f"the server and the library disagree on {query!r}")
    library, served = 1e3 * np.median(seconds[WARM_UP:], axis=0)
    print_table(
        [f"Recall of {K} by text", "median ms"],
        [["library", f"{library:.2f}"], ["MCP", f"{served:.2f} (adds {served - library:.2f})"]],
    )


def there_and_back(store, folder, format, changed):
    file = folder / f"all.{format}"
    exporting = timed(store.export_file, file)
    with longhold.open(folder / format) as copy:
        importing = timed(copy.import_file, file)
        equal = sum(ours == theirs for ours, theirs in zip(store.browse(), copy.browse(), strict=True))
        if equal != store.count() or any(store.history(id) != copy.history(id) for id in changed):
            raise SystemExit(f"the memories differ after a trip through {format}")
        copy.shutdown()
    return [format, f"{exporting:.1f}", f"{importing:.1f}", f"{file.stat().st_size / 1e6:,.0f}", f"{equal:,}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--only", choices=["cli", "mcp", "export"])
    options = parser.parse_args()
    data = corpus.load(options.rows)
    with tempfile.TemporaryDirectory() as temporary, longhold.open(Path(temporary, "store")) as store:
        ids = store.remember_many(
            {"text": text, "vector": vector, "metadata": {"row": row}}
            for row, (text, vector) in enumerate(zip(data.texts, data.vectors, strict=True))
        )
        changed = ids[:: max(len(ids) // 100, 1)]
        for id in changed:
            store.update(id, tags=["edited"])
            store.reinforce(id)
        store.sync()
        print(f"{len(ids):,} memories, of which {len(changed)} have three versions\n")
        if options.only in (None, "cli"):
            command_line(store, data.query_texts[0])
        if options.only in (None, "mcp"):
            asyncio.run(over_mcp(store, data.query_texts[:QUERIES]))
        if options.only in (None, "export"):
            rows = [there_and_back(store, Path(temporary), each, changed) for each in ("parquet", "jsonl")]
            print_table(["Format", "export s", "import s", "MB", "memories found equal"], rows)
        store.shutdown()


if __name__ == "__main__":
    main()
