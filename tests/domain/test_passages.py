import random
import re

import pytest

from longhold.domain.model.passages import WINDOW, passages


@pytest.mark.parametrize("text", ["", "Dana is allergic to peanuts", "x" * WINDOW, " " * WINDOW])
def test_a_short_text_is_its_own_passage(text):
    assert passages(text) == [text]


@pytest.mark.parametrize("seed", range(40))
def test_passages_are_small_and_cover_the_text(seed):
    rng = random.Random(seed)
    gaps = rng.choice([[""], [" "], [" "] * 20 + [". ", "\n"], [""] * 30 + ["。"]])
    letters = rng.sample(range(0x4E00, 0x9000), 400) + rng.sample(range(0x20000, 0x21000), 100)
    rng.shuffle(letters)
    text = "".join(chr(letter) + "ab"[: rng.randrange(3)] + rng.choice(gaps) for letter in letters)
    pieces = passages(text)
    assert all(piece in text and len(piece.encode()) <= WINDOW for piece in pieces)
    for sentence in re.split(r"(?<=\. )|(?<=[\n。])", text):
        for start in range(len(sentence)):  # no cut parts a phrase in every passage
            assert any(sentence[start : start + 5].strip() in piece for piece in pieces)


@pytest.mark.parametrize("place", [0, 37, 100])
def test_windows_hold_whole_sentences_and_an_aside_stands_alone(place):
    sentences = [f"Crate {i} went to dock {i * 7} by the late train." for i in range(100)]
    sentences.insert(place, aside := "My physician forbids coffee.")
    pieces = passages(" ".join(sentences))
    assert aside in pieces and len(pieces) < 20
    assert all(any(sentence in piece for piece in pieces) for sentence in sentences)


@pytest.mark.parametrize("gap", ["", "图", ". ", " "])
def test_the_longest_text_makes_a_bounded_number_of_passages(gap):
    text = gap.join(map(str, range(200_000))).encode()[: 2**20].decode(errors="ignore")
    assert 2**20 / WINDOW < len(passages(text)) <= 4_000


def test_blank_stretches_make_no_passages_but_a_blank_text_has_one():
    assert passages("start" + " " * 5000 + "end") == ["start", "end"]
    assert len(passages(" " * 5000)) == 1
