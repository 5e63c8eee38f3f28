"""What ranking knows of a memory's text besides its terms, packed into 32 bits when it is indexed."""

from collections.abc import Sequence
from zlib import crc32

ASKS = 1  # it holds a question, so the next turn is likely the answer
TELLS_TIME = 2
SUBJECT = 0xFFFFFFFC  # a hash of its first term: the speaker in a transcript, the subject of a fact

# As stemmed.
MONTH_TERMS = frozenset(b"januari februari march april june juli august septemb octob novemb decemb".split())
TIME_TERMS = MONTH_TERMS | frozenset(
    b"""
    yesterday today tonight tomorrow ago last next recent week weekend month year
    monday tuesday wednesday thursday friday saturday sunday
    """.split()
)


def traits(text: str, terms: Sequence[bytes]) -> int:
    """`terms` are the keywords of the text, in order."""
    asks = "?" in text or "\uff1f" in text or "\u061f" in text
    tells_time = not TIME_TERMS.isdisjoint(terms)
    return (subject(terms[0]) if terms else 0) | ASKS * asks | TELLS_TIME * tells_time


def subject(term: bytes) -> int:
    return crc32(term) & SUBJECT
