"""The ranking's arithmetic, with no store and no model."""

from datetime import UTC

import numpy as np
import pytest

from longhold.adapters.text.analysis import analyse_memory, analyse_question
from longhold.domain.query.dates import DAY
from longhold.domain.ranking import features
from longhold.domain.ranking.matching import NO_COSINE, Rows, Statistics
from longhold.domain.ranking.relevance import Candidates, rank, seeds
from longhold.domain.ranking.turns import REACH, in_turn

NOW = 20_000 * DAY


def described(question, texts, sessions=0, cosines=NO_COSINE, days_ago=0, passages=1):
    query, count = analyse_question(question, NOW, UTC, None), len(texts)
    words, *marks = zip(*(analyse_memory(text, None) for text in texts), strict=True)
    frequencies = np.array([[own.count(term) for term in query.terms] for own in words], np.int32)
    length = np.array(list(map(len, words)))
    sessions, cosines, days_ago, passages = (
        np.broadcast_to(each, count) for each in (sessions, cosines, days_ago, passages)
    )
    placed = np.arange(1, count + 1), sessions, NOW - days_ago * DAY, length, passages
    rows = Rows(*placed, *np.array(marks, np.uint32), np.zeros(count), frequencies, cosines)
    return query, Statistics(count, int(length.sum()), (frequencies > 0).sum(axis=0)), rows


def ranked(query, statistics, pool, around):
    """The events' numbers, best first, and their parts."""
    rows, follows = pool, None
    if len(seeded := seeds(query, statistics, pool)):
        places, follows = in_turn(pool.joined(around), len(pool.number), seeded)
        rows = pool.joined(around).take(places)
    order, parts = rank(query, Candidates(statistics, rows, follows))
    return rows.number[order], parts


def scores(*args, **kwargs):
    """In the order of the texts."""
    query, statistics, rows = described(*args, **kwargs)
    numbers, parts = ranked(query, statistics, rows, rows)
    return parts.sum(axis=1)[numbers.argsort()]


@pytest.mark.parametrize("cosines", [NO_COSINE, [0.3, 0.6, 0.4]])
def test_a_short_exact_match_is_ahead_of_its_long_neighbours(cosines):
    chatter = "Dana: " + "we talked it over at length last week and " * 5
    assert scores("when ERR_4021", [chatter, "Tom: ERR_4021?", chatter], 1, cosines).argmax() == 1


def test_a_reply_gains_from_its_question_and_only_in_its_session():
    texts = ["Which city did you move to?", "Lisbon", "Fine", "Good", "Right", "Lisbon", "Lisbon"]
    asked, reply, near, _, far, elsewhere, alone = scores("move city", texts, [1, 1, 1, 1, 1, 2, 0])
    assert asked > reply > near > far == elsewhere == alone == 0


def test_memories_without_a_session_are_not_each_others_context():
    assert scores("city", ["Which city?", "Lisbon", "Which city?"], [0, 0, 1])[1] == 0


def test_the_subject_of_the_question_is_preferred():
    other, subject = scores("Does Dana paint often?", ["Tom: Dana, I paint", "Dana: Tom, I paint"])
    assert subject > other


def test_asking_when_prefers_a_turn_that_tells_a_time():
    texts = ["I moved here yesterday", "I moved here gladly"]
    assert np.subtract(*scores("When did I move house?", texts, [1, 2])) > 0
    assert np.subtract(*scores("Why did I move house?", texts, [1, 2])) == 0


def test_a_named_period_is_preferred_and_then_the_days_after_it():
    texts = [f"lunch {dish}" for dish in ("soup", "rice", "fish", "salad")]
    before, within, after, late = scores("lunch 20 days ago", texts, days_ago=[21, 20, 18, 2])
    assert within > after > late == before


def test_a_period_that_holds_nothing_changes_nothing():
    assert scores("lunch in 1999", ["lunch", "dinner"]).tolist() == [1, 0]


def test_meaning_orders_rows_that_share_no_word_and_near_equals_stay_near():
    first, second, third, fourth = scores("?!", list("wxyz"), cosines=[0.8, 0.79, -0.1, -0.2])
    assert first > second > 0.95 * first and second > third > fourth > 0


def test_the_best_of_many_passages_counts_less_than_the_only_one():
    short, long = scores("?!", list("yz"), cosines=[0.5, 0.52], passages=[1, 20])
    assert short > long


def test_a_model_with_compressed_cosines_ranks_alike():
    cosines = np.linspace(0.1, 0.7, 50)
    texts = [f"{drink} {at}" for at, drink in enumerate(["tea", "milk"] * 25)]
    wide, narrow = scores("tea", texts, cosines=cosines), scores("tea", texts, cosines=0.7 + cosines / 4)
    assert narrow == pytest.approx(wide, abs=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_ranking_ignores_order_repeats_and_rows_out_of_reach(seed):
    rng = np.random.default_rng(seed)
    words = ["tea", "milk", "Dana:", "why?", "today", "cup", "pot"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(200)]
    sessions, days_ago = rng.integers(-2, 4, 200), rng.integers(0, 30, 200)
    question = rng.choice(["When Dana tea last week", "Does Dana take milk now?"])
    query, statistics, rows = described(str(question), texts, sessions, rng.random(200), days_ago)

    def result(places, generous):
        pool, near = rows.take(places), []
        for centre in places[seeds(query, statistics, pool)]:
            turns = sorted(np.flatnonzero(sessions == sessions[centre]), key=lambda i: (-days_ago[i], i))
            near += turns[max(turns.index(centre) - REACH, 0) : turns.index(centre) + REACH + 1]
        around = rng.permutation(200) if generous else np.array(near)
        numbers, parts = ranked(query, statistics, pool, rows.take(around))
        assert sorted(numbers - 1) == sorted({*places, *near})
        totals = parts.sum(axis=1)
        assert (np.diff(totals) <= 1e-12).all() and totals[-1] >= 0 and totals[0] == pytest.approx(1)
        return numbers.tolist(), totals.tolist()

    places = rng.permutation(200)[:30]
    assert result(places, generous=False) == result(rng.permutation(places), generous=True)


@pytest.mark.parametrize(
    ("text", "speaker", "spoken"),
    [
        ("Hello", None, 0),
        ("Hello", "Dana", features.SPOKEN),
        ("Dana Reyes: Hello", None, features.SPOKEN),
        ("Assistant: Hello", None, features.SPOKEN | features.BY_ASSISTANT),
        ("Assistant: Hello", "Dana", features.SPOKEN),
        ("See https://example.org", None, 0),
        ("At 10:30 we left", None, 0),
    ],
)
def test_a_leading_name_is_the_speaker_unless_one_is_given(text, speaker, spoken):
    assert analyse_memory(text, speaker).features & (features.SPOKEN | features.BY_ASSISTANT) == spoken


def test_copies_differ_only_in_case_spacing_and_final_punctuation():
    def fingerprints(*texts):
        return {analyse_memory(text, None).fingerprint for text in texts}

    assert len(fingerprints("Tea at 5", " tea  AT\n5.", "Tea at 5!?")) == 1
    assert len(fingerprints("Tea at 5", "Tea at 6", "Tea at 5.5", "Dana: Tea at 5", "Tom: Tea at 5")) == 5
