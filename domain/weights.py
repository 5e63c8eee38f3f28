"""What each signal counts in a ranking. `benchmarks/fit.py --write` fits these, and writes this file."""

WEIGHTS = {
    "nearby_words": 0.22,
    "question_before": 0.29,
    "answer_after": 0.15,
    "assistant_for_user": -1.13,
    "assistant_for_assistant": 0.23,
    "assistant": 0.24,
    "asks": -0.23,
    "name": 0.19,
    "time": 0.41,
    "place": 0.18,
    "number": 0.6,
    "habit": 0.5,
    "change": 0.3,
    "speaker_named": 0.84,
    "about_speaker": 0.38,
    "length": -0.37,
    "session": 0.45,
    "period": -1.54,
    "outdated": -0.49,
    "restated": -0.18,
}
