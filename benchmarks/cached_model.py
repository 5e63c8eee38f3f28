"""A model whose vectors are kept in a file, since embedding is most of a quality benchmark's time."""

import sqlite3
from contextlib import closing

import numpy as np

from longhold.adapters.models import OnnxModel


class CachedModel:
    def __init__(self, name, file):
        self.name, self._file, self._model = name, file, OnnxModel(name)

    def embed(self, texts):
        with closing(sqlite3.connect(self._file, timeout=60)) as cache, cache:
            cache.execute(
                "CREATE TABLE IF NOT EXISTS vectors (model, text, vector, PRIMARY KEY (model, text))"
            )
            find = "SELECT vector FROM vectors WHERE model = ? AND text = ?"
            if new := [text for text in set(texts) if not cache.execute(find, (self.name, text)).fetchone()]:
                vectors = np.asarray(self._model.embed(new), np.float32)
                rows = [(self.name, text, own.tobytes()) for text, own in zip(new, vectors, strict=True)]
                cache.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            found = [cache.execute(find, (self.name, text)).fetchone()[0] for text in texts]
        return np.array([np.frombuffer(each, np.float32) for each in found])
