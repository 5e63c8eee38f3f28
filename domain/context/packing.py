"""Fills a block: the identity core first, then the matches, best first."""

from collections.abc import Sequence

from longhold.domain.context.block import BYTES_A_TOKEN, Block
from longhold.domain.context.excerpts import SHORTEST, excerpt, last_question
from longhold.domain.model.passages import WINDOW
from longhold.domain.ragged import Array
from longhold.domain.ranking.shortlist import Match

LEADERS = 2  # so many of the best matches get a whole passage, if there is room
_TRIES = 4  # so many may fail to fit before the block counts as full


def pack(
    block: Block, core: Sequence[Match], matches: Sequence[Match], turns: Sequence[Match],
    words: Sequence[str], vector: Array | None,
) -> None:  # fmt: skip
    """`turns` holds the questions that the matches answer."""
    # A core memory counts in full, but a long one must not push out the others.
    share = max(int(block.room * BYTES_A_TOKEN / (2 * max(len(core), 2))), WINDOW)
    for match in core:
        any(block.add([(match, excerpt(match.memory, words, vector, size))]) for size in (share, SHORTEST))
    by_number, misses = {turn.number: turn for turn in turns}, 0
    for place, match in enumerate(matches):
        if block.has(match):
            continue
        question = by_number.get(match.question)
        words_asked = last_question(question.memory.text) if question else ""
        asked = [(question, words_asked)] if question and not block.has(question) else []
        sizes = (WINDOW, SHORTEST) if place < LEADERS else (SHORTEST,)
        excerpts = (excerpt(match.memory, words, vector, size) for size in sizes)
        if not any(block.add([*asked, (match, text)], words_asked) for text in excerpts):
            misses += block.room < WINDOW / 4
            if misses == _TRIES:
                return
