"""A memory's strength over time, from its versions."""

from collections.abc import Sequence

import numpy as np

from longhold.domain.history.events import HEAD
from longhold.domain.model import times
from longhold.domain.model.labels import TIERS
from longhold.domain.model.memory import Memory
from longhold.domain.model.strength import Fading, strength_of
from longhold.http.calls.replies import Strength

_POINTS = 60
_YEAR = 365 * 86_400e6
_LAST = times.to_microseconds("9999-12-31", "the last date")


def curve(versions: Sequence[Memory], fading: Fading) -> list[Strength]:
    """From its creation until two half-lives from now. Each of its last changes has a point on both sides."""
    head = np.zeros(len(versions), HEAD)
    head["tier"] = [TIERS.index(each.tier) for each in versions]
    for name in ("importance", "reinforcements"):
        head[name] = [getattr(each, name) for each in versions]
    for name in ("created_at", "recorded_at", "reinforced_at"):
        head[name] = [
            times.to_microseconds(getattr(each, name) or each.created_at, name) for each in versions
        ]
    start, changes, now = int(head["created_at"][-1]), np.sort(head["recorded_at"][1:]), times.now()
    half_life = fading.half_lives[head["tier"][-1]]
    end = max(start, now) + int(min(2 * half_life, 10 * _YEAR) if np.isfinite(half_life) else _YEAR)
    latest = changes[-_POINTS:].tolist()
    moments = {
        *range(start, end, (end - start) // _POINTS + 1),
        end,
        now,
        *latest,
        *(at - 1 for at in latest),
    }
    points = []
    for at in sorted(at for at in moments if start <= at <= _LAST):
        version = changes.searchsorted(at, "right")
        strength = float(strength_of(head[version : version + 1], fading, at)[0])
        points.append(Strength(at=times.to_datetime(at), strength=strength))
    return points
