"""How well each memory matches a question by itself, in meaning and in keywords."""

from typing import NamedTuple

import numpy as np

from longhold.domain.ragged import Array

POOL = 40  # rows that each kind of search brings, or k if that is more
K1 = 0.8
B = 0.8

# A cosine counts an eighth for each spread that it lies under the best. The spread is that of the nearest
# rows, which suits any model. Near equals stay near: it is at least a share of their distance from 1.
HALVINGS = 3.0
LEAST_SPREAD = 0.45

KEYWORDS = 0.22  # what a point of BM25 counts, where the best meaning counts 1
# Among few memories every word is rare, so a row earns trust by having the question's other words too.
FEW_ROWS = 80
# A short text's vector already stands for its ordinary words, and knows in which sense they are meant.
SHORT_TEXT = 14  # terms


class Statistics(NamedTuple):
    """Of the namespaces that are searched, over all partitions."""

    rows: int
    total_length: int
    rows_with_term: Array  # for each term of the question

    @property
    def rarity(self) -> Array:
        """Each term's inverse document frequency."""
        rarity: Array = np.log((self.rows + 1) / (np.minimum(self.rows_with_term, self.rows) + 0.5))
        return rarity

    @property
    def mean_length(self) -> float:
        return max(self.total_length, 1) / max(self.rows, 1)


class Rows(NamedTuple):
    """Candidates, as columns."""

    number: Array  # of the event
    session: Array  # its hash; 0 for none
    created_at: Array
    length: Array  # in terms
    passages: Array
    features: Array
    subject: Array
    fingerprint: Array
    strength: Array  # what it adds to the score
    frequencies: Array  # a column for each term of the question
    cosine: Array  # of the nearest passage; NO_COSINE if the memory or the question has no vector

    def take(self, places: Array) -> Rows:
        return Rows._make([column[places] for column in self])

    def joined(self, other: Rows) -> Rows:
        return Rows._make(map(np.concatenate, zip(self, other, strict=True)))


NO_COSINE = -2.0


def bm25(statistics: Statistics, rows: Rows) -> Array:
    """What each term gives each row. A row's BM25 is their sum."""
    damping = K1 * (1 - B) + K1 * B / statistics.mean_length * rows.length
    scores: Array = statistics.rarity * rows.frequencies / (rows.frequencies + damping[:, None])
    return scores


def keywords(statistics: Statistics, rows: Rows, plain_words: Array) -> Array:
    """Each row's score for each term."""
    rarity = statistics.rarity
    coverage = (rows.frequencies > 0) @ rarity / (rarity.sum() or 1)
    trust = (statistics.rows / (statistics.rows + FEW_ROWS)) ** 2 + coverage**3
    scores: Array = bm25(statistics, rows) * (KEYWORDS * trust)[:, None]
    counted = np.where(rows.cosine > NO_COSINE, np.minimum(rows.length / SHORT_TEXT, 1) ** 2, 1)
    scores[:, plain_words] *= counted[:, None]
    return scores


def meaning(cosines: Array, among: Array) -> Array:
    """From 0 to 1, beside the nearest of the cosines `among`. No vector counts as the least of those."""
    nearest = np.sort(among[among > NO_COSINE])[-POOL:]
    if not len(nearest):
        return np.zeros(len(cosines))
    least, best = float(nearest[0]), float(nearest[-1])
    spread = max(best - least, LEAST_SPREAD * (1 - least), 1e-3)
    gaps = np.minimum(np.where(cosines > NO_COSINE, cosines, least) - best, 0, dtype=float)
    scores: Array = np.exp2(gaps * (HALVINGS / spread))
    return scores
