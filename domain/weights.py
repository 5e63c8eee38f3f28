"""What each signal counts in a ranking. `benchmarks/fit.py --write` fits these, and writes this file."""

WEIGHTS = {
    "nearby_words": 0.21,
    "question_before": 0.26,
    "answer_after": 0.2,
    "assistant_for_user": -1.21,
    "assistant_for_assistant": 0.75,
    "assistant": 0.15,
    "about_speaker": 0.24,
    "asks": -0.16,
    "name": 0.18,
    "time": 0.38,
    "place": 0.17,
    "number": 0.46,
    "habit": 0.52,
    "change": 0.22,
    "speaker_named": 0.83,
    "length": -0.14,
    "small_talk": -0.22,
    "session": 0.45,
    "period": -1.31,
    "outdated": -0.65,
}
