"""Markdown is cut where a full parser finds its headings."""

import io
import random
from collections import Counter

import pytest
from markdown_it import MarkdownIt

from longhold.adapters.transfer.readers import sections as cutting
from longhold.adapters.transfer.readers.notes import read_note
from longhold.adapters.transfer.tally import Tally

BLOCKS = [
    "# One", "## C#", "### Three ###", " ## Indented", "####### seven", "#tag", "Title\n===",
    "Sub\n---", "---", "***\n---", "words\nmore words", "- item\n---", "> # quoted",
    "```\n# code\n~~~\n```", "````md\n```\n# code\n````", "~~~\ncode\n---\n~~~", "```inline``` code",
    "| a |\n| --- |", "words\n\n    # code", "- ```\n  # code\n  ```\n\nend",
]  # fmt: skip


@pytest.mark.parametrize("seed", range(100))
def test_headings_are_those_of_commonmark(seed):
    blocks = random.Random(seed).choices(BLOCKS, k=12)
    tokens = MarkdownIt().parse(text := "\n\n".join(blocks))
    expected = [
        (token.map[0] + 1, int(token.tag[1]), tokens[at + 1].content)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0
    ]
    found = list(cutting.sections(io.StringIO(text)))[1:]
    assert [(each.line, *max(each.headings.items())) for each in found] == expected


def test_a_long_section_is_cut_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(cutting, "LONG", 20)
    text = "one two\nthree\n\n" * 9 + "word\n" * 30
    bodies = [each.body for each in cutting.sections(io.StringIO(text))]
    assert max(map(len, bodies)) <= 40 and " ".join(bodies).split() == text.split()


@pytest.mark.parametrize(
    "front", ["a: " + "[" * 90_000, "a: &a [*a]", "just words", "date: {{date}}"], ids=len
)
def test_front_matter_that_is_no_plain_mapping_stays_text(front):
    (_, note), _ = read_note(io.StringIO(f"---\n{front}\n---\nTea"), "a.md", Tally())
    assert not Counter(front) - Counter(note["text"]) and note["text"].endswith("Tea")
