"""Finds the earlier askings of a question, which match it best of all and say nothing."""

import numpy as np

from longhold.domain.query.queries import TextQuery
from longhold.domain.ragged import Array
from longhold.domain.ranking import features
from longhold.domain.ranking.matching import NO_COSINE, Rows

PARAPHRASE = 0.4  # of the nearest statement's distance from the question


def echoes(query: TextQuery, rows: Rows) -> Array:
    """The rows that ask, and tell nothing that the question does not. Never all of them."""
    asks: Array = rows.features & features.ASKS != 0
    if not query.intents & features.FOR_ANSWER or not asks.any():
        return np.zeros(len(asks), bool)
    if 2 * asks.sum() > len(asks):  # a store of questions is searched for them, unless they are turns
        asks &= (rows.session != 0) | (rows.features & features.SPOKEN != 0)
    shared = (rows.frequencies > 0).sum(axis=1)
    own_terms = (rows.features >> features.TERMS_SHIFT) - shared
    # One in other words may have terms of its own, but no name, which could be the answer.
    is_bare = rows.features & (features.ONLY_ASKS | features.TELLS_NAME) == features.ONLY_ASKS
    is_reworded = (own_terms <= 1) & (shared == len(query.terms))
    if (statement := rows.cosine[~asks].max(initial=NO_COSINE)) > NO_COSINE:
        is_reworded |= 1 - rows.cosine < PARAPHRASE * (1 - statement)
    asks &= ((own_terms <= 0) & (shared > 0)) | (is_bare & is_reworded)
    return asks & ~asks.all()
