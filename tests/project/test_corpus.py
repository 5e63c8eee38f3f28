import numpy as np
import pytest

from benchmarks import corpus


def test_a_gloss_is_its_first_word_and_its_definition(tmp_path):
    for part in ("noun", "verb", "adv"):
        (tmp_path / f"data.{part}").write_text("  1 a licence | of sorts\n")
    (tmp_path / "data.adj").write_text("00000001 00 a 02 wide_awake(p) 0 alert 0 000 | not sleepy  \n")
    assert corpus.glosses(tmp_path) == ["wide awake: not sleepy"]


def test_rows_past_the_real_ones_are_seeded_unit_blends():
    real = ["a b", "c d", "e f"], np.eye(3, dtype=np.float32)
    texts, vectors = corpus.extended(*real, 2500)
    assert texts[:3] == real[0] and np.array_equal(vectors[:3], real[1])
    assert len(texts) == 2500 and np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert all(vector["ace".index(text[0])] > 0.7 for text, vector in zip(texts, vectors, strict=True))
    assert np.array_equal(corpus.extended(*real, 2500)[1], vectors)
