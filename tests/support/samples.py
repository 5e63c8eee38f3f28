"""Things to store, and a model that needs no download."""

from pathlib import Path

import numpy as np
from traces import fill

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"
VECTOR = np.array([0.123456, 0.654321, 0.746072], "<f4")


def add_secret(store):
    store.remember("zqsecret one", id="zqsecretid", tags=["zqsecrettag"], session="zqsecretsession")
    fill(store)
    kept = store.update(
        "zqsecretid", text="zqsecret two", metadata={"zqsecretkey": "zqsecret"}, vector=VECTOR
    )
    store.recall("zqsecret", where={"metadata.zqsecretkey": "zqsecret"})
    return kept.vector.tobytes()


class Letters:
    def __init__(self, name="letters", letters="abc", calls_left=None):
        self.name, self.letters, self.calls_left, self.embedded = name, letters, calls_left, 0

    def embed(self, texts):
        if self.calls_left == 0 or "poison" in texts:
            raise RuntimeError("out of credit")
        self.calls_left = self.calls_left and self.calls_left - 1
        self.embedded += len(texts)
        return [[text.count(letter) + 0.01 for letter in self.letters] for text in texts]
