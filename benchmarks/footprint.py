"""What a store with one memory costs, beside Chroma: processes, memory, idle CPU and the first answer.

Each figure is of a new program, together with the processes that serve it. Both engines run the same model.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil
from chromas_model import lay_out_model
from measuring import print_table

from longhold.actors.runtime.hold import holder

MEMORY, QUESTION = "Dana drinks green tea", "What does Dana drink?"
BUSY_RECALLS = 500  # enough for Longhold to load its machine code
SETTLING_SECONDS = 5

# After its engine's lines, a program takes orders: a number of recalls, or an empty line to end.
PROGRAM = """
import sys
folder, model, is_new = sys.argv[1:]
{engine}
if is_new: remember({memory!r})
print(recall({question!r}), flush=True)
while count := input():
    print([recall({question!r}) for _ in range(int(count))][-1], flush=True)
close()
"""
ENGINES = {
    "Longhold": """
import longhold
store = longhold.open(folder)
remember, close = store.remember, store.shutdown
recall = lambda question: store.recall(question)[0].memory.text
""",
    "Chroma": """
import chromadb
from chromas_model import embedding_function
client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
collection = client.get_or_create_collection("memories", embedding_function=embedding_function(model))
remember, close = lambda text: collection.add("1", documents=text), lambda: None
recall = lambda question: collection.query(query_texts=question)["documents"][0][0]
""",
}


class Program:
    """A new process that has just given its first answer."""

    def __init__(self, engine, root, is_new):
        self._folder, self._mark = root / engine, str(root / "cache")
        code = PROGRAM.format(engine=ENGINES[engine], memory=MEMORY, question=QUESTION)
        command = [sys.executable, "-c", code, self._folder, root, "new" if is_new else ""]
        own = {"NUMBA_CACHE_DIR": self._mark, "ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
        own["PYTHONPATH"] = str(Path(__file__).parent)
        began = time.perf_counter()
        self._process = subprocess.Popen(
            command, env=os.environ | own, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self._await_answer()
        self.seconds = time.perf_counter() - began
        pids = [self._process.pid, *([holder(self._folder).pid] if engine == "Longhold" else [])]
        self.cpu_seconds = cpu_seconds(map(psutil.Process, pids))

    def processes(self):
        """Found by their environment, since a host and a compiler are no one's children."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("NUMBA_CACHE_DIR") == self._mark:
                    found.append(process)
        return found

    def recall(self, count):
        print(count, file=self._process.stdin)
        self._await_answer()

    def await_compiler(self):
        time.sleep(1)  # for it to start
        while any("longhold-compiler" in command_of(each) for each in self.processes()):
            time.sleep(0.2)

    def at_rest(self, seconds):
        """Its processes, their PSS in MB, and the percentage of a core that they use."""
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(processes := self.processes())
        time.sleep(seconds)
        percent = 100 * (cpu_seconds(processes) - before) / seconds
        return len(processes), sum(each.memory_full_info().pss for each in processes) / 1e6, percent

    def end(self):
        self._process.communicate("\n")
        while holder(self._folder):
            time.sleep(0.05)

    def _await_answer(self):
        if (answer := self._process.stdout.readline().strip()) != MEMORY:
            raise RuntimeError(f"the program answered {answer!r}")


@contextmanager
def running(engine, root, is_new=False):
    program = Program(engine, root, is_new)
    try:
        yield program
    finally:
        program.end()


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def command_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


def measure(root, rounds, idle_seconds):
    """Each engine's figures, by what they are."""
    figures = {engine: {} for engine in ENGINES}
    for engine, own in figures.items():
        with running(engine, root, is_new=True) as program:
            own["first write and answer, nothing compiled (s)"] = program.seconds
            own["processes meanwhile"] = len(program.processes())
            program.await_compiler()
    starts = {engine: [] for engine in ENGINES}
    for engine in list(ENGINES) * rounds:
        with running(engine, root) as program:
            starts[engine].append(program)
    for engine, own in figures.items():
        own["first answer (s)"] = median(each.seconds for each in starts[engine])
        own["CPU time until then (s)"] = median(each.cpu_seconds for each in starts[engine])
        with running(engine, root) as program:
            for state in ("after one recall", f"after {BUSY_RECALLS} recalls"):
                names = f"processes {state}", f"PSS {state} (MB)", f"idle CPU {state} (% of a core)"
                own |= zip(names, program.at_rest(idle_seconds), strict=True)
                program.recall(BUSY_RECALLS)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="new programs for each engine, in turns")
    parser.add_argument("--idle-seconds", type=float, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lay_out_model(root := Path(folder))
        ours, theirs = measure(root, options.rounds, options.idle_seconds).values()
    rows = [(name, f"{ours[name]:.3g}", f"{theirs[name]:.3g}") for name in ours]
    print_table(["", *ENGINES], rows)
    print(
        f"The first answer takes {ours['first answer (s)'] / theirs['first answer (s)']:.2f} times Chroma's."
    )


if __name__ == "__main__":
    main()
