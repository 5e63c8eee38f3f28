"""Stand-ins for a language model, which read the prompt's records as a real one would."""

import json


def records(prompt, letter):
    """The episodes ("E") or the facts ("F") that a prompt shows."""
    return [json.loads(line) for line in prompt.splitlines() if line.startswith(f'{{"id":"{letter}')]


def reply(*facts):
    return json.dumps({"facts": facts})


def restating(prompt):
    """Makes one fact of each episode."""
    return reply(*({"text": f"fact: {it['text']}", "sources": [it["id"]]} for it in records(prompt, "E")))


def summarising(prompt):
    """Makes one fact of them all."""
    episodes = records(prompt, "E")
    text = "zqfact " + " and ".join(each["text"] for each in episodes)
    return reply({"text": text, "sources": [each["id"] for each in episodes]})


def never(prompt):
    raise AssertionError(f"the model was asked: {prompt}")
