import json
from datetime import UTC, datetime

import conversations
import evidence


def test_loading_keeps_turns_and_answerable_questions(tmp_path):
    turns = [
        {"speaker": "Ann", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a kite"},
        {"speaker": "Bo", "dia_id": "D1:2", "text": "Nice."},
    ]
    questions = [
        {"question": "kept", "category": 1, "evidence": ["D1:1; D1:2", "D9:9"]},
        {"question": "no such evidence", "category": 4, "evidence": ["D9:9"]},
        {"question": "no answer", "category": 5, "evidence": ["D1:1"]},
    ]
    sessions = {"speaker_a": "Ann", "session_1": turns, "session_1_date_time": "1:05 pm on 2 March, 2021"}
    path = tmp_path / "sample.json"
    path.write_text(json.dumps([{"sample_id": "one", "conversation": sessions, "qa": questions}]))
    (conversation,) = conversations.locomo(path)
    assert [turn[:4] for turn in conversation.turns] == [
        ("D1:1", "Ann: Look! [photo: a kite]", "session_1", datetime(2021, 3, 2, 13, 5, 0, tzinfo=UTC)),
        ("D1:2", "Bo: Nice.", "session_1", datetime(2021, 3, 2, 13, 5, 1, tzinfo=UTC)),
    ]
    assert conversation.questions == [("kept", "multi-hop", {"D1:1", "D1:2"})]


def test_figures_are_means_over_questions():
    half = evidence.Question("", "temporal", frozenset("bg")), list("abcdefg")
    missed = evidence.Question("", "multi-hop", frozenset("k")), list("abcdefghijk")
    figures = evidence.summarise([half, missed])
    assert figures["temporal"] == {"questions": 1, "recall@1": 0, "recall@5": 0.5, "recall@10": 1, "MRR": 0.5}
    assert figures["all"] == {"questions": 2, "recall@1": 0, "recall@5": 0.25, "recall@10": 0.5, "MRR": 0.25}
