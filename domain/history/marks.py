"""Which episodes consolidation has seen.

A mark is a tombstone under a key made from the episode's. So it is written with the facts, reaches every
copy as they do, shows in no call, and says nothing that an erasure would have to remove.
"""

from longhold.domain.history.pending import Pending

_PREFIX = b"\0mark"
_KEPT = 10  # bytes of the episode's key


def seen_mark(episode: bytes) -> bytes:
    return _PREFIX + b"+" + episode[:_KEPT]


def unseen_mark(episode: bytes) -> bytes:
    """It takes back the marks before it."""
    return _PREFIX + b"-" + episode[:_KEPT]


def is_mark(key: bytes) -> bool:
    return key.startswith(_PREFIX)


def is_seen(history: Pending, episode: bytes) -> bool:
    """Whether its present text was consolidated. An export has no marks, so there its facts tell."""
    seen_at = history.standing(seen_mark(episode)).latest
    seen_at = seen_at or max((made.number for made in history.made_from(episode)), default=0)
    if seen_at <= history.standing(unseen_mark(episode)).latest:
        return False
    if (current := history.standing(episode).number) < seen_at:
        return True
    then = next((each for each in history.present_life(episode) if each.numbers[0] < seen_at), None)
    return then is not None and bytes(then.text.value(0)) == bytes(history.event_at(current).text.value(0))
