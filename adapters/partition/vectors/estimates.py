"""Upper bounds on a row's cosine: a rough one from a few planes, and a fine one from its whole code.

Each is an estimate of the angle between the row and the query, as seen from the centre, plus a margin of
standard errors. So it fails rarely, and about as rarely on any data.
"""

from functools import cache
from math import asin, sin, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from longhold.adapters.partition.kernels.kernel import helper
from longhold.adapters.partition.kernels.native import offer, popcount
from longhold.adapters.partition.vectors.planes import READ
from longhold.domain.ragged import Array

_ONE, _HALF = np.float32(1.00001), np.float32(0.5)  # with room for rounding
_WEIGHT_STEP = 0.7  # in standard deviations: a query's dimensions weigh 0 to 3 of these


@helper
def cosine_at(query_distance: float, distance: float, angle: float) -> Any:
    """Of two unit vectors, from their distances to the centre and the cosine of their angle there."""
    return _ONE - _HALF * (query_distance**2 + distance**2) + query_distance * distance * angle


@helper
def weigh(turned: Array, distance: float, margin: float) -> Any:
    """The query's signs and the two digits of its weights, and how a weighted difference bounds the angle."""
    words = np.zeros((3, len(turned) // 64), np.uint64)
    scale = np.float32(np.sqrt(len(turned)) / (max(distance, 1e-15) * _WEIGHT_STEP))
    total, squares, aligned = 0, 0, np.float32(1e-9)
    for word in range(words.shape[1]):
        signs = low = high = np.uint64(0)
        for bit in range(64):
            value = turned[64 * word + bit] * scale
            weight = min(int(abs(value) + _HALF), 3)
            signs |= np.uint64(value > 0) << np.uint64(bit)
            low |= np.uint64(weight & 1) << np.uint64(bit)
            high |= np.uint64(weight >> 1) << np.uint64(bit)
            total, squares, aligned = total + weight, squares + weight * weight, aligned + abs(value) * weight
        words[0, word], words[1, word], words[2, word] = signs, low, high
    # At an angle whose cosine is c, agreeing less differing weight is c * gain, give or take `noise`.
    gain = np.sqrt(2 / np.pi) * _WEIGHT_STEP * aligned
    noise = np.sqrt(max(squares - gain**2 / len(turned), 0))
    return words, (total + margin * noise + 1e-6) / gain, 2 / gain


@helper
def fine_angle(weighed: Any, lines: Array, place: int) -> Any:
    (words, most, slope), weight = weighed, 0
    for word in range(words.shape[1]):
        differing = lines[place, word] ^ words[0, word]
        weight += popcount(differing & words[1, word]) + 2 * popcount(differing & words[2, word])
    return min(most - slope * weight, 1.0)


@cache
def leanings(margin: float) -> Array:
    """For each count of agreeing planes, the most standard deviations by which a row may lean their way."""
    least_angles = (asin(sqrt(differing / READ)) - margin / (2 * sqrt(READ)) for differing in range(READ + 1))
    return np.array([-NormalDist().inv_cdf(sin(max(each, 1e-9)) ** 2) for each in least_angles][::-1])


@helper
def choose_planes(turned: Array, distance: float, leaning: Array) -> Any:
    """The query's largest dimensions, what makes their bits 1 where they agree, and the angle by count."""
    sizes, chosen = np.full(READ, -1.0), np.zeros(READ, np.int64)
    for dimension, value in enumerate(turned):
        offer(sizes, chosen, abs(value), dimension)
    flips, angles = np.zeros(READ, np.uint64), np.empty(READ + 1, np.float32)
    for at in range(READ):
        flips[at] -= np.uint64(turned[chosen[at]] <= 0)
    # A row at an angle with cotangent t agrees on a dimension of size z with the chance Phi(z * t).
    scale = len(turned) / max(distance, 1e-15) ** 2
    mean, variance = scale * sizes.mean() ** 2, scale * sizes.var()
    for count, lean in enumerate(leaning):
        angle = lean / np.sqrt(max(mean - variance * lean**2, 0) + lean**2 + 1e-30)
        angles[count] = angle if lean < leaning[-1] else 1  # so few differ that it may be the query itself
    return chosen.view(np.uint64), flips, angles
