"""Lines a list of messages up with what its session has stored, to tell the repeats from the resent.

A message with no id is known by a digest of what it says, and by how often the session has had that: the
second "yes" is `DIGEST-2`. Only ids are compared, so this holds for messages that were forgotten and erased.
The list may be the whole transcript, a window of it, or only the latest turns. So the count starts from
the copies that were stored before the list begins.
"""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import Protocol

from longhold.domain.conversation.messages import Message

SHORT = 24  # characters. People say a text of up to these again, and seldom a longer one


class Session(Protocol):
    """What the store knows of one session."""

    def positions(self, ids: list[str]) -> list[int]:
        """Where in the log each id was first stored, or 0."""

    def is_forgotten(self, id: str) -> bool: ...
    def id_at_end(self, last: bool) -> str | None:
        """Of its first or last memory."""


def new_messages(messages: Sequence[Message], name: str, session: Session) -> dict[int, str]:
    """The id of each message that the session has not had, by its place in the list."""
    digests = [digest_of(name, message) for message in messages]
    stored = _copies(Counter(digests), session)
    if (anchor := _anchor(messages, [stored[digest] for digest in digests])) is not None:
        leading, [start] = Counter(digests[:anchor]), stored[digests[anchor]]
        counts = {
            digest: max(sum(position < start for position in own) - leading[digest], 0)
            for digest, own in stored.items()
            if own and own[0] < start
        }
    else:
        counts = _counts_without_anchor(digests, stored, session)
    new = {}
    for place, digest in enumerate(digests):
        count = counts[digest] = counts.get(digest, 0) + 1
        if count > len(stored[digest]):
            new[place] = numbered_id(digest, count)
    return new


def digest_of(session: str, message: Message) -> str:
    said = f"{len(session)}:{session}{message.created_at}\0{message.speaker}\0{message.text.strip()}"
    return blake2b(said.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def numbered_id(digest: str, count: int) -> str:
    return f"{digest}-{count}" if count > 1 else digest


def _copies(listed: Counter[str], session: Session) -> dict[str, list[int]]:
    """The positions of all the stored copies of each digest."""
    stored: dict[str, list[int]] = {digest: [] for digest in listed}
    wanted = {digest: count + 1 for digest, count in listed.items()}
    while wanted:
        asked = [(digest, n) for digest, most in wanted.items() for n in range(len(stored[digest]), most)]
        positions = session.positions([numbered_id(digest, n + 1) for digest, n in asked])
        for (digest, _), position in zip(asked, positions, strict=True):
            if position:
                stored[digest].append(position)
        wanted = {digest: 4 * most for digest, most in wanted.items() if len(stored[digest]) >= most}
    return stored


def _anchor(messages: Sequence[Message], copies: list[list[int]]) -> int | None:
    """The place of the earliest message that is surely resent: stored once, and in order or distinctive."""
    once = sorted((own[0], at) for at, own in enumerate(copies) if len(own) == 1)
    for position, at in once:
        before, after = copies[at - 1] if at else [], copies[at + 1] if at + 1 < len(copies) else []
        if (before and before[-1] < position) or (after and after[-1] > position):
            return at
    distinctive = (at for _, at in once if len(messages[at].text) > SHORT or messages[at].created_at)
    return next(distinctive, None)


def _counts_without_anchor(
    digests: list[str], stored: dict[str, list[int]], session: Session
) -> dict[str, int]:
    """The list starts the session, or overlaps its end, or else all of it is new."""
    counts = Counter({digest: len(own) for digest, own in stored.items()})
    if not digests or not stored[first := digests[0]]:
        return dict(counts)
    if session.id_at_end(last=False) in (first, None) or session.is_forgotten(first):
        return {}
    past = [digest for _, digest in sorted((at, digest) for digest, own in stored.items() for at in own)]
    latest = numbered_id(past[-1], counts[past[-1]])
    if session.id_at_end(last=True) == latest or session.is_forgotten(latest):
        sizes = range(min(len(past), len(digests)), 0, -1)
        counts.subtract(next((digests[:size] for size in sizes if past[-size:] == digests[:size]), ()))
    return dict(counts)
