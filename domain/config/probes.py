"""A store keeps the vector of one fixed text, to notice a model that has changed under its name."""

from base64 import b64decode, b64encode

import numpy as np

from longhold.domain.errors import InvalidInput
from longhold.domain.ragged import Array

PROBE_TEXT = "On Friday, 12 March, Dana quickly moved the box of jazz records to her new flat in Lisbon."
_DIMENSIONS = 128  # enough to tell models apart, and every write's manifest carries them
_LEAST_COSINE = 0.97  # CPUs round an int8 model's sums in different ways


def probe_of(vector: Array) -> str:
    """The probe text's vector, as it is saved."""
    # Folded, not cut short: a sparse vector may have nothing in its first dimensions.
    part = np.bincount(np.arange(len(vector)) % _DIMENSIONS, np.asarray(vector, np.float64))
    return check_probe(b64encode((part / (np.linalg.norm(part) or 1)).astype("<f2").tobytes()).decode())


def check_probe(probe: object) -> str:
    try:
        if isinstance(probe, str) and len(vector := _vector_of(probe)) and np.isfinite(vector).all():
            return probe
    except ValueError:
        pass
    raise InvalidInput("probe is not a saved vector")


def probes_agree(one: str | None, other: str | None) -> bool:
    """Whether they may be of the same model. A store that has embedded nothing since format 1 has none."""
    if one is None or other is None or one == other:
        return True
    first, second = _vector_of(one), _vector_of(other)
    return len(first) == len(second) and bool(first @ second >= _LEAST_COSINE)


def _vector_of(probe: str) -> Array:
    return np.frombuffer(b64decode(probe, validate=True), "<f2").astype(np.float32)
