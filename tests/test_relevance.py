import numpy as np
import pytest

from longhold.adapters.keywords import keywords, query_keywords
from longhold.domain.dates import DAY, periods
from longhold.domain.matching import Question, Rows, Statistics
from longhold.domain.relevance import REACH, rank, seeds
from longhold.domain.traits import ASKS, TELLS_TIME, TIME_TERMS, traits

NOW = 20_000 * DAY


def candidates(query, texts, sessions=0, cosines=None, days_ago=0):
    words, terms, count = [keywords(text) for text in texts], query_keywords(query), len(texts)
    frequencies = np.array([[some.count(term) for term in terms] for some in words], np.uint16)
    length = np.array([len(some) for some in words], np.uint32)
    statistics = Statistics(count, int(length.sum()), (frequencies > 0).sum(axis=0))
    return Question.of(query, terms, periods(query, NOW), statistics), Rows(
        np.arange(1, count + 1),
        np.broadcast_to(sessions, count),
        NOW - np.broadcast_to(days_ago, count) * DAY,
        length,
        np.array(list(map(traits, texts, words)), np.uint32),
        frequencies,
        None if cosines is None else np.array(cosines, np.float32),
    )


def scores(*args, **kwargs):
    """In the order of the texts."""
    question, rows = candidates(*args, **kwargs)
    ranking = rank(question, rows, seeds(question, rows))
    return ranking.scores[np.argsort(ranking.places)]


@pytest.mark.parametrize("cosines", [None, [0.3, 0.6, 0.4]])
def test_a_short_exact_match_is_ahead_of_its_long_neighbours(cosines):
    chatter = "Dana: " + "we talked it over at length last week and " * 5
    assert scores("when ERR_4021", [chatter, "Tom: ERR_4021?", chatter], 1, cosines).argmax() == 1


def test_a_reply_gains_from_its_question_and_only_in_its_session():
    texts = ["Which city did you move to?", "Lisbon", "Fine", "Good", "Right", "Lisbon", "Lisbon"]
    asked, reply, near, _, far, elsewhere, alone = scores("move city", texts, [1, 1, 1, 1, 1, 2, 0])
    assert asked > reply > near > far > elsewhere == alone == 0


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
    before, within, after, late = scores("lunch 20 days ago", ["lunch"] * 4, days_ago=[21, 20, 18, 2])
    assert within > after > late == before


def test_a_period_that_holds_nothing_changes_nothing():
    assert scores("lunch in 1999", ["lunch", "dinner"]).tolist() == [1, 0]


def test_meaning_orders_rows_that_share_no_word_and_near_equals_stay_near():
    first, second, third, fourth = scores("?!", list("abcd"), cosines=[0.8, 0.79, -0.1, -0.2])
    assert first > second > 0.95 * first and second > third > fourth > 0


def test_a_model_with_compressed_cosines_ranks_alike():
    cosines = np.linspace(-0.5, 0.7, 50)
    texts = ["tea", "milk"] * 25
    wide, narrow = scores("tea", texts, cosines=cosines), scores("tea", texts, cosines=0.7 + cosines / 4)
    assert narrow == pytest.approx(wide, abs=1e-5)


def test_an_empty_pool():
    question, rows = candidates("tea", ["milk"], 1, [0.5])
    pool = rows.take(np.arange(0))
    assert len(rank(question, pool, seeds(question, pool)).places) == 0


@pytest.mark.parametrize("seed", range(30))
def test_ranking_ignores_order_repeats_and_rows_out_of_reach(seed):
    rng = np.random.default_rng(seed)
    words = ["tea", "milk", "Dana", "why?", "today", "cup", "pot"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(200)]
    sessions, days_ago = rng.integers(-2, 4, 200), rng.integers(0, 30, 200)
    question, rows = candidates("When Dana tea last week", texts, sessions, rng.random(200), days_ago)

    def ranked(places, generous):
        pool = rows.take(places)
        seeded = seeds(question, pool)
        near = []
        for centre in places[seeded]:
            turns = sorted(np.flatnonzero(sessions == sessions[centre]), key=lambda i: (-days_ago[i], i))
            near += turns[max(turns.index(centre) - REACH, 0) : turns.index(centre) + REACH + 1]
        around = rng.permutation(200) if generous else np.array(near)
        ranking = rank(question, pool, seeded, rows.take(around))
        found = np.concatenate((places, around))[ranking.places].tolist()
        assert sorted(found) == sorted({*places, *near})
        assert sum(ranking.parts.values()) == pytest.approx(ranking.scores)
        assert (np.diff(ranking.scores) <= 0).all() and 0 <= ranking.scores[-1] <= ranking.scores[0] < 1.5
        return found, ranking.scores.tolist()

    places = rng.permutation(200)[:30]
    assert ranked(places, generous=False) == ranked(rng.permutation(places), generous=True)


def test_traits_know_time_words_as_the_stemmer_leaves_them():
    months = "January February March April June July August September October November December"
    assert set(keywords(f"{months} yesterday recently weeks Mondays")) <= TIME_TERMS
    assert traits("Today?", keywords("Today?")) & (ASKS | TELLS_TIME) == ASKS | TELLS_TIME
    assert traits("", []) == 0
