"""The inverted index and the keyword kernels, against brute force."""

from types import SimpleNamespace

import numpy as np
import pytest
from comparing_kernels import both_ways  # noqa: F401

from longhold.adapters.partition.indexing import words
from longhold.adapters.partition.indexing.postings import Postings, Run, marked
from longhold.adapters.partition.kernels.bitmaps import to_bitmap
from longhold.domain.query.terms import exactly
from longhold.domain.ranking.matching import Statistics, bm25

pytestmark = pytest.mark.usefixtures("both_ways")


def random_term(chance):
    return bytes(chance.choice([0, 1, 97, 255], chance.integers(4)).tolist())


def random_index(chance):
    """Each row's terms, and their postings in several runs."""
    texts, postings = [], Postings()
    for size in (600, 100, 17, 2, 1)[chance.integers(4) :]:
        added = [[random_term(chance) for _ in range(chance.integers(1, 6))] for _ in range(size)]
        rows = np.arange(len(texts), len(texts) + size).repeat(list(map(len, added)))
        postings.add(Run.of([term for text in added for term in text], rows))
        texts += added
    return texts, postings


@pytest.mark.parametrize("seed", range(20))
def test_a_span_selects_the_rows_with_a_term_in_it(seed):
    texts, postings = random_index(chance := np.random.default_rng(seed))
    for _ in range(30):
        spans = [(random_term(chance), random_term(chance)) for _ in range(chance.integers(3))]
        among = chance.random(len(texts)) < 0.8
        wanted = [any(low <= term < high for term in text for low, high in spans) for text in texts]
        assert np.array_equal(marked(postings.slices(spans), to_bitmap(among)), to_bitmap(among & wanted))


@pytest.mark.parametrize("share", [0.2, 0.9, 1])
@pytest.mark.parametrize("seed", range(10))
def test_statistics_and_the_best_by_keywords_count_only_the_visible_rows(seed, share):
    texts, postings = random_index(chance := np.random.default_rng(seed))
    terms, shown = list({random_term(chance) for _ in range(5)}), chance.random(len(texts)) < share
    lengths = np.array(list(map(len, texts)), np.int32)
    frequencies = np.array([[text.count(term) for term in terms] for text in texts]) * shown[:, None]
    slices = postings.slices(list(map(exactly, terms)))

    total, having = words.statistics(slices, to_bitmap(shown), lengths, lengths.sum())
    assert (total, having.tolist()) == (lengths[shown].sum(), (frequencies > 0).sum(axis=0).tolist())

    statistics = Statistics(shown.sum(), total, having)
    peak, zeros = chance.random(len(texts), np.float32), np.zeros(len(texts), np.int64)
    strength = peak, zeros, zeros.astype(np.uint8), zeros.astype(np.int32), np.ones(1), 0.3, 0
    rows = SimpleNamespace(frequencies=frequencies, length=lengths)
    scores = bm25(statistics, rows).sum(axis=1) * (1 + 0.3 * peak)
    weighing = statistics.rarity, statistics.mean_length, strength
    best = words.best_by_keywords(slices, to_bitmap(shown), lengths, *weighing, 8)
    assert np.sort(scores[best]) == pytest.approx(np.sort(scores[scores > 0])[-8:], rel=1e-5)
