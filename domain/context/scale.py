"""Puts any model's cosines on one scale, by what it gives for texts of which the relation is known."""

from typing import NamedTuple

import numpy as np

from longhold.domain.ragged import Array

# A question and the statement that answers it. Each is unrelated to the other pairs.
PAIRS = (
    ("Where does Ines live?", "Ines rents a small flat in Graz"),
    ("what pets do I have", "My cat Pepper is nine years old"),
    ("How do we deploy the service?", "Releases go out through the staging pipeline every Thursday"),
    ("Which foods should the user avoid?", "User is allergic to shellfish"),
    ("What instrument does Kofi play?", "Kofi has been taking trumpet lessons"),
    ("When is the invoice due?", "The customer pays its bills within 30 days"),
    ("Who won the match?", "Our team lost the football final on penalties"),
    ("recommend a film for tonight", "I love old black and white detective movies"),
    ("Why did the tests fail?", "The build breaks when the cache folder is missing"),
    ("How does she get to work?", "Hana commutes by ferry"),
    ("What is growing in the garden?", "We planted tomatoes and runner beans last weekend"),
    ("Can you help me plan my holiday?", "I want to go hiking in Norway in August"),
    ("What medicine does he take?", "Dad is on tablets for his blood pressure"),
    ("How should answers be written?", "The user prefers short replies without jargon"),
    ("What causes the tides?", "The moon's gravity pulls on the oceans"),
    ("Does Pavel have children?", "Pavel's twin daughters have just started school"),
)
QUESTIONS, STATEMENTS = zip(*PAIRS, strict=True)


class Scale(NamedTuple):
    """On it, unrelated texts are about 0, and a question and its answer about 1."""

    question_centre: Array
    statement_centre: Array
    related: float  # the mean for a question and its answer, before scaling

    @classmethod
    def of(cls, questions: Array, statements: Array) -> Scale:
        """From the vectors of `QUESTIONS` and `STATEMENTS`."""
        questions, statements = units(questions), units(statements)
        unscaled = cls(questions.mean(axis=0), statements.mean(axis=0), 1)
        return unscaled._replace(related=max(float(unscaled.closeness(questions, statements).mean()), 0.1))

    def closeness(self, question: Array, statements: Array) -> Array:
        found: Array = np.vecdot(self.centred(statements), units(question - self.question_centre))
        return found / self.related

    def centred(self, statements: Array) -> Array:
        """Without what all of a model's vectors have in common, which says nothing."""
        return units(units(statements) - self.statement_centre)


def units(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-9)[..., None]
    return scaled
