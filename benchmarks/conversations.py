"""The data that recall is measured on. Two sets are public, and are not part of this project:

LoCoMo: Maharana and others, "Evaluating Very Long-Term Conversational Memory of LLM Agents" (ACL 2024),
under CC BY-NC 4.0, at github.com/snap-research/locomo.

BEAM: "Beyond a Million Tokens: Benchmarking and Enhancing Long-Term Memory in LLMs" (ICLR 2026), at
github.com/mohammadtavakoli78/BEAM.

The files in data/ were written and labelled by a model.
"""

import json
import random
import re
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evidence import Conversation, Question, Turn

DATA = Path(__file__).with_name("data")
_LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # 5 has no answer


def add_options(parser):
    parser.add_argument("--locomo", type=Path, help="a file in LoCoMo's own format")
    parser.add_argument("--beam", type=Path, help="BEAM's chats, as docs/benchmarks.md describes the file")


def fitted_sets(options):
    """The sets that the ranking's weights are fitted to, by name."""
    sets = {}
    if options.beam:
        sets = {"BEAM": beam(options.beam), "BEAM without speakers": beam(options.beam, "{content}")}
    if options.locomo:
        sets["LoCoMo"] = locomo(options.locomo)
    return sets | {
        "replies": replies("replies.toml"),
        "facts": facts("facts.txt"),
        "changes": facts("changes.txt"),
        "documents": documents("facts.txt", "replies.toml"),
    }


def held_out_sets():
    """Written after the weights were fixed. Never fit or tune to these."""
    return {"fresh facts": facts("fresh_facts.txt"), "fresh replies": replies("fresh_replies.toml")}


def locomo(path):
    """With those questions that have an answer, and evidence that exists."""
    return [_locomo_conversation(sample) for sample in json.loads(Path(path).read_bytes())]


def beam(path, form="{role}: {content}", speakers=False):
    def turn(message):
        time = datetime.fromisoformat(message["created_at"]).replace(tzinfo=UTC)
        speaker = message["role"] if speakers else None
        return Turn(message["id"], form.format_map(message), message["session"], time, speaker)

    return [
        Conversation(
            str(chat["number"]),
            list(map(turn, chat["messages"])),
            [Question(qa["question"], qa["category"], frozenset(qa["evidence"])) for qa in chat["questions"]],
        )
        for chat in json.loads(Path(path).read_bytes())
    ]


def replies(file):
    """Chats with an assistant. A question is about its advice, names no one, or is about the user."""
    found = []
    for name, said in tomllib.loads((DATA / file).read_text("utf-8")).items():
        turns, questions = [], []
        for at, turn in enumerate(said):
            time = datetime(2025, turn["session"], 1, tzinfo=UTC) + timedelta(seconds=at)
            text = f"{turn['speaker']}: {turn['text'].strip()}"
            turns.append(Turn(str(at), text, str(turn["session"]), time))
            for category in ("asked", "neutral", "own"):
                questions += [
                    Question(each, category, frozenset([str(at)])) for each in turn.get(category, ())
                ]
        found.append(Conversation(name, turns, questions))
    return found


def facts(file):
    """Each collection twice: as lone facts, and as the notes of one session.

    `# name` opens a collection. A line is a fact and its questions, between bars. It is 60 days old, unless
    it starts with its age in days, as in `@3`.
    """
    collections = re.findall(r"^# (.+)\n((?:[^#].*\n?)+)", (DATA / file).read_text("utf-8"), re.MULTILINE)
    return [_notes(name, lines, session) for name, lines in collections for session in (None, "notes")]


def documents(facts_file, replies_file):
    """The lone facts, with every other one hidden in a text of up to 12 KB on other matters."""
    chance = random.Random(0)
    said = [turn.text.partition(": ")[2] for chat in replies(replies_file) for turn in chat.turns]
    padding = [text for text in said if len(text) > 500]

    def hidden(turn):
        text = "\n\n".join(chance.sample(padding, chance.choice((1, 2, 4, 12))))
        at = chance.choice([0, *(stop.end() for stop in re.finditer(r"[a-z]\.\s", text))])
        return turn._replace(text=f"{text[:at]}{turn.text.removesuffix('.')}. {text[at:]}")

    def category(question):
        return "in a long text" if int(min(question.evidence)) % 2 else "among long texts"

    return [
        notes._replace(
            turns=[hidden(turn) if int(turn.id) % 2 else turn for turn in notes.turns],
            questions=[question._replace(category=category(question)) for question in notes.questions],
        )
        for notes in facts(facts_file)[::2]
    ]


def _notes(name, lines, session):
    turns, questions, now = [], [], datetime.now(UTC)
    for at, line in enumerate(filter(None, lines.splitlines())):
        days, rest = re.fullmatch(r"(?:@(\d+) )?(.*)", line).groups("60")
        fact, *asked = rest.split(" | ")
        turns.append(Turn(str(at), fact, session, now - timedelta(days=int(days), microseconds=1000 - at)))
        category = "in a session" if session else "alone"
        questions += [Question(each, category, frozenset([str(at)])) for each in asked]
    return Conversation(f"{name} {session}", turns, questions, name)


def _locomo_conversation(sample):
    sessions, turns, questions = sample["conversation"], [], []
    for name, session in sessions.items():
        for at, turn in enumerate(session if isinstance(session, list) else ()):
            began = datetime.strptime(sessions[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            text = f"{turn['speaker']}: {turn['text']}{photo}"
            turns.append(Turn(turn["dia_id"], text, name, began.replace(tzinfo=UTC) + timedelta(seconds=at)))
    ids = frozenset(turn.id for turn in turns)
    for qa in sample["qa"]:
        evidence = ids.intersection(re.split(r"[;,\s]+", " ".join(qa["evidence"])))  # a few hold several ids
        if evidence and qa["category"] in _LOCOMO_CATEGORIES:
            questions.append(Question(qa["question"], _LOCOMO_CATEGORIES[qa["category"]], evidence))
    return Conversation(sample["sample_id"], turns, questions)
