"""Tells a question of general knowledge, which seldom needs a memory, from one about someone's own life."""

from typing import NamedTuple

from longhold.domain.context.scale import units
from longhold.domain.ragged import Array

GENERAL_QUESTIONS = (
    "What is the density of copper?",
    "Who composed The Magic Flute?",
    "When was the French Revolution?",
    "Which country has the most lakes?",
    "How do bees communicate?",
    "Explain the theory of plate tectonics",
    "What is the square root of 144?",
    "Write a poem about the sea",
    "What does the word ephemeral mean?",
    "How does a jet engine work?",
    "Tell me about the Vikings",
    "Why do stars twinkle?",
    "How do I make a wooden birdhouse?",
    "What is the difference between a frog and a toad?",
    "How many metres are in a mile?",
    "Give me a riddle",
)
# A store may hold general knowledge too, so this alone must never decide.
_LEAST, _MOST = -0.8, 0.6


class Generality(NamedTuple):
    """For one model, the line from the personal questions, at -1, to the general ones, at 1."""

    middle: Array
    direction: Array

    @classmethod
    def of(cls, personal: Array, general: Array) -> Generality:
        start, end = units(personal).mean(axis=0), units(general).mean(axis=0)
        half = (end - start) / 2
        return cls(start + half, half / max(float(half @ half), 1e-9))

    def place(self, question: Array) -> float:
        return min(max(float((question - self.middle) @ self.direction), _LEAST), _MOST)
