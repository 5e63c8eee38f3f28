"""Remembers a few sentences and recalls them, kills a backend on the way, and watches it heal.

It runs twice: in one host process, which is the default, and then as Ray actors.
"""

import os
import signal
import tempfile
from pathlib import Path

import longhold
from longhold.actors.launcher import start_local

FACTS = [
    "Dana is allergic to peanuts.",
    "Dana's daughter starts school in September.",
    "The deploy script fails with ERR_4021 when the cache is cold.",
    "Dana prefers a window seat on long flights.",
]


def ask(store: longhold.Store, question: str) -> None:
    [hit] = store.recall(question, k=1)
    print(f"  {question:44} {hit.memory.text} ({hit.score:.2f})")


def show_backends(store: longhold.Store) -> None:
    for name, backend in store.status().backends.items():
        print(f"  {name:5} {'healthy' if backend.healthy else 'down':8} lag {backend.lag}")


def main(folder: Path) -> None:
    with longhold.open(folder) as store:
        print("Remembering.")
        store.remember_many([{"text": fact} for fact in FACTS])
        ask(store, "Which food must she avoid?")
        ask(store, "Where does she like to sit in a plane?")
        ask(store, "ERR_4021")
        actors = store.status().actors
        print(f"  actors: {len(actors)}, their processes: {len({each.pid for each in actors})}")

        print("Killing the process of the SQLite backend, and deleting its file.")
        [backend] = [each for each in actors if (each.role, each.name) == ("backend", "db")]
        os.kill(backend.pid, signal.SIGKILL)
        for file in folder.glob("memories.db*"):
            file.unlink()
        store.remember("Dana moved to Lisbon in May.")
        ask(store, "Which city does she live in?")
        show_backends(store)

        print("Waiting for it to heal.")
        store.sync()
        show_backends(store)
        print(f"  {store.count()} memories; every copy verified: {store.verify().ok}")
        store.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print("A plain program: the store runs in one host process.\n")
        main(Path(folder, "plain"))

        print("\nThe same code after ray.init: each actor is a Ray actor.\n")
        start_local()  # a ray.init that stays on loopback
        main(Path(folder, "ray"))
