"""What `context` costs beside `recall`, and resending a long transcript beside one `remember`.

make bench ARGS="loop_cost --locomo LOCOMO.json --beam BEAM.json"
Without those files, it runs on the sets in data/.
"""

import argparse
import tempfile
from itertools import cycle, islice
from statistics import median

import conversations
from measuring import in_turns, print_table

import longhold

CALLS = 200


def row(name, times):
    (_, base), (_, own) = times.items()
    return [
        name,
        f"{median(base) * 1e3:.2f}",
        f"{median(own) * 1e3:.2f}",
        f"{median(own) / median(base):.2f}",
    ]


def of_context(store, name, chat):
    store.remember_many([turn._asdict() for turn in chat.turns], namespace=name)
    store.sync()
    asked = list(islice(cycle(question.text for question in chat.questions), CALLS))
    calls = {
        "recall": lambda text: store.recall(text, namespace=name),
        "context": lambda text: store.context(text, namespace=name),
    }
    in_turns(calls, asked)  # the search code is loaded meanwhile
    return row(f"{name}, {len(chat.turns)} memories", in_turns(calls, asked))


def of_transcript(store, name, texts, has_ids):
    """The transcript is a window of 1,000 messages, of which the last is new."""
    transcript = []

    def add(text):
        at = len(transcript)
        message = {"role": ("user", "assistant")[at % 2], "content": f"{text} ({at})"}
        transcript.append(message | {"id": f"m{at}"} if has_ids else message)

    def send(text):
        add(text)
        [_] = store.remember_messages(transcript[-1000:], session="chat", namespace=name)

    for text in islice(cycle(texts), 999):
        add(text)
    store.remember_messages(transcript, session="chat", namespace=name)
    store.sync()
    calls = {"remember": lambda text: store.remember(f"{text} (1000)", namespace=name), "transcript": send}
    return row(name, in_turns(calls, list(islice(cycle(texts), CALLS))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    conversations.add_options(parser)
    options = parser.parse_args()
    chats = {"facts": max(conversations.facts("facts.txt")[::2], key=lambda each: len(each.turns))}
    chats["replies"] = conversations.replies("replies.toml")[0]
    if options.locomo:
        chats["LoCoMo"] = conversations.locomo(options.locomo)[0]
    if options.beam:
        chats["BEAM"] = conversations.beam(options.beam, "{content}", speakers=True)[0]
    texts = [turn.text for turn in chats.get("LoCoMo", chats["facts"]).turns]
    with tempfile.TemporaryDirectory() as scratch, longhold.open(scratch) as store:
        rows = [of_context(store, name, chat) for name, chat in chats.items()]
        print_table(["median ms", "recall", "context", "ratio"], rows)
        rows = [
            of_transcript(store, "without ids", texts, False),
            of_transcript(store, "with ids", texts, True),
        ]
        print_table(["median ms", "remember", "1,000 messages, one new", "ratio"], rows)
        store.shutdown()


if __name__ == "__main__":
    main()
