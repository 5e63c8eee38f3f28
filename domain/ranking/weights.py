"""What each signal counts in a ranking. `benchmarks/fit.py --write` fits these, and writes this file."""

WEIGHTS = {
    "nearby_words": 0.24,
    "question_before": 0.28,
    "answer_after": 0.17,
    "assistant_for_assistant": 0.27,
    "assistant": 0.2,
    "asks": -0.24,
    "name": 0.2,
    "time": 0.41,
    "place": 0.32,
    "number": 0.54,
    "habit": 0.51,
    "assistant_for_user": -0.8,
    "speaker_named": 0.81,
    "about_speaker": 0.39,
    "length": -0.37,
    "session": 0.68,
    "period": -1.42,
    "outdated": -0.4,
    "restated": -0.18,
}
