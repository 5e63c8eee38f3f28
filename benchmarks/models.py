"""Compares embedding models: with Sentence Transformers' own vectors, and across languages.

It needs the `sentence-transformers` extra, so it runs in an environment of its own: see docs/models.md.
"""

import argparse
import gettext
import random
import re
import tempfile
from pathlib import Path

import numpy as np

import longhold
from longhold.adapters.models import DEFAULT_MODEL
from longhold.domain.config.model_names import ModelName

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MEMORIES = [
    "Dana is allergic to peanuts",
    "The train to Lisbon leaves at noon",
    "The spare key is hidden under the blue flowerpot",
    "Our quarterly report is due on 12 March",
    "Ihr Bruder wohnt in München, an der Isar.",
    "图书馆星期一不开门",
    "  Ünïcödé, ﬁne print,\ttabs and 🙂  ",
    "a, b; " * 80,  # past a window of 128 tokens
]
QUESTIONS = {"Was darf sie nicht essen?": 0, "Wann fährt der Zug?": 1, "Wo liegt der Ersatzschlüssel?": 2}
LANGUAGES = ("de", "fr", "es", "ru", "zh_CN", "ja")
CATALOGUES = ("coreutils", "apt", "dpkg", "bash", "glib20", "gtk30-properties")
MESSAGES = 300


def agreement(model: str, folder: Path) -> None:
    """A store's vectors against those that the library gives when it is used as the model's makers say."""
    from sentence_transformers import SentenceTransformer

    theirs = SentenceTransformer(
        str(longhold.fetch_model(f"sentence-transformers:{ModelName.parse(model).model}"))
    )
    query, document = ("query: ", "passage: ") if "e5" in model else ("", "")
    with longhold.open(folder, embedder=model, runtime="in-process") as store:
        ids = store.remember_many([{"text": text} for text in MEMORIES])
        ours = [*(store.get(id).vector for id in ids), *store._embedding.embed_queries(list(QUESTIONS))]
        texts = [document + text for text in MEMORIES] + [query + text for text in QUESTIONS]
        cosines = np.vecdot(ours, theirs.encode(texts, normalize_embeddings=True)) / np.linalg.norm(
            ours, axis=1
        )
        found = sum(store.recall(text)[0].memory.id == ids[at] for text, at in QUESTIONS.items())
        print(f"{store.status().embedder}: lowest cosine {cosines.min():.6f} of {len(texts)}")
        print(f"  German questions that find their English memory first: {found} of {len(QUESTIONS)}")


def languages(model: str, folder: Path) -> None:
    """How often a program's translated message finds its English original first."""
    translated = {language: _translations(language) for language in LANGUAGES}
    shared = set.intersection(*map(set, translated.values()))
    english = random.Random(0).sample(sorted(shared), MESSAGES)
    with longhold.open(folder, embedder=model, runtime="in-process") as store:
        store.remember_many([{"text": text} for text in english])
        print(model)
        for language, messages in translated.items():
            answers = store.recall_many([messages[text] for text in english], k=1)
            found = sum(hits[0].memory.text == text for hits, text in zip(answers, english, strict=True))
            print(f"  {language}: {found / MESSAGES:.0%}")


def _translations(language: str) -> dict[str, str]:
    """Debian's, of messages in plain words: options and placeholders would give the answer away."""
    catalogues = (gettext.translation(name, "/usr/share/locale", [language]) for name in CATALOGUES)
    return {
        english: other
        for catalogue in catalogues
        for english, other in catalogue._catalog.items()
        if isinstance(english, str) and re.fullmatch(r"[A-Za-z][a-z]*(,? [a-z]+){4,}\.?", english)
    }


def main() -> None:
    parts = {"agreement": ["intfloat/e5-small-v2", MULTILINGUAL], "languages": [DEFAULT_MODEL, MULTILINGUAL]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("models", nargs="*", help="names or folders")
    options = parser.parse_args()
    for model in options.models or parts[options.part]:
        with tempfile.TemporaryDirectory() as folder:
            (agreement if options.part == "agreement" else languages)(model, Path(folder) / "store")


if __name__ == "__main__":
    main()
