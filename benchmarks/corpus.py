"""The speed corpus: WordNet's glosses, embedded with the default model and cached.

WordNet is Princeton University's, and comes from Debian's `wordnet-base`. Run this file to fill the cache.
"""

import hashlib
import random
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path

from longhold.adapters.files import make_folder, replacing
from longhold.adapters.models import OnnxModel
from longhold.domain.ragged import Array

WORDNET = Path("/usr/share/wordnet")
REAL_ROWS = 100_000
QUERIES = 1_000
BLOCK = 1_000  # rows in a cached file, so that a small or interrupted run keeps its work
SEED = 0


class Corpus(NamedTuple):
    texts: list[str]
    vectors: Array
    query_texts: list[str]
    query_vectors: Array


def load(rows: int = REAL_ROWS, *, threads: int | None = None) -> Corpus:
    """`rows` memories, and queries that are not among them. Rows past 100,000 are blends of two others."""
    model = OnnxModel(threads=threads)
    shuffled = glosses()
    random.Random(SEED).shuffle(shuffled)
    queries = shuffled[REAL_ROWS : REAL_ROWS + QUERIES]
    query_vectors = _embedded(model, queries)
    real = min(rows, REAL_ROWS)
    blocks = [_embedded(model, shuffled[start : start + BLOCK]) for start in range(0, real, BLOCK)]
    return Corpus(*extended(shuffled[:real], np.concatenate(blocks)[:real], rows), queries, query_vectors)


def glosses(folder: Path = WORDNET) -> list[str]:
    """Each sense as `word: gloss`."""
    if not (folder / "data.noun").is_file():
        raise SystemExit(f"WordNet is not in {folder}: install the package wordnet-base")
    texts = []
    for part in ("noun", "verb", "adj", "adv"):
        for line in (folder / f"data.{part}").read_text("utf-8").splitlines():
            if not line.startswith(" "):  # the licence is indented
                fields, _, gloss = line.partition(" | ")
                word = fields.split()[4].partition("(")[0].replace("_", " ")
                texts.append(f"{word}: {gloss.strip()}")
    return texts


def extended(texts: list[str], vectors: Array, rows: int) -> tuple[list[str], Array]:
    """Fills up to `rows` with normalised sums of random pairs, whose text is half of each."""
    real = len(texts)
    pairs = np.random.default_rng(SEED).integers(real, size=(rows - real, 2))
    filled = np.empty((rows, vectors.shape[1]), np.float32)
    filled[:real] = vectors
    for start in range(0, len(pairs), BLOCK):
        sums = vectors[pairs[start : start + BLOCK]].sum(axis=1)
        filled[real + start : real + start + BLOCK] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return texts + [_blend(texts[first], texts[second]) for first, second in pairs.tolist()], filled


def _blend(first: str, second: str) -> str:
    head, tail = first.split(), second.split()
    return " ".join(head[: (len(head) + 1) // 2] + tail[len(tail) // 2 :])


def _embedded(model: OnnxModel, texts: list[str]) -> Array:
    digest = hashlib.sha256("\n".join([model.name, *texts]).encode()).hexdigest()
    path = user_cache_path("longhold") / "corpus" / f"{digest[:32]}.npy"
    if not path.exists():
        print(f"embedding {len(texts)} glosses into {path}", file=sys.stderr)
        make_folder(path.parent)
        with replacing(path) as file:
            np.save(file, model.embed(texts))
    vectors: Array = np.load(path)
    return vectors


if __name__ == "__main__":
    load()
