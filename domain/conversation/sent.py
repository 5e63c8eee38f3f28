"""Notes the transcripts that were stored last, so that of a grown one only the end is looked up."""

from collections.abc import Hashable, Sequence
from contextlib import suppress

from longhold.domain.conversation.messages import Message

_SESSIONS = 256


def hashes_of(messages: Sequence[Message]) -> list[int]:
    """None at all if one has an id or a time that will be refused."""
    with suppress(TypeError):
        return list(map(hash, messages))
    return []


class Sent:
    """It holds hashes and no text. Threads may share it."""

    def __init__(self) -> None:
        self._last: dict[Hashable, list[int]] = {}

    def note(self, session: Hashable, hashes: list[int]) -> None:
        if session not in self._last and len(self._last) >= _SESSIONS:
            self._last.clear()
        self._last[session] = hashes

    def known(self, session: Hashable, hashes: list[int]) -> int:
        """How many of these messages, from the first on, ended the session's last transcript."""
        last = self._last.get(session, [])
        if not hashes or hashes[0] not in last:
            return 0
        overlap = last[last.index(hashes[0]) :]
        return len(overlap) if overlap == hashes[: len(overlap)] else 0
