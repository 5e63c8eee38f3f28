"""How strongly a memory is held. It is computed when read, so fading writes and deletes nothing."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from longhold.domain.model.labels import TIERS
from longhold.domain.ragged import Array

HALF_LIFE_HOURS = {"active_context": 6.0, "long_term": 180 * 24.0, "archive": 5 * 365 * 24.0}
_STARTS_AT = np.array([0.25 if tier == "archive" else 1.0 for tier in TIERS])
_LEFT_BY_REINFORCEMENT = 0.75  # of the way to full strength


class Fading(NamedTuple):
    half_lives: Array  # in microseconds, by tier
    weight: float  # the most that strength adds to a score

    @classmethod
    def of(cls, hours: Mapping[str, float], weight: float) -> Fading:
        return cls(np.array([hours.get(tier, math.inf) * 3_600e6 for tier in TIERS]), weight)


def peak_strength(head: Array) -> Array:
    """From 0 to 1: the strength before any fading."""
    start = head["importance"] * _STARTS_AT[head["tier"]]
    peak: Array = 1 - (1 - start) * _LEFT_BY_REINFORCEMENT ** head["reinforcements"]
    return peak


def fades_from(head: Array) -> Array:
    return np.where(head["reinforcements"] > 0, head["reinforced_at"], head["created_at"])


def faded(peak: Any, age: Any, half_life: Any, reinforcements: Any) -> Any:
    """Each reinforcement adds a half-life. Takes numbers or arrays, and is compiled into the scan."""
    return peak * np.exp2(-np.maximum(age, 0) / (half_life * (1 + reinforcements)))


def strength_of(head: Array, fading: Fading, now: int) -> Array:
    half_lives = fading.half_lives[head["tier"]]
    strength: Array = faded(peak_strength(head), now - fades_from(head), half_lives, head["reinforcements"])
    return strength
