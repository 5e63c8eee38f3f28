"""The page in Chromium, on a small store and a large one: its first screen, a search and its other views.

make bench ARGS="page.py --rows 1000 1000000"
"""

import argparse
import json
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import corpus
import numpy as np
from engines import vector_table
from measuring import print_table
from playwright.sync_api import sync_playwright

import longhold

LONGHOLD = Path(sys.executable).with_name("longhold")
WARM_UP = 2
# The browser's own clock gives the time of the first frame that has the awaited element.
WATCH = """
window.shown = (selector) => new Promise((resolve) => {
  new MutationObserver((_, observer) => {
    if (!document.querySelector(selector)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }).observe(document, { childList: true, subtree: true });
});
window.firstScreen = shown(".card");
"""
STEP = """async ([address, selector]) => {
  const [began, ended] = [performance.now(), shown(selector)];
  location.hash = address;
  return await ended - began;
}"""


def fill(folder, rows):
    if not folder.exists():
        data = corpus.load(rows)
        with longhold.open(folder) as store:
            store.remember_many(vector_table(data.texts, data.vectors))
            store.sync()
            store.shutdown()


@contextmanager
def served(folder):
    """The link that signs in to a server of this store."""
    making = [LONGHOLD, "token", "create", f"page-{secrets.token_hex(4)}", "--store", folder]
    token = subprocess.run(making, check=True, capture_output=True, text=True).stdout.strip()
    command = [LONGHOLD, "serve", "--store", folder, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield json.loads(server.stdout.readline())["url"] + f"/#token={token}"
        finally:
            server.terminate()
    with longhold.open(folder) as store:  # or its host would linger while the folder is removed
        store.shutdown()


def visit(tab, link, query):
    """Milliseconds for each step of one visit."""
    tab.goto("about:blank")
    tab.goto(link)
    times = {"first screen, with the latest memories": tab.evaluate("firstScreen")}
    steps = {
        "a search": (f"#/search?q={query}", ".reasons"),
        "a memory": ("#/memory?id=7", ".versions"),
        "the timeline": ("#/timeline", ".run"),
    }
    return times | {name: tab.evaluate(STEP, step) for name, step in steps.items()}


def measure(folders, queries):
    with ExitStack() as stack:
        links = [stack.enter_context(served(folder)) for folder in folders]
        chromium = stack.enter_context(sync_playwright()).chromium
        tab = chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.add_init_script(WATCH)
        return [[visit(tab, link, query) for link in links] for query in queries][WARM_UP:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[1000, 1_000_000])
    parser.add_argument("--visits", type=int, default=25)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the stores for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folders = [(options.keep or Path(temporary)) / str(rows) for rows in options.rows]
        for folder, rows in zip(folders, options.rows, strict=True):
            fill(folder, rows)
        texts = corpus.load(corpus.BLOCK).query_texts[: WARM_UP + options.visits]
        rounds = measure(folders, [quote(text) for text in texts])
    medians = {
        step: np.median([[each[step] for each in pair] for pair in rounds], 0) for step in rounds[0][0]
    }
    print_table(
        ["median, ms", *(f"{rows:,}" for rows in options.rows), "ratio"],
        [(step, f"{few:.0f}", f"{many:.0f}", f"{many / few:.2f}") for step, (few, many) in medians.items()],
    )


if __name__ == "__main__":
    main()
