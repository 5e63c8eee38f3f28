"""On short facts: whether `context` has the right one or stays empty, and whether `similar` sees a change.

make bench ARGS="short_facts"
"""

import argparse
import re
import tempfile
from statistics import fmean

import conversations
from measuring import print_table

import longhold
from longhold.adapters.models import DEFAULT_MODEL

# The files of facts, of off-topic questions and of changes. Never tune to the fresh ones.
SETS = {
    "tuned": (["facts.txt", "short_facts.txt"], "off_topic.txt", "replaced.txt"),
    "fresh": (["fresh_short_facts.txt"], "fresh_off_topic.txt", "fresh_replaced.txt"),
}


def of_context(store, facts_files, off_topic_file):
    """Every off-topic question is put to every collection."""
    right, sizes, empty = [], [], []
    off_topic = (conversations.DATA / off_topic_file).read_text("utf-8").splitlines()
    for at, notes in enumerate(each for file in facts_files for each in conversations.facts(file)[::2]):
        namespace = f"{off_topic_file}/{at}"
        store.remember_many([turn._asdict() for turn in notes.turns], namespace=namespace)
        for question in notes.questions:
            ids = {memory.id for memory in store.context(question.text, namespace=namespace).memories}
            right.append(question.evidence <= ids)
            sizes.append(len(ids))
        empty += [not store.context(question, namespace=namespace) for question in off_topic]
    return {"right fact in the block": right, "facts in a block": sizes, "empty when off-topic": empty}


def of_similar(store, file):
    """A line is `old | new`, with no old one if the new fact is unrelated to all of its collection."""
    named, empty = [], []
    text = (conversations.DATA / file).read_text("utf-8")
    for name, lines in re.findall(r"^# (.+)\n((?:[^#].*\n?)+)", text, re.MULTILINE):
        pairs = [[side.strip() for side in line.split("|")] for line in lines.splitlines()]
        store.remember_many([{"text": old} for old, _ in pairs if old], namespace=f"{file}/{name}")
        for old, new in (pair for pair in pairs if pair[1]):
            found = [hit.memory.text for hit in store.similar(new, namespace=f"{file}/{name}")]
            (named if old else empty).append(old in found if old else not found)
    return {"old fact named": named, "empty when unrelated": empty}


def measure(store, name):
    facts, off_topic, replaced = SETS[name]
    figures = of_context(store, facts, off_topic) | of_similar(store, replaced)
    print_table(
        [name, "mean", "cases"], [[what, f"{fmean(own):.3f}", len(own)] for what, own in figures.items()]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help='a name, or "" for none')
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        longhold.open(scratch, embedder=options.model or None, runtime="in-process") as store,
    ):
        for name in options.sets:
            measure(store, name)


if __name__ == "__main__":
    main()
